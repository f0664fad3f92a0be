package plainhttp_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"sless/internal/lib/plainhttp"
)

func all(*http.Request) bool { return true }

func isShort(w http.ResponseWriter) bool {
	_, flushes := w.(http.Flusher)
	return !flushes
}

func start(t *testing.T, web *http.Server, takes func(*http.Request) bool) (_ *plainhttp.Server, address string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := plainhttp.New(web, takes)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return server, listener.Addr().String()
}

func dial(t *testing.T, address string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

type client struct {
	net.Conn
	in *bufio.Reader
}

func connect(t *testing.T, address string) client {
	t.Helper()
	conn := dial(t, address)
	return client{conn, bufio.NewReader(conn)}
}

func (c client) post(path string) {
	_, _ = fmt.Fprintf(c, "POST %s HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\n\r\nbody", path) // want reports the failure
}

func (c client) want(t *testing.T, text string) {
	t.Helper()
	reply, err := http.ReadResponse(c.in, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if got, err := io.ReadAll(reply.Body); err != nil || string(got) != text {
		t.Fatalf("got %q (%v), want %q", got, err, text)
	}
}

func (c client) wantClosed(t *testing.T) {
	t.Helper()
	if rest, err := io.ReadAll(c.in); err != nil || len(rest) > 0 {
		t.Fatalf("got %q and %v, want the end of the connection", rest, err)
	}
}

func tellPath(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if r.URL.Path == "/stream" {
		w.Header().Set("X-Twice", "no")
		plainhttp.HandOver(w)
	}
	_, _ = fmt.Fprint(w, isShort(w), " ", string(body))
}

func TestAConnectionStaysOnThePathUntilARequestNeedsMore(t *testing.T) {
	t.Parallel()
	_, address := start(t, &http.Server{Handler: http.HandlerFunc(tellPath)}, func(r *http.Request) bool { return r.URL.Path != "/other" })
	for _, path := range []string{"/other", "/stream"} {
		c := connect(t, address)
		c.post("/")
		c.want(t, "true body")
		_, _ = io.WriteString(c, "\r\n")
		c.post("/")
		c.want(t, "true body")
		c.post(path)
		c.want(t, "false body")
		c.post("/")
		c.want(t, "false body")
	}
}

func TestALateBodyIsLeftToNetHTTP(t *testing.T) {
	t.Parallel()
	reading := make(chan struct{})
	_, address := start(t, &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		close(reading)
		tellPath(w, r)
	})}, all)
	c := connect(t, address)
	_, _ = io.WriteString(c, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\n\r\nbo")
	<-reading
	_, _ = io.WriteString(c, "dy")
	c.want(t, "false body")
}

// held serves /hold until it is released or its caller has gone, and says which.
func held(t *testing.T) (server *plainhttp.Server, address string, began, release chan struct{}, ended chan error) {
	t.Helper()
	began, release, ended = make(chan struct{}, 1), make(chan struct{}), make(chan error, 1)
	server, address = start(t, &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hold" {
			began <- struct{}{}
			select {
			case <-release:
			case <-r.Context().Done():
			}
			ended <- r.Context().Err()
		}
		tellPath(w, r)
	})}, all)
	return server, address, began, release, ended
}

func TestAHangUpEndsTheContext(t *testing.T) {
	t.Parallel()
	_, address, began, _, ended := held(t)
	c := connect(t, address)
	c.post("/hold")
	<-began
	_ = c.Close()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("the context ended with %v", err)
	}
}

func TestWatchingLosesNoRequest(t *testing.T) {
	t.Parallel()
	_, address, began, release, ended := held(t)
	_, clock, ticking, _, ticked := held(t)
	for _, pipelined := range []bool{false, true} {
		c := connect(t, address)
		c.post("/hold")
		<-began
		if pipelined {
			c.post("/")
		}
		// Once a later caller's hang-up has been noticed, the first connection is watched too.
		later := connect(t, clock)
		later.post("/hold")
		<-ticking
		_ = later.Close()
		<-ticked
		release <- struct{}{}
		if err := <-ended; err != nil {
			t.Errorf("the context ended with %v", err)
		}
		c.want(t, "true body")
		if !pipelined {
			c.post("/")
		}
		c.want(t, "true body")
	}
}

func TestShutdownClosesIdleConnectionsAndWaitsForTheRest(t *testing.T) {
	t.Parallel()
	server, address, began, release, _ := held(t)
	idle, busy := connect(t, address), connect(t, address)
	idle.post("/")
	idle.want(t, "true body")
	busy.post("/hold")
	<-began
	done := make(chan error, 1)
	go func() { done <- server.Shutdown(t.Context()) }()
	idle.wantClosed(t)
	if len(done) > 0 {
		t.Fatal("Shutdown has not waited")
	}
	close(release)
	busy.want(t, "true body")
	busy.wantClosed(t)
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func TestSilentConnectionsAreClosed(t *testing.T) {
	t.Parallel()
	_, fresh := start(t, &http.Server{ReadHeaderTimeout: time.Millisecond}, all)
	_, kept := start(t, &http.Server{Handler: http.HandlerFunc(tellPath), IdleTimeout: time.Millisecond}, all)
	unused, used := connect(t, fresh), connect(t, kept)
	used.post("/")
	used.want(t, "true body")
	used.wantClosed(t)
	unused.wantClosed(t)
}

type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func TestAPanicEndsOnlyItsConnection(t *testing.T) {
	t.Parallel()
	logged := make(lines, 2)
	_, address := start(t, &http.Server{ErrorLog: log.New(logged, "", 0), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "a part")
		if r.URL.Path == "/abort" {
			panic(http.ErrAbortHandler)
		}
		panic("a fault")
	})}, all)
	for _, path := range []string{"/abort", "/"} {
		c := connect(t, address)
		c.post(path)
		c.wantClosed(t)
	}
	if len(logged) != 1 || !strings.Contains(<-logged, "a fault") {
		t.Error("only the fault should have been logged")
	}
}
