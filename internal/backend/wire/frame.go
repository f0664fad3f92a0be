package wire

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
)

// Kind is the first byte of a frame. A reader skips kinds that it does not know.
type Kind uint8

// The kinds of frame.
const (
	// KindReady comes from the shim once it has loaded the handler. Its meta holds the shim's Traits.
	KindReady Kind = iota + 1
	// KindCall has the request id as its tag, the deadline and the request as JSON in its meta, and the raw body.
	KindCall
	// KindCancel tells the shim that nobody waits for a call. It still answers.
	KindCancel
	// KindResult has a Form as its flag.
	KindResult
	// KindError has a message and a trace as JSON in its meta.
	KindError
	// KindData has the next bytes of a streamed call as its body. Its meta is the chunk framing that precedes them.
	KindData
	// KindCredit lets the other side send more bytes of a streamed call. Its body is their number, in four bytes.
	KindCredit
	// KindLoad is the first frame to a shim that was started with no arguments. It has a Load as JSON in its meta.
	KindLoad
	// KindPing asks a shim with an event loop for a KindPong.
	KindPing
	// KindPong says that the event loop is free, and has started every call that came before the ping.
	KindPong
	// KindStartBy has a Unix time in milliseconds as its body, in decimal. It applies to all calls
	// until the next such frame: a shim that reaches one later than that declines it. 0 means no limit.
	KindStartBy
	// KindDeclined ends a call that the shim did not start and never will.
	KindDeclined
	// KindRetiring says that the shim can answer the calls that it has, but no more. Its body says why, for the log.
	KindRetiring
	// KindPaused comes from a shim that was started to preload, when it has made its imports. Its flag is WorthKeeping, or 0.
	KindPaused
	// KindResume lets that shim load the rest. It may be sent before KindPaused.
	KindResume
)

// WorthKeeping is the flag of a shim whose imports took long, and have left nothing running.
const WorthKeeping = 1

// Traits describe a shim. They are the meta of its KindReady, as JSON. A shim that sends none has no trait.
type Traits struct {
	// EventLoop is true if calls share one thread, so that one can block the others.
	// Only such a shim is sent KindPing and KindStartBy.
	EventLoop bool `json:"eventLoop"`
	// BackgroundCrashes is true if work that a finished call left behind can crash the process.
	BackgroundCrashes bool `json:"backgroundCrashes"`
	// Payload is the version of API Gateway's payload that the handler takes, if the shim can tell.
	Payload string `json:"payload,omitempty"`
	// SlowLoad is true if the handler took long to load, and the shim can preload it.
	SlowLoad bool `json:"slowLoad,omitempty"`
	// Forked is true if the process is the child of one that has run none of the user's code. See Load.Forks.
	Forked bool `json:"forked,omitempty"`
}

// Load tells a spare which handler to load.
type Load struct {
	Args []string `json:"args"`
	// Env holds NAME=VALUE entries. If a name repeats, the last entry wins.
	Env []string `json:"env"`
	Dir string   `json:"dir"`
	// Forks asks the shim to load the handler in a child. When that has ended, the next child waits for a KindLoad of its own.
	Forks bool `json:"forks,omitempty"`
}

// EventInMeta is the flag of a call whose event is not its body.
const EventInMeta = 1

const headerSize = 16

// Frame is one message. On the socket it is a big-endian header
//
//	kind(1) flag(1) len(Tag)(2) call(4) len(Meta)(4) len(Body)(4)
//
// and then those three parts. The frames of many calls share one socket.
type Frame struct {
	Kind Kind
	Flag uint8
	Call uint32
	Tag  []byte
	Meta []byte
	Body []byte
}

// AppendTo adds the frame to a vectored write, without copying its body.
func (f Frame) AppendTo(buffers net.Buffers) net.Buffers {
	return append(buffers, f.AppendHead(make([]byte, 0, headerSize+len(f.Tag)+len(f.Meta))), f.Body)
}

// AppendHead appends all of the frame but its body.
func (f Frame) AppendHead(data []byte) []byte {
	data = append(data, byte(f.Kind), f.Flag)
	data = binary.BigEndian.AppendUint16(data, uint16(len(f.Tag)))
	data = binary.BigEndian.AppendUint32(data, f.Call)
	data = binary.BigEndian.AppendUint32(data, uint32(len(f.Meta)))
	data = binary.BigEndian.AppendUint32(data, uint32(len(f.Body)))
	return append(append(data, f.Tag...), f.Meta...)
}

// ErrFrameTooLarge means that a frame's parts were discarded. Its header is valid, and the next frame can be read.
var ErrFrameTooLarge = errors.New("the frame is too large")

// Read reads one frame whose parts have at most limit bytes in all.
func Read(r io.Reader, limit int64) (Frame, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return Frame{}, err
	}
	f := Frame{Kind: Kind(header[0]), Flag: header[1], Call: binary.BigEndian.Uint32(header[4:])}
	metaAt := int64(binary.BigEndian.Uint16(header[2:]))
	bodyAt := metaAt + int64(binary.BigEndian.Uint32(header[8:]))
	size := bodyAt + int64(binary.BigEndian.Uint32(header[12:]))
	if size > limit {
		if _, err := io.CopyN(io.Discard, r, size); err != nil {
			return Frame{}, err
		}
		return f, ErrFrameTooLarge
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return Frame{}, err
	}
	f.Tag, f.Meta, f.Body = data[:metaAt], data[metaAt:bodyAt], data[bodyAt:]
	return f, nil
}
