package natsqueue_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"sless/internal/backend/queue"
	"sless/internal/backend/queue/natsqueue"
	"sless/internal/backend/queue/queuetest"
	"sless/internal/cluster/natsclient"
	"sless/test/harness"
)

const timeout = time.Minute

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	deadline := time.Now().Add(timeout)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// startNATS runs a server on the loopback interface, on a free port unless one is given.
func startNATS(t *testing.T, options server.Options) *server.Server {
	t.Helper()
	options.Host, options.JetStream, options.StoreDir, options.NoSigs = "127.0.0.1", true, t.TempDir(), true
	options.AuthTimeout, options.TLSTimeout, options.JetStreamMaxStore = 60, 60, 1<<40
	if options.Port == 0 {
		options.Port = server.RANDOM_PORT
	}
	s, err := server.NewServer(&options)
	check(t, err)
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	s.Start()
	if !s.ReadyForConnections(timeout) {
		t.Fatal("NATS did not start")
	}
	return s
}

func open(t *testing.T, config natsqueue.Config) queue.Queue {
	q := natsqueue.New(config)
	t.Cleanup(q.Close)
	return q
}

func dial(t *testing.T, urls string, replicas int, secret map[string][]byte) queue.Queue {
	t.Helper()
	s, err := natsclient.New(urls, func() map[string][]byte { return secret })
	check(t, err)
	return open(t, natsqueue.Config{Connect: s.Connect, Replicas: replicas})
}

// watch returns a function that waits until a record has been seen.
func watch(t *testing.T, q queue.Queue) (await func(queue.Key)) {
	var seen sync.Map
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	watching.Go(func() {
		for t.Context().Err() == nil {
			_ = q.Watch(t.Context(), func(key queue.Key, label string) { seen.Store(key, label) }, func() {}) // as its caller does
			time.Sleep(20 * time.Millisecond)
		}
	})
	return func(key queue.Key) {
		t.Helper()
		eventually(t, func() error {
			if label, _ := seen.Load(key); label != "label" {
				return fmt.Errorf("%v was seen as %v", key, label)
			}
			return nil
		})
	}
}

func record(namespace, id string) queue.Record {
	return queue.Record{Key: queue.Key{Namespace: namespace, ID: id}, Label: "label", Data: []byte(id)}
}

// set stores a record as soon as the queue takes it.
func set(t *testing.T, q queue.Queue, r queue.Record) queue.Record {
	t.Helper()
	eventually(t, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second) // a request to a cluster without a leader is never answered
		defer cancel()
		err := q.Set(ctx, queue.Open, r)
		if err == nil {
			var stored queue.Record
			stored, err = q.Get(ctx, queue.Open, r.Key)
			r.Version = stored.Version
		}
		return err
	})
	return r
}

// keepsRecords is what the queue must do however NATS is reached.
func keepsRecords(t *testing.T, q queue.Queue) {
	t.Helper()
	ctx, first := t.Context(), set(t, q, record("a", "1"))
	await := watch(t, q)
	if _, err := q.Swap(ctx, queue.Open, record("a", "1")); !errors.Is(err, queue.ErrConflict) {
		t.Errorf("a second create gave %v", err)
	}
	other, last := set(t, q, record("b", "2")), set(t, q, record("a", "3"))
	await(first.Key)
	await(last.Key)
	if next, err := q.Next(ctx, queue.Open, "a", first.Version); err != nil || string(next.Data) != "3" {
		t.Errorf("the next is %v (%v)", next, err)
	}
	version, err := q.Swap(ctx, queue.Open, first)
	check(t, errors.Join(err, q.Remove(ctx, queue.Open, first.Key, first.Version), q.Remove(ctx, queue.Open, first.Key, other.Version)))
	for _, key := range []queue.Key{first.Key, other.Key} {
		if _, err := q.Get(ctx, queue.Open, key); err != nil {
			t.Errorf("%v went with a version that is not its own: %v", key, err)
		}
	}
	check(t, q.Remove(ctx, queue.Open, first.Key, version))
	if _, err := q.Get(ctx, queue.Open, first.Key); !errors.Is(err, queue.ErrNotFound) {
		t.Errorf("a removed record gave %v", err)
	}
}

func TestContract(t *testing.T) {
	t.Parallel()
	queuetest.Run(t, func(t *testing.T, retention queue.Retention) queue.Queue {
		s, err := natsclient.New(startNATS(t, server.Options{}).ClientURL(), func() map[string][]byte { return nil })
		check(t, err)
		return open(t, natsqueue.Config{Connect: s.Connect, Replicas: 1, Retention: retention})
	})
}

