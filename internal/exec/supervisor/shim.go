package supervisor

import (
	"errors"
	"net"
	"os"
	"syscall"

	"sless/internal/exec/sandbox"
)

// shim is a started process, with the supervisor's ends of its socket and its output pipe.
type shim struct {
	process *sandbox.Process
	socket  net.Conn
	output  *os.File
}

func spawn(start func(output, socket *os.File) (*sandbox.Process, error)) (*shim, error) {
	ours, theirs, err := sandbox.Socketpair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	socket, err := net.FileConn(ours)
	if err := errors.Join(err, ours.Close()); err != nil {
		return nil, err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	defer writer.Close()
	process, err := start(writer, theirs)
	if err != nil {
		return nil, errors.Join(err, socket.Close(), reader.Close())
	}
	return &shim{process, socket, reader}, nil
}

// discard kills a process that no Instance has taken over.
func (s *shim) discard() {
	s.process.Signal(syscall.SIGKILL)
	for s.process.Wait(); s.process.IsVacant(); {
		s.process.Wait()
	}
	_ = errors.Join(s.socket.Close(), s.output.Close())
}
