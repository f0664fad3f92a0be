package plainhttp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"
)

const (
	// bodyWait is how long a body may take to follow its head. Some clients send the two apart.
	bodyWait = 50 * time.Millisecond
	// watchDelay is how long a handler runs before the connection is watched for a hang-up.
	watchDelay = 50 * time.Millisecond
)

// The states of a conn.
const (
	idle = iota
	active
	closed
)

// outcome is what becomes of a connection after a request.
type outcome int

const (
	keep outcome = iota
	drop
	handOver
)

type conn struct {
	server *Server
	socket net.Conn
	peer   string
	state  atomic.Int32
	// in holds what has been read and not yet answered.
	in       []byte
	body     body
	response response

	// watcher calls watch while a handler runs, and watched gets a value each time that has returned.
	watcher *time.Timer
	watched chan struct{}
	// cancel ends the context of the present request.
	cancel context.CancelFunc
}

func newConn(s *Server, socket net.Conn) *conn {
	c := &conn{server: s, socket: socket, peer: socket.RemoteAddr().String(), watched: make(chan struct{}, 1)}
	c.response = response{socket: socket, header: http.Header{}}
	c.watcher = time.AfterFunc(time.Hour, c.watch)
	c.watcher.Stop()
	return c
}

func (c *conn) closeIfIdle() {
	if c.state.CompareAndSwap(idle, closed) {
		_ = c.socket.Close()
	}
}

func (c *conn) report(state http.ConnState) {
	if hook := c.server.web.ConnState; hook != nil {
		hook(c.socket, state)
	}
}

func (c *conn) serve() {
	c.in = make([]byte, 0, maxRequest)
	next := keep
	for limit := c.server.web.ReadHeaderTimeout; next == keep; limit = c.server.web.IdleTimeout {
		if !c.awaitRequest(limit) || !c.state.CompareAndSwap(idle, active) {
			break
		}
		c.report(http.StateActive)
		next = c.exchange()
		if next == keep {
			c.report(http.StateIdle)
			c.state.Store(idle)
		}
	}
	if next == handOver {
		_ = c.socket.SetDeadline(time.Time{}) // net/http reports a closed socket
		c.server.handed.give(c.socket, c.in)
		return
	}
	_ = c.socket.Close()
	c.report(http.StateClosed)
}

// awaitRequest reports whether a request has begun to arrive. Some clients send a line end after a body.
func (c *conn) awaitRequest(limit time.Duration) bool {
	var deadline time.Time
	if limit > 0 {
		deadline = coarse(time.Now().Add(limit))
	}
	_ = c.socket.SetReadDeadline(deadline) // the read reports a closed socket
	for {
		c.in = append(c.in[:0], bytes.TrimLeft(c.in, "\r\n")...)
		if len(c.in) > 0 {
			return true
		} else if c.read() != nil {
			return false
		}
	}
}

// coarse rounds a deadline up, so that the requests of one second have the same, and move no timer.
func coarse(deadline time.Time) time.Time { return deadline.Truncate(time.Second).Add(time.Second) }

func (c *conn) read() error {
	n, err := c.socket.Read(c.in[len(c.in):cap(c.in)])
	c.in = c.in[:len(c.in)+n]
	return err
}

// exchange answers the request that c.in begins with, and removes it from there unless net/http is to get it.
func (c *conn) exchange() outcome {
	r, headSize := parseHead(c.in)
	if r == nil || !c.server.takes(r) {
		return handOver
	}
	size := headSize + int(r.ContentLength)
	if len(c.in) < size {
		_ = c.socket.SetReadDeadline(time.Now().Add(bodyWait))
	}
	for len(c.in) < size {
		if c.read() != nil {
			return handOver
		}
	}
	if size > headSize {
		c.body.Reset(c.in[headSize:size])
		r.Body = &c.body
	}
	r.RemoteAddr = c.peer
	next := c.handle(r)
	if next != handOver {
		c.in = append(c.in[:0], c.in[size:]...)
	}
	return next
}

func (c *conn) handle(r *http.Request) (next outcome) {
	ctx, cancel := context.WithCancel(context.Background())
	c.cancel = cancel
	_ = c.socket.SetDeadline(time.Time{}) // the write reports a closed socket
	c.watcher.Reset(watchDelay)
	defer func() {
		cancel()
		if !c.watcher.Stop() {
			_ = c.socket.SetReadDeadline(time.Unix(1, 0))
			<-c.watched
		}
		if cause := recover(); cause != nil {
			next = c.afterPanic(cause)
		}
	}()
	c.response.begin(r.Close)
	c.server.web.Handler.ServeHTTP(&c.response, r.WithContext(ctx))
	return c.response.finish()
}

func (c *conn) afterPanic(cause any) outcome {
	switch err, _ := cause.(error); {
	case errors.Is(err, errHandOver):
		return handOver
	case !errors.Is(err, http.ErrAbortHandler):
		cmp.Or(c.server.web.ErrorLog, log.Default()).Printf("http: panic serving %s: %v\n%s", c.peer, cause, debug.Stack())
	}
	return drop
}

// watch ends the request's context if its caller hangs up. A caller that sends its next request instead is taken to stay.
func (c *conn) watch() {
	if len(c.in) < cap(c.in) {
		if err := c.read(); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			c.cancel()
		}
	}
	c.watched <- struct{}{}
}