func TestAServerWithTLSAndAPasswordThatComesBackEmpty(t *testing.T) {
	t.Parallel()
	web := httptest.NewTLSServer(nil) // for its certificate
	web.Close()
	options := server.Options{Username: "u", Password: "right", TLS: true}
	options.TLSConfig = &tls.Config{Certificates: web.TLS.Certificates, MinVersion: tls.VersionTLS12}
	s := startNATS(t, options)
	secret := func(password string) map[string][]byte {
		ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw})
		return map[string][]byte{"user": []byte("u"), "password": []byte(password), "ca.crt": ca}
	}
	refused := dial(t, s.ClientURL(), 1, secret("wrong"))
	if err := refused.Set(t.Context(), queue.Open, record("a", "0")); !errors.Is(err, queue.ErrUnavailable) ||
		!strings.Contains(strings.ToLower(err.Error()), "authorization") {
		t.Errorf("a wrong password gave %v", err)
	}
	q := dial(t, s.ClientURL(), 1, secret("right\n"))
	keepsRecords(t, q)

	await := watch(t, q)
	await(record("a", "3").Key)
	options.Port = s.Addr().(*net.TCPAddr).Port
	s.Shutdown()
	s.WaitForShutdown()
	startNATS(t, options)
	await(set(t, q, record("a", "4")).Key)
}

func TestRenewedCredentialsNeedNoRestart(t *testing.T) {
	t.Parallel()
	var secret atomic.Pointer[map[string][]byte]
	start := func(port int, token string) *server.Server {
		cert, key := harness.Certificate(t, "127.0.0.1") // both sides have it
		pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
		check(t, err)
		config := &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
		config.ClientCAs.AddCert(pair.Leaf)
		secret.Store(&map[string][]byte{"token": []byte(token), "ca.crt": []byte(cert), "tls.crt": []byte(cert), "tls.key": []byte(key)})
		return startNATS(t, server.Options{Port: port, Authorization: token, TLS: true, TLSVerify: true, TLSConfig: config})
	}
	s := start(0, "first")
	reached, err := natsclient.New(s.ClientURL(), func() map[string][]byte { return *secret.Load() })
	check(t, err)
	q := open(t, natsqueue.Config{Connect: reached.Connect, Replicas: 1})
	await := watch(t, q)
	await(set(t, q, record("a", "0")).Key)
	for n, token := range []string{"first", "second"} {
		port := s.Addr().(*net.TCPAddr).Port
		s.Shutdown()
		s.WaitForShutdown()
		s = start(port, token)
		// Another replica writes, so that nothing but the watch makes this one connect.
		await(set(t, dial(t, s.ClientURL(), 1, *secret.Load()), record("b", fmt.Sprint(n))).Key)
	}
}

func TestAClusterOutlastsOneOfItsServers(t *testing.T) {
	t.Parallel()
	var routes, urls []string
	var ports []int
	for range 3 {
		free, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		routes, ports = append(routes, "nats://"+free.Addr().String()), append(ports, free.Addr().(*net.TCPAddr).Port)
		check(t, free.Close())
	}
	var servers []*server.Server
	for _, port := range ports {
		s := startNATS(t, server.Options{
			ServerName: fmt.Sprint("n", port), Authorization: "secret", Routes: server.RoutesFromStr(strings.Join(routes, ",")),
			Cluster: server.ClusterOpts{Name: "c", Host: "127.0.0.1", Port: port},
		})
		servers, urls = append(servers, s), append(urls, s.ClientURL())
	}
	q := dial(t, strings.Join(urls, ","), 3, map[string][]byte{"token": []byte("secret")})
	keepsRecords(t, q)
	await := watch(t, q)
	await(record("a", "3").Key)
	for _, s := range servers {
		if s.JetStreamIsStreamLeader(server.DEFAULT_GLOBAL_ACCOUNT, "SLESS_OPEN") {
			s.Shutdown()
			break
		}
	}
	await(set(t, q, record("a", "4")).Key)
	if _, err := q.Get(t.Context(), queue.Open, record("a", "3").Key); err != nil {
		t.Error(err)
	}
}

func TestBadSettingsAreExplained(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ url, key, want string }{
		{"127.0.0.1:1", "token", "such as nats://"},
		{"nats://u:hunter2@127.0.0.1:1", "token", "move it to a Secret"},
		{"nats://127.0.0.1:1", "tokne", "none of the keys"},
		{"nats://127.0.0.1:1", "ca.crt", "no certificate"},
		{"nats://127.0.0.1:1", "tls.crt", "its key"},
	} {
		if _, err := natsclient.New(c.url, func() map[string][]byte { return map[string][]byte{c.key: []byte("hunter2")} }); err == nil ||
			!strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s with %s: got %v, want %q", c.url, c.key, err, c.want)
		}
	}
}
