package plainhttp

import (
	"bytes"
	"cmp"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

// maxBuffered is the most of a reply that is copied, to send it in one write.
const maxBuffered = 4 << 10

// response is the http.ResponseWriter of one request after another.
type response struct {
	socket net.Conn
	header http.Header
	// out has what is yet to be sent. Until the body's length is known, it lacks the end of the head, and held has the body.
	out  bytes.Buffer
	held []byte
	// status is 0 until the head has been written.
	status int
	// left is how much of the announced body is still to come, or unannounced.
	left   int64
	isLast bool
	err    error
}

const unannounced = -1

func (w *response) begin(isLast bool) {
	clear(w.header)
	w.out.Reset()
	w.status, w.isLast, w.held, w.err = 0, isLast, nil, nil
}

func (w *response) Header() http.Header { return w.header }

// SetReadDeadline has nothing to do, since the body is in memory.
func (*response) SetReadDeadline(time.Time) error { return nil }

// SetWriteDeadline may allow up to a second more.
func (w *response) SetWriteDeadline(deadline time.Time) error {
	if !deadline.IsZero() {
		deadline = coarse(deadline)
	}
	return w.socket.SetWriteDeadline(deadline)
}

func (w *response) hasBody() bool {
	return w.status != http.StatusNoContent && w.status != http.StatusNotModified
}

func (w *response) WriteHeader(status int) {
	if w.status != 0 {
		return
	}
	w.status, w.left = status, unannounced
	if announced := w.header["Content-Length"]; len(announced) == 1 {
		if length, err := strconv.ParseUint(announced[0], 10, 63); err == nil {
			w.left = int64(length)
		}
	}
	if w.left == unannounced || !w.hasBody() {
		delete(w.header, "Content-Length")
	}
	if status == http.StatusNotModified {
		delete(w.header, "Content-Type")
	}
	if w.isLast {
		w.header.Set("Connection", "close")
	}
	w.isLast = w.header.Get("Connection") == "close"

	line := strconv.AppendInt(append(w.out.AvailableBuffer(), "HTTP/1.1 "...), int64(status), 10)
	w.out.Write(append(append(append(line, ' '), cmp.Or(http.StatusText(status), "Unknown")...), "\r\n"...))
	_ = w.header.Write(&w.out) // a buffer takes all
	if _, dated := w.header["Date"]; !dated {
		w.out.WriteString(dateLine(time.Now()))
	}
	if !w.hasBody() {
		w.left = 0
	}
	if w.left != unannounced {
		w.out.WriteString("\r\n")
	}
}

func (w *response) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	switch {
	case w.err != nil:
		return 0, w.err
	case !w.hasBody():
		return 0, http.ErrBodyNotAllowed
	case w.left == unannounced:
		w.held = append(w.held, p...)
		return len(p), nil
	case int64(len(p)) > w.left:
		return 0, http.ErrContentLength
	}
	w.left -= int64(len(p))
	if w.out.Len()+len(p) <= maxBuffered {
		return w.out.Write(p)
	}
	w.send(w.out.Bytes())
	w.out.Reset()
	return w.send(p), w.err
}

func (w *response) send(data []byte) (sent int) {
	if w.err == nil && len(data) > 0 {
		sent, w.err = w.socket.Write(data)
	}
	return sent
}

// finish sends what is left.
func (w *response) finish() outcome {
	w.WriteHeader(http.StatusOK)
	if w.left == unannounced {
		w.out.WriteString("Content-Length: " + strconv.Itoa(len(w.held)) + "\r\n\r\n")
		w.out.Write(w.held)
		w.held, w.left = nil, 0
	}
	w.send(w.out.Bytes())
	if w.out.Cap() > 2*maxBuffered {
		w.out = bytes.Buffer{}
	}
	if w.err != nil || w.isLast || w.left > 0 {
		return drop
	}
	return keep
}

type date struct {
	second int64
	line   string
}

var lastDate atomic.Pointer[date]

func dateLine(now time.Time) string {
	last := lastDate.Load()
	if last == nil || last.second != now.Unix() {
		last = &date{now.Unix(), "Date: " + now.UTC().Format(http.TimeFormat) + "\r\n"}
		lastDate.Store(last)
	}
	return last.line
}
