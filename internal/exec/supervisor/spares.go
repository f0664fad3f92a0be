package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"sless/internal/backend/wire"
	"sless/internal/exec/sandbox"
	"sless/internal/lib/notify"
)

const (
	// refillDelay keeps the start of the next spare out of the way of the call that took the last.
	refillDelay = 50 * time.Millisecond
	// burstGap is the longest gap between starts in a burst. During a burst, several spares are kept and replaced at once.
	burstGap = 250 * time.Millisecond
	// burstLinger is how long the extra spares are kept after a burst.
	burstLinger = 2 * time.Second
	// spareAge is when a spare is replaced, so that it follows the host's interpreter, certificates and resolver settings.
	spareAge = 10 * time.Minute
)

// Common counts the first arguments, variables and mounts of a sandbox, which are the same for all users.
// A spare starts with only these, and waits to be told the rest.
type Common struct{ Args, Env, Mounts int }

// Spares keeps interpreters running in sandboxes that belong to nobody yet. Each becomes
// one instance and ends with it. Spares of one kind have the same Common part and memory limit.
type Spares struct {
	stash string
	most  int
	// refilling owns one goroutine for each kind.
	refilling sync.WaitGroup

	mu sync.Mutex
	// kinds is ordered from the least to the most recently used.
	kinds []*kind
}

type kind struct {
	name  string
	start func(output, socket *os.File) (*sandbox.Process, error)
	// ready holds spares, oldest first. One may still be starting.
	ready chan *shim
	taken notify.Signal
	drop  context.CancelFunc
}

// NewSpares keeps spares for the given number of most recently used kinds.
// Every mount of an instance that is not Common must be inside the stash folder.
func NewSpares(stash string, kinds int) *Spares { return &Spares{stash: stash, most: kinds} }

// Close ends all spares and waits for that.
func (s *Spares) Close() {
	s.mu.Lock()
	s.most = 0
	s.trim()
	s.mu.Unlock()
	s.refilling.Wait()
}

// trim needs s.mu.
func (s *Spares) trim() {
	for len(s.kinds) > s.most {
		s.kinds[0].drop()
		s.kinds = s.kinds[1:]
	}
}

var errNoSpare = errors.New("there is no spare")

// take returns a spare that is loading the handler.
// After an error no user code has run, so the caller may start a new sandbox instead.
func (s *Spares) take(config Config) (*shim, error) {
	if s == nil || config.Common == nil || len(config.Sandbox.Publish) > 0 || !config.Launcher.MakesSpares() {
		return nil, errNoSpare
	}
	k := s.kindOf(config)
	if k == nil {
		return nil, errNoSpare
	}
	defer k.taken.Raise()
	spare, err := k.next(config.Sandbox.Forks)
	if err != nil {
		return nil, err
	}
	if err := spare.assign(config.Sandbox, *config.Common); err != nil {
		spare.discard()
		return nil, err
	}
	return spare, nil
}

// next returns a ready spare. If there is none it starts one for a parent, since only a spare can become that.
func (k *kind) next(forParent bool) (*shim, error) {
	select {
	case spare := <-k.ready:
		return spare, nil
	default:
	}
	if forParent {
		return spawn(k.start)
	}
	return nil, errNoSpare
}

func (s *shim) assign(spec sandbox.Spec, common Common) error {
	spec.Mounts = spec.Mounts[common.Mounts:]
	if err := s.process.Assign(spec); err != nil {
		return err
	}
	return s.sendLoad(common.loadOf(spec))
}

// loadOf returns what a shim that was started with the common part lacks of a spec.
func (c Common) loadOf(spec sandbox.Spec) wire.Load {
	return wire.Load{Args: spec.Args[c.Args:], Env: spec.Env[c.Env:], Dir: spec.Dir, Forks: spec.Forks}
}

func (s *shim) sendLoad(load wire.Load) error {
	meta, _ := json.Marshal(load) // text always has a JSON form
	frame := wire.Frame{Kind: wire.KindLoad, Meta: meta}.AppendTo(nil)
	_, err := frame.WriteTo(s.socket)
	return err
}

// kindOf returns nil if no spares are kept.
func (s *Spares) kindOf(config Config) *kind {
	launcher, whole, common := config.Launcher, config.Sandbox, config.Common
	spec := sandbox.Spec{
		Args: slices.Clone(whole.Args[:common.Args]), Env: slices.Clone(whole.Env[:common.Env]),
		Mounts: slices.Clone(whole.Mounts[:common.Mounts]), Dir: "/", MemoryMB: whole.MemoryMB, Watched: whole.Watched,
	}
	name, _ := json.Marshal(spec) // plain data always has a JSON form

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.most == 0 {
		return nil
	}
	if at := slices.IndexFunc(s.kinds, func(k *kind) bool { return k.name == string(name) }); at >= 0 {
		k := s.kinds[at]
		s.kinds = append(slices.Delete(s.kinds, at, at+1), k)
		return k
	}
	ctx, drop := context.WithCancel(context.Background())
	k := &kind{name: string(name), ready: make(chan *shim, min(runtime.NumCPU()+1, 4)), taken: notify.NewSignal(), drop: drop}
	k.start = func(output, socket *os.File) (*sandbox.Process, error) {
		return launcher.StartSpare(spec, s.stash, output, socket)
	}
	s.kinds = append(s.kinds, k)
	s.trim()
	s.refilling.Go(func() { k.refill(ctx) })
	return k
}

// refill replaces spares that are taken or old, until ctx ends.
func (k *kind) refill(ctx context.Context) {
	defer k.keep(0)
	var lastTaken time.Time
	// Whenever the timer fires, the number of spares goes back to one.
	timer := time.NewTimer(spareAge)
	defer timer.Stop()
	for aged := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-k.taken:
			aged = false
			if time.Since(lastTaken) < burstGap {
				k.keep(cap(k.ready))
				timer.Reset(burstLinger)
			} else {
				timer.Reset(refillDelay)
			}
			lastTaken = time.Now()
		case <-timer.C:
			if aged {
				k.keep(0)
			}
			k.keep(1)
			aged = true
			timer.Reset(spareAge)
		}
	}
}

// keep starts or ends spares until there are count of them.
// It ignores a failed start: an instance then starts its own sandbox, and reports the error.
func (k *kind) keep(count int) {
	for range count - len(k.ready) {
		if spare, err := spawn(k.start); err == nil {
			k.ready <- spare
		}
	}
	for len(k.ready) > count {
		select {
		case spare := <-k.ready:
			spare.discard()
		default:
		}
	}
}
