package plainhttp_test

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

// mirror answers with all that it sees of a request, in the way that the request's query asks for.
func mirror(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	query := r.URL.Query()
	size, _ := strconv.Atoi(query.Get("pad"))
	text := fmt.Sprintln(r.Method, r.Host, r.RequestURI, r.Header, r.ContentLength, string(body), err != nil, strings.Repeat("x", size))
	w.Header().Set("Content-Type", "text/plain")
	w.Header()["X-Text"] = query["header"]
	if query.Has("length") {
		w.Header().Set("Content-Length", strconv.Itoa(len(text)))
	}
	if query.Has("close") {
		w.Header().Set("Connection", "close")
	}
	if status, err := strconv.Atoi(query.Get("status")); err == nil {
		w.WriteHeader(status)
	}
	_, _ = io.WriteString(w, text[:10])
	_, _ = io.WriteString(w, text[10:])
}

// randomRequest is mostly plain. The rest is what two parsers could disagree on.
func randomRequest(random *rand.Rand) (method, text string) {
	mostly := func(usual string, others ...string) string {
		if random.IntN(10) > 0 {
			return usual
		}
		return others[random.IntN(len(others))]
	}
	method = mostly("POST", "GET", "HEAD", "PUT", "PO ST")
	target := mostly("/a?", "http://other/a?", "/%zz?", "//a/../b?") + mostly("length&", "") + mostly("", "status=204&", "status=304&", "status=404&") +
		mostly("", "pad=5000&", "pad=70000&") + mostly("", "header=a%0d%0aInjected:+1&", "close&")
	body := mostly(`{"a": 1}`, "", "GET /smuggled HTTP/1.1\r\nHost: a\r\n\r\n", strings.Repeat("b", 8100), strings.Repeat("b", 20_000))
	length := fmt.Sprintf("Content-Length: %d\r\n", len(body))
	framing := mostly(length, length+length, length+"Content-Length: 3\r\n", "Content-Length: +8\r\n", strings.Replace(length, ":", " :", 1),
		"Transfer-Encoding: chunked\r\n", length+"Transfer-Encoding: chunked\r\n", "Transfer-Encoding: gzip\r\n")
	if strings.Contains(framing, "chunked") && body != "" {
		body = fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(body), body)
	} else if strings.Contains(framing, "chunked") {
		body = "0\r\n\r\n"
	}
	head := method + " " + target + " " + mostly("HTTP/1.1", "HTTP/1.0", "HTTP/2.0") + "\r\n" +
		mostly("Host: a\r\n", "", "Host: a\r\nHost: b\r\n", "Host: a b\r\n", "Host:\r\n") + framing +
		mostly("Accept: */*\r\n", "Connection: close\r\n", "A B: c\r\n", "A: \x00\r\n", "A: \x7f\r\n", "A: b\r\n c\r\n", "Expect: more\r\n",
			"Cookie: "+strings.Repeat("c", 9000)+"\r\n", "A: b\n\nB: c\r\n") + "\r\n"
	return method, mostly(head, strings.ReplaceAll(head, "\r\n", "\n")) + body
}

// replies sends requests at once, and describes each reply.
func replies(t *testing.T, address string, methods []string, requests string) (all []string) {
	t.Helper()
	conn := dial(t, address)
	defer conn.Close()
	go func() {
		_, _ = io.WriteString(conn, requests) // the server may have closed the connection
		_ = conn.(*net.TCPConn).CloseWrite()
	}()
	in := bufio.NewReader(conn)
	for _, method := range methods {
		reply, err := http.ReadResponse(in, &http.Request{Method: method})
		if err != nil {
			return append(all, "no reply")
		}
		body, _ := io.ReadAll(reply.Body)
		_ = reply.Body.Close()
		if reply.Close && reply.Header.Get("Content-Type") != "text/plain" || reply.Close && reply.ContentLength > 5000 {
			return append(all, reply.Status) // a reset may overtake the rest
		}
		_, dated := reply.Header["Date"]
		reply.Header.Del("Date")
		reply.Header.Del("Content-Length") // net/http sends a long body of unknown length in chunks
		all = append(all, fmt.Sprint(reply.Status, reply.Header, dated, reply.Close, string(body)))
		if reply.Close {
			break
		}
	}
	return all
}

func TestBothPathsAnswerAlike(t *testing.T) {
	t.Parallel()
	var taken atomic.Int64
	_, usual := start(t, &http.Server{Handler: http.HandlerFunc(mirror)}, nil)
	_, short := start(t, &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isShort(w) {
			taken.Add(1)
		}
		mirror(w, r)
	})}, all)
	const connections = 600
	for seed := range uint64(connections) {
		random := rand.New(rand.NewPCG(seed, 0))
		var methods []string
		var requests strings.Builder
		for range 3 {
			method, text := randomRequest(random)
			methods = append(methods, method)
			requests.WriteString(text)
			if strings.Contains(text, "close") { // what follows would make the server's close a reset
				break
			}
		}
		want, got := replies(t, usual, methods, requests.String()), replies(t, short, methods, requests.String())
		for i := range want {
			if i >= len(got) || got[i] != want[i] {
				t.Fatalf("seed %d, request %d of %.900q:\ngot  %.400q\nwant %.400q", seed, i, requests.String(), got[min(i, len(got)-1)], want[i])
			}
		}
	}
	if taken.Load() < connections/2 {
		t.Errorf("only %d requests took the shorter path", taken.Load())
	}
}
