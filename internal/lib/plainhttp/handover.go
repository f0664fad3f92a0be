package plainhttp

import (
	"errors"
	"net"
	"net/http"
	"sync"
)

// errHandOver is the panic with which HandOver leaves a handler.
var errHandOver = errors.New("the request needs net/http")

// HandOver is for a handler that finds that it must stream after all, and has written nothing.
// On the shorter path it does not return, and net/http calls the handler again with the same request.
func HandOver(w http.ResponseWriter) {
	for {
		switch outer := w.(type) {
		case *response:
			panic(errHandOver)
		case interface{ Unwrap() http.ResponseWriter }:
			w = outer.Unwrap()
		default:
			return
		}
	}
}

// handover is the listener from which net/http gets its connections.
type handover struct {
	address net.Addr
	conns   chan net.Conn
	closed  chan struct{}
	closing sync.Once
}

func newHandover() *handover {
	return &handover{conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (h *handover) give(socket net.Conn, unread []byte) {
	select {
	case h.conns <- &replay{socket, unread}:
	case <-h.closed:
		_ = socket.Close()
	}
}

func (h *handover) Accept() (net.Conn, error) {
	select {
	case c := <-h.conns:
		return c, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *handover) Addr() net.Addr { return h.address }

func (h *handover) Close() error {
	h.closing.Do(func() { close(h.closed) })
	return nil
}

// replay is a connection whose first bytes have been read already.
type replay struct {
	net.Conn
	unread []byte
}

func (r *replay) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		r.unread = nil
		return r.Conn.Read(p)
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// NetConn returns the listener's own connection, as that method of a tls.Conn does.
func (r *replay) NetConn() net.Conn { return r.Conn }

// CloseWrite lets net/http half-close the connection, so that a reset does not overtake its last reply.
func (r *replay) CloseWrite() error {
	if inner, ok := r.Conn.(interface{ CloseWrite() error }); ok {
		return inner.CloseWrite()
	}
	return errors.ErrUnsupported
}
