package plainhttp

import (
	"bufio"
	"bytes"
	"net/http"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"
)

// maxRequest bounds the head and the body of a request together.
const maxRequest = 8 << 10

type parser struct {
	head  bytes.Reader
	lines *bufio.Reader
}

var parsers = sync.Pool{New: func() any { return &parser{lines: bufio.NewReaderSize(nil, maxRequest)} }}

// parseHead returns the request that data begins with, without its body, and the size of its head.
// It returns nil unless the head is whole and plain. So net/http's server decides on all that is doubtful.
func parseHead(data []byte) (r *http.Request, size int) {
	size = bytes.Index(data, []byte("\r\n\r\n")) + 4
	if size < 4 {
		return nil, 0
	}
	p := parsers.Get().(*parser)
	defer parsers.Put(p)
	p.head.Reset(data[:size])
	p.lines.Reset(&p.head)
	r, err := http.ReadRequest(p.lines)
	// With lines that end in a bare LF, the head may have ended sooner.
	if err != nil || p.lines.Buffered() > 0 || !isPlain(r) || r.ContentLength > int64(maxRequest-size) {
		return nil, 0
	}
	r.Body = http.NoBody
	return r, size
}

func isPlain(r *http.Request) bool {
	if r.Proto != "HTTP/1.1" || r.Method == http.MethodHead || r.Method == http.MethodConnect || !strings.HasPrefix(r.RequestURI, "/") ||
		r.TransferEncoding != nil || r.ContentLength < 0 || r.Host == "" || !httpguts.ValidHostHeader(r.Host) {
		return false
	}
	for name := range r.Header { // the parser has checked the values
		if name == "Expect" || name == "Upgrade" || !httpguts.ValidHeaderFieldName(name) {
			return false
		}
	}
	return true
}

// body is a body that is in memory.
type body struct{ bytes.Reader }

func (*body) Close() error { return nil }
