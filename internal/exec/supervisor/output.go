package supervisor

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"sync"
	"syscall"

	"sless/internal/backend/logs"
	"sless/internal/exec/mask"
)

const (
	// A shim writes markOpen, a label and markClose before a piece of output, and the same with no label after it.
	// The label is a request id, a request id after uncertainPrefix, or "-" for output that belongs to no call.
	markOpen  = "\x1e\x02"
	markClose = '\x03'
	// uncertainPrefix marks output from something that the call created, but that other calls may use too.
	uncertainPrefix = "~"
	maxLabel        = len(uncertainPrefix) + 64

	// maxPartial bounds the unfinished lines of one instance. A longer line is stored in pieces.
	maxPartial = 16 << 20
	// excerptBytes is how much output goes into the message of a failure.
	excerptBytes = 4 << 10
)

// output cuts what a process prints into lines, each with the id of its call.
type output struct {
	pipe *os.File
	raw  syscall.RawConn
	log  logs.Writer
	// owner returns the request id for output with a label, which is empty if the output is not marked.
	owner func(label string) string
	mask  *mask.Mask

	mu     sync.Mutex
	buffer []byte
	// held is the end of the last read, if it may be the start of a mark.
	held    []byte
	label   string
	partial map[string][]byte
	// partialBytes is the size of partial's values together.
	partialBytes int
	recent       []byte
	// head makes recent keep the first bytes, not the last.
	head bool
}

func newOutput(pipe *os.File, log logs.Writer, owner func(label string) string) *output {
	raw, _ := pipe.SyscallConn() // it fails only for a nil file
	return &output{pipe: pipe, raw: raw, log: log, owner: owner, buffer: make([]byte, 64<<10), partial: map[string][]byte{}}
}

// pump reads until the pipe closes.
func (o *output) pump() {
	for ended := false; !ended; {
		err := o.raw.Read(func(fd uintptr) bool {
			n, err := o.read(fd)
			ended = n == 0
			return !errors.Is(err, syscall.EAGAIN)
		})
		ended = ended || err != nil
	}
}

// drain reads what is in the pipe now. The buffer is as large as a pipe.
func (o *output) drain() {
	_ = o.raw.Control(func(fd uintptr) { _, _ = o.read(fd) })
}

// drainAll empties a pipe that nothing writes to, even one that code has enlarged.
func (o *output) drainAll() {
	_ = o.raw.Control(func(fd uintptr) {
		for n := 1; n > 0; {
			n, _ = o.read(fd)
		}
	})
}

func (o *output) read(fd uintptr) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	n, err := syscall.Read(int(fd), o.buffer)
	if n > 0 {
		o.parse(o.buffer[:n])
	}
	return n, err
}

func (o *output) parse(data []byte) {
	if len(o.held) > 0 {
		data, o.held = append(o.held, data...), nil
	}
	for len(data) > 0 {
		at := bytes.IndexByte(data, markOpen[0])
		if at < 0 {
			o.text(data)
			return
		}
		o.text(data[:at])
		data = data[at:]
		switch size := markSize(data); size {
		case 0:
			o.held = bytes.Clone(data)
			return
		case -1:
			o.text(data[:1])
			data = data[1:]
		default:
			o.label = string(data[len(markOpen) : size-1])
			data = data[size:]
		}
	}
}

// markSize returns the size of the mark that data begins with: -1 if there is none, and 0 if it is too soon to tell.
func markSize(data []byte) int {
	for i, c := range data {
		switch {
		case i < len(markOpen):
			if c != markOpen[i] {
				return -1
			}
		case c == markClose:
			return i + 1
		case i >= len(markOpen)+maxLabel || c <= ' ' || c > '~':
			return -1
		}
	}
	return 0
}

func (o *output) text(data []byte) {
	if len(data) == 0 {
		return
	}
	o.remember(data)
	id := o.owner(o.label)
	for line := range bytes.Lines(data) {
		line, whole := bytes.CutSuffix(line, []byte("\n"))
		o.partial[id] = append(o.partial[id], line...)
		o.partialBytes += len(line)
		if whole {
			o.emit(id)
		}
	}
	if o.partialBytes >= maxPartial || len(o.partial) > 4096 {
		o.emitAll()
	}
}

func (o *output) emit(id string) {
	if line, ok := o.partial[id]; ok {
		o.log.Line(id, bytes.TrimSuffix(line, []byte("\r")))
		o.partialBytes -= len(line)
		delete(o.partial, id)
	}
}

func (o *output) emitAll() {
	for id := range o.partial {
		o.emit(id)
	}
}

// flush stores a call's last line, if that had no line end.
func (o *output) flush(id string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.emit(id)
}

// end stores the unfinished lines.
func (o *output) end() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text(o.held)
	o.emitAll()
}

func (o *output) remember(data []byte) {
	if o.head {
		o.recent = append(o.recent, data[:min(len(data), excerptBytes-len(o.recent))]...)
		return
	}
	o.recent = append(o.recent, data...)
	if len(o.recent) > 2*excerptBytes {
		o.recent = append(o.recent[:0], o.recent[len(o.recent)-excerptBytes-mask.PieceBytes:]...)
	}
}

// keepHead resets the excerpt, and makes it keep the start of the output that follows.
func (o *output) keepHead() {
	o.drain()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.recent, o.head = nil, true
}

// excerpt returns the last output, as valid text.
func (o *output) excerpt() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(o.mask.Tail(o.recent, excerptBytes)), "\ufffd"))
}
