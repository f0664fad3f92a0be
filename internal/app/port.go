package app

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"sless/internal/front/gateway"
	"sless/internal/lib/connlimit"
	"sless/internal/lib/fsutil"
	"sless/internal/lib/plainhttp"
	"sless/internal/lib/stall"
	"sless/internal/lib/systemd"
)

// Each port may use 1/n of the process's descriptors for its connections. With what DNS may use, that
// leaves more than a third for files, sandboxes and the queue, whatever callers do.
const (
	apiShare      = 3
	consoleShare  = 16
	internalShare = 8
	canaryShare   = 64
	// With a port for functions alone, that has apiShare.
	separateAPIShare = 16
	plainShare       = 32
)

// port is an HTTP listener with a limit on its connections.
type port struct {
	net.Listener
	limiter *connlimit.Limiter
	// url is where clients on this machine reach it.
	url *url.URL
	// held is true if systemd keeps it open for the next server.
	held bool
}

// newPort takes over a TCP listener. It uses TLS if the edge has a certificate.
func (e edge) newPort(listener net.Listener, share int) port {
	address := *listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	limiter := connlimit.New(connlimit.Share(share))
	p := port{Listener: limiter.Listen(listener), limiter: limiter, url: &url.URL{Scheme: "http", Host: address.String()}}
	if e.certificate != nil {
		p.Listener, p.url.Scheme = tls.NewListener(p.Listener, e.certificate.Config()), "https"
	}
	return p
}

// newServer returns the server for this port.
func (p port) newServer(handler http.Handler) *http.Server {
	server := &http.Server{
		Handler: stall.Finish(handler, stall.Limit), ReadHeaderTimeout: 20 * time.Second, IdleTimeout: 2 * time.Minute,
		HTTP2:    &http.HTTP2Config{WriteByteTimeout: stall.Limit},
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	p.limiter.Manage(server)
	return server
}

// front is the settings together with the open ports of the API and the gateway.
type front struct {
	settings
	port port
	// functions serves triggers' URLs alone. plain serves what port does, to code on this machine and without TLS. Either may be nil.
	functions, plain *port
	sockets          *systemd.Sockets
}

// The roles of the sockets that systemd may hold.
const (
	apiRole       = "api"
	functionsRole = "functions"
	consoleRole   = "console"
)

func (s settings) open(ctx context.Context) (front, error) {
	addresses, share := map[string]string{apiRole: s.Listen, consoleRole: s.ConsoleListen}, apiShare
	if s.FunctionsListen != "" {
		addresses[functionsRole], share = s.FunctionsListen, separateAPIShare
	}
	sockets, err := systemd.Inherit(addresses, apiRole)
	if err != nil {
		return front{}, err
	}
	listener, err := sockets.Listen(ctx, apiRole, s.Listen)
	if err != nil {
		return front{}, fmt.Errorf("%w: choose another HOST:PORT with --listen", err)
	}
	f := front{settings: s, port: s.newPort(listener, share), sockets: sockets}
	f.port.held = listener.Held
	if s.FunctionsListen == "" {
		f.publicURL = cmp.Or(s.publicURL, f.port.url)
		f.apiURL = cmp.Or(s.apiURL, f.publicURL)
	} else {
		listener, err := sockets.Listen(ctx, functionsRole, s.FunctionsListen)
		if err != nil {
			return front{}, errors.Join(fmt.Errorf("%w: choose another HOST:PORT with --functions-listen", err), f.port.Close())
		}
		f.functions = new(s.newPort(listener, apiShare))
		f.functions.held = listener.Held
		f.publicURL, f.apiURL = cmp.Or(s.publicURL, f.functions.url), cmp.Or(s.apiURL, f.port.url)
		slog.Info("serving functions alone", "url", f.functions.url.String())
	}
	f.warnUnlessCovered(f.publicURL)
	return f, nil
}

// openPlain gives code a port of the loopback if the API has TLS, since no certificate is for that address and code need
// not trust its authority. The port is kept in a file and used again, because jobs and steps outlast a restart.
func (f *front) openPlain(ctx context.Context, file string) error {
	if f.certificate == nil {
		return nil
	}
	last, _ := os.ReadFile(file) // there may be none
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:"+strings.TrimSpace(string(last)))
	if err != nil {
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	}
	if err != nil {
		return fmt.Errorf("open the port at which code reaches the API: %w", err)
	}
	f.plain = new(edge{}.newPort(listener, plainShare))
	if err := fsutil.WriteAtomic(file, []byte(f.plain.url.Port()+"\n"), 0o600); err != nil {
		slog.Warn("jobs and steps that outlast a restart will not reach the API", "error", err)
	}
	return nil
}

// codeEndpoint is where code on this machine reaches the API.
func (f front) codeEndpoint() string { return cmp.Or(f.plain, &f.port).url.String() }

func (f front) ports() []*port {
	return slices.DeleteFunc([]*port{&f.port, f.functions, f.plain}, func(p *port) bool { return p == nil })
}

func (f front) close() {
	for _, p := range f.ports() {
		_ = p.Close() // a drain has closed it, unless the server did not start
	}
}

// servers returns a server for each port. whole serves the API and the gateway.
func (f front) servers(calls *gateway.Gateway, whole http.Handler) (all []server) {
	for _, p := range f.ports() {
		handler := whole
		if p == f.functions {
			handler = calls.Alone()
		}
		takes := calls.IsBuffered
		if p.url.Scheme == "https" {
			takes = nil
		}
		all = append(all, server{*p, plainhttp.New(p.newServer(handler), takes)})
	}
	return all
}
