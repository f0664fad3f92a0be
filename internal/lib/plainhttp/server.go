// Package plainhttp serves small HTTP/1.1 requests with less work than net/http's server does.
//
// For each request, that server starts a goroutine that watches for a hang-up, and prepares to stream in both directions.
// A request that has arrived whole, and whose reply is not streamed, needs neither. This package parses it with
// http.ReadRequest and calls the same handler. At the first request of any other sort, the connection is handed over
// to net/http for good, with all that has been read of that request.
package plainhttp

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"sless/internal/lib/fsutil"
)

// Server is an http.Server with the shorter path. That path heeds Handler, ConnState, ReadHeaderTimeout, IdleTimeout and ErrorLog.
type Server struct {
	web    *http.Server
	takes  func(*http.Request) bool
	handed *handover

	mu    sync.Mutex
	conns map[*conn]struct{}
	// ending is true once Shutdown or Close has been called.
	ending bool
}

// New returns a Server whose shorter path gets the requests that takes selects. For those, the handler must set the
// Content-Type itself, and cannot flush, hijack or send a status below 200. If takes is nil, net/http serves all, as TLS needs.
func New(web *http.Server, takes func(*http.Request) bool) *Server {
	return &Server{web: web, takes: takes, handed: newHandover(), conns: map[*conn]struct{}{}}
}

// Serve is http.Server.Serve, for one listener. The connections that it has accepted are still served after it has returned.
func (s *Server) Serve(l net.Listener) error {
	if s.takes == nil {
		return s.web.Serve(l)
	}
	s.handed.address = l.Addr()
	go func() { _ = s.web.Serve(s.handed) }() // until Shutdown or Close
	return s.web.Serve(acceptor{l, s})
}

// acceptor keeps the connections that it accepts, and gives net/http only its errors.
type acceptor struct {
	net.Listener
	server *Server
}

func (a acceptor) Accept() (net.Conn, error) {
	for {
		socket, err := a.Listener.Accept()
		if fsutil.IsOutOfDescriptors(err) { // net/http's pause would only ever grow, since it sees no success
			time.Sleep(pollInterval)
			continue
		} else if err != nil {
			return nil, err
		}
		a.server.start(socket)
	}
}

func (s *Server) start(socket net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ending {
		_ = socket.Close()
		return
	}
	c := newConn(s, socket)
	s.conns[c] = struct{}{}
	go func() {
		c.serve()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c)
	}()
}

const pollInterval = 5 * time.Millisecond

// Shutdown is http.Server.Shutdown.
func (s *Server) Shutdown(ctx context.Context) error {
	for s.end((*conn).closeIfIdle) > 0 && ctx.Err() == nil {
		time.Sleep(pollInterval)
	}
	return errors.Join(ctx.Err(), s.web.Shutdown(ctx))
}

// Close is http.Server.Close.
func (s *Server) Close() error {
	s.end(func(c *conn) { _ = c.socket.Close() })
	return s.web.Close()
}

// end refuses further connections, calls do with each that is left, and returns their number.
func (s *Server) end(do func(*conn)) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ending = true
	for c := range s.conns {
		do(c)
	}
	return len(s.conns)
}
