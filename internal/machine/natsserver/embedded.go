// Package natsserver runs NATS inside the process, to read the queue of a data folder that has it in NATS's format. It opens no port.
package natsserver

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"sless/internal/lib/fsutil"
)

// NATS reads all of its files and rewrites its indexes when it starts. It is not started without this much to work with.
const (
	startBytes       = 1 << 20
	startDescriptors = 32
)

// Server starts at the first connection.
type Server struct {
	// Dir holds the streams. No other process may use it.
	Dir string

	mu      sync.Mutex
	running *server.Server
}

// Connect is what natsqueue.Config takes.
func (s *Server) Connect(options ...nats.Option) (*nats.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running == nil {
		if err := s.start(); err != nil {
			return nil, fmt.Errorf("start NATS in %s: %w", s.Dir, err)
		}
	}
	return nats.Connect("", append(options, nats.InProcessServer(s.running), nats.Timeout(time.Minute))...)
}

// checkResources returns nil if there are enough free descriptors and disk space for a start.
func (s *Server) checkResources() error {
	for range startDescriptors {
		dir, err := os.Open(s.Dir)
		if err != nil {
			return err
		}
		defer dir.Close() // all must be open together
	}
	return fsutil.TryRoom(s.Dir, startBytes)
}

// start needs s.mu.
func (s *Server) start() error {
	if err := s.checkResources(); err != nil {
		return err
	}
	// By its own limit, which follows the free space, NATS would not load its streams on a disk that has filled up.
	running, err := server.NewServer(&server.Options{
		ServerName: "sless", DontListen: true, NoSigs: true, WriteDeadline: time.Minute,
		JetStream: true, StoreDir: s.Dir, SyncAlways: true,
		JetStreamMaxStore: 1 << 50, JetStreamMaxMemory: 64 << 20, DisableJetStreamBanner: true,
	})
	if err != nil {
		return err
	}
	running.SetLogger(logger{}, false, false)
	running.Start()
	if !running.JetStreamEnabled() || !running.ReadyForConnections(time.Minute) {
		running.Shutdown()
		return errors.New("it did not become ready; the lines before this one in the log say why")
	}
	s.running = running
	return nil
}

// Close stops the server, if it runs.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running != nil {
		s.running.Shutdown()
		s.running.WaitForShutdown()
		s.running = nil
	}
}

// logger passes on errors. NATS warns of what is routine here, such as rebuilding an index after a crash.
type logger struct{}

func (logger) Errorf(format string, v ...any) {
	slog.Error("the queue reports an error", "error", fmt.Sprintf(format, v...))
}
func (l logger) Fatalf(format string, v ...any) { l.Errorf(format, v...) }
func (logger) Warnf(format string, v ...any)    { slog.Debug(fmt.Sprintf(format, v...)) }
func (logger) Noticef(string, ...any)           {}
func (logger) Debugf(string, ...any)            {}
func (logger) Tracef(string, ...any)            {}
