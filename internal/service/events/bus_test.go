package events

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	v1 "sless/api/v1"
	"sless/internal/backend/blob/folder"
	"sless/internal/backend/queue"
	"sless/internal/machine/sqlite"
	"sless/internal/machine/sqlqueue"
	"sless/internal/spec/admit"
	"sless/internal/spec/fault"
)

// handlers is a fake gateway. Each function takes one call at a time.
type handlers struct {
	mu       sync.Mutex
	seen     []map[string]string
	isolated []bool
	handle   func(ctx context.Context, function string, event []byte) ([]byte, error)
}

func (*handlers) Room(v1.Key) (int, bool) { return 1, true }

func (h *handlers) Deliver(ctx context.Context, d Delivery) ([]byte, error) {
	h.mu.Lock()
	h.seen = append(h.seen, d.Headers)
	h.isolated = append(h.isolated, d.Isolated)
	h.mu.Unlock()
	if h.handle == nil {
		return d.Event, nil
	}
	return h.handle(ctx, d.Function.Name, d.Event)
}

// headers returns one header of each call so far.
func (h *handlers) headers(name string) (values []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, headers := range h.seen {
		values = append(values, headers[name])
	}
	return values
}

// newBus returns a Bus on a real queue, store and blob folder. It does not deliver until it is run.
func newBus(t *testing.T, h *handlers) *Bus {
	t.Helper()
	return newBusOn(t, sqlqueue.New(sqlqueue.Config{Dir: filepath.Join(t.TempDir(), "queue"), Retention: anHour}), h)
}

var anHour = queue.Retention{Results: time.Hour, DeadLetters: time.Hour}

// newBusOn closes the queue when the test ends.
func newBusOn(t *testing.T, q queue.Queue, h *handlers) *Bus {
	t.Helper()
	dir := t.TempDir()
	db, err := sqlite.Open(t.Context(), filepath.Join(dir, "db"))
	check(t, err)
	b := New(Config{Queue: q, Store: db, Blobs: folder.Store(filepath.Join(dir, "blobs")), Functions: h, Metrics: prometheus.NewRegistry()})
	t.Cleanup(func() {
		b.Close()
		q.Close()
		_ = db.Close()
	})
	return b
}

func run(t *testing.T, b *Bus) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { b.Run(ctx) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func function(name string) v1.Key { return v1.Key{Kind: v1.KindFunction, Namespace: "a", Name: name} }

func call(t *testing.T, b *Bus, name, event string) string {
	t.Helper()
	id, err := b.Call(t.Context(), function(name), Message{Event: []byte(event)}, 0)
	check(t, err)
	return id
}

// ended returns an invocation once it has ended and its open record is gone.
func ended(t *testing.T, b *Bus, id string, phase v1.Phase) v1.Invocation {
	t.Helper()
	i, err := b.Invocation(t.Context(), "a", id, time.Minute)
	if err != nil || i.Phase != phase {
		t.Fatalf("got %s (%v), want %s: %s", i.Phase, err, phase, i.Message)
	}
	return i
}

func TestABacklogBlocksNoOtherWorkAndIsBounded(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	b := newBus(t, &handlers{handle: func(ctx context.Context, function string, event []byte) ([]byte, error) {
		if function == "stuck" {
			select {
			case <-release:
			case <-ctx.Done():
			}
		}
		return event, ctx.Err()
	}})
	b.backlogs.maxCount = 50
	var ids []string
	for range 50 {
		ids = append(ids, call(t, b, "stuck", "1"))
	}
	run(t, b)
	refused := func() bool {
		_, err := b.Call(t.Context(), function("stuck"), Message{Event: []byte("1"), Key: "one more"}, 0)
		return fault.ReasonOf(err) == v1.ReasonOverloaded
	}
	eventually(t, "the full backlog refuses", refused)
	ended(t, b, call(t, b, "other", "2"), v1.Succeeded)
	close(release)
	for _, id := range ids {
		ended(t, b, id, v1.Succeeded)
	}
	eventually(t, "the backlog takes more", func() bool { return !refused() })
}

func TestWhatIsNotTheHandlersFaultUsesNoRetry(t *testing.T) {
	t.Parallel()
	h := &handlers{}
	h.handle = func(ctx context.Context, _ string, event []byte) ([]byte, error) {
		switch len(h.headers("")) {
		case 1:
			return nil, fault.Transient(v1.ReasonOverloaded, "no free instance")
		case 2:
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return event, nil
	}
	b := newBus(t, h)
	stop, id := run(t, b), call(t, b, "f", "1")
	eventually(t, "it runs", func() bool {
		i, _ := b.Invocation(t.Context(), "a", id, 0)
		return i.Phase == v1.Running && len(h.headers("")) == 2
	})
	stop()
	run(t, b)
	if i := ended(t, b, id, v1.Succeeded); i.Attempts < 2 || i.Message != "" {
		t.Errorf("got %+v", i)
	}
}

func TestAMoveThatACrashCutShortIsFinished(t *testing.T) {
	t.Parallel()
	h := &handlers{}
	b := newBus(t, h)
	alsoIn := func(table queue.Table, phase v1.Phase, replays int) string {
		id := call(t, b, "f", "1")
		r, err := b.get(t.Context(), queue.Open, queue.Key{Namespace: "a", ID: id})
		check(t, err)
		r.Phase, r.Replays = phase, replays
		check(t, b.config.Queue.Set(t.Context(), table, r.encode()))
		return id
	}
	done, dead := alsoIn(queue.Done, v1.Succeeded, 0), alsoIn(queue.Dead, v1.Failed, 0)
	replayed, deadThenReplayed := alsoIn(queue.Dead, v1.Failed, -1), alsoIn(queue.Dead, v1.Failed, 0)
	_, err := b.Replay(t.Context(), "a", deadThenReplayed)
	check(t, err)
	run(t, b)
	for id, phase := range map[string]v1.Phase{done: v1.Succeeded, dead: v1.Failed, replayed: v1.Succeeded, deadThenReplayed: v1.Succeeded} {
		ended(t, b, id, phase)
	}
	letters, _, err := b.List(t.Context(), "a", Query{Filter: Filter{Phase: v1.Failed}, Limit: 10})
	if calls := len(h.headers("")); err != nil || calls != 2 || len(letters) != 1 || letters[0].ID != dead {
		t.Errorf("there were %d calls, and the dead letters are %+v (%v)", calls, letters, err)
	}
}

func TestBlobsLastAsLongAsTheirRecords(t *testing.T) {
	t.Parallel()
	b, large := newBus(t, &handlers{}), `"`+strings.Repeat("x", maxInline)+`"`
	count := func(want int) {
		t.Helper()
		if entries, err := b.config.Blobs.List(t.Context(), blobPrefix); err != nil || len(entries) != want {
			t.Fatalf("the blobs are %v (%v), want %d", entries, err, want)
		}
	}
	id := call(t, b, "f", large)
	check(t, b.setPayload(t.Context(), &record{Invocation: v1.Invocation{Namespace: "a", ID: derivedID("never stored")}}, []byte(large)))
	check(t, b.sweepBlobs(t.Context(), time.Now()))
	count(2)
	check(t, b.sweepBlobs(t.Context(), time.Now().Add(2*time.Hour)))
	count(1)
	run(t, b)
	ended(t, b, id, v1.Succeeded)
	count(1)
	check(t, b.sweepBlobs(t.Context(), time.Now().Add(2*time.Hour)))
	if string(ended(t, b, id, v1.Succeeded).Result) != large {
		t.Error("the result is gone")
	}
}

func TestBackoffGrowsToACeiling(t *testing.T) {
	t.Parallel()
	for failures, seconds := range map[int32]time.Duration{1: 1, 2: 4, 3: 16, 5: 256, 6: 600, v1.MaxRetries: 600} {
		if got := backoff(failures); got < seconds*time.Second || got > seconds*time.Second*5/4 {
			t.Errorf("after %d failures: %s", failures, got)
		}
	}
}

// cronRig drives a cron trigger on a fake clock, as the controller does on the real one.
type cronRig struct {
	*testing.T
	bus      *Bus
	handlers *handlers
	trigger  *v1.Trigger
}

func newCronRig(t *testing.T, spec v1.TriggerSpec) cronRig {
	spec.Type, spec.Function = v1.TriggerCron, "f"
	r := cronRig{T: t, handlers: &handlers{}, trigger: &v1.Trigger{Spec: spec}}
	r.bus, r.trigger.Name, r.trigger.Namespace, r.trigger.UID = newBus(t, r.handlers), "t", "a", "uid"
	check(t, admit.Object(r.trigger))
	return r
}

func (r cronRig) time(text string) time.Time {
	at, err := time.Parse(time.RFC3339, text)
	check(r.T, err)
	return at
}

func (r cronRig) at(text string) { check(r.T, r.bus.Fire(r.Context(), r.trigger, r.time(text))) }

// wantFired delivers all that is stored, and compares the due times that the handler was told.
func (r cronRig) wantFired(want ...string) {
	r.Helper()
	defer run(r.T, r.bus)()
	ended(r.T, r.bus, call(r.T, r.bus, "f", "{}"), v1.Succeeded) // one at a time, so this is the last
	if got := slices.DeleteFunc(r.handlers.headers("sless-time"), func(at string) bool { return at == "" }); !slices.Equal(got, want) {
		r.Errorf("it fired at %v, want %v", got, want)
	}
}

func TestCronFiresOnceAcrossDaylightSavingOnTwoReplicas(t *testing.T) {
	t.Parallel()
	for from, want := range map[string][]string{
		"2027-03-27T00:00:00Z": {"2027-03-27T01:30:00Z", "2027-03-28T01:00:00Z", "2027-03-29T00:30:00Z"},
		"2027-10-30T00:00:00Z": {"2027-10-30T00:30:00Z", "2027-10-31T00:30:00Z", "2027-11-01T01:30:00Z"},
	} {
		r := newCronRig(t, v1.TriggerSpec{Schedule: "30 2 * * *", TimeZone: "Europe/Paris", Overlap: v1.OverlapAllow})
		for now := r.time(from); now.Before(r.time(from).Add(72 * time.Hour)); now = now.Add(10 * time.Minute) {
			// The twin's status is never stored, as after a crash.
			twin, twinErr := r.trigger.DeepCopy(), make(chan error)
			go func() { twinErr <- r.bus.Fire(t.Context(), twin, now) }()
			check(t, errors.Join(r.bus.Fire(t.Context(), r.trigger, now), <-twinErr))
		}
		r.wantFired(want...)
	}
}

func TestCronAfterDowntimeAChangeAndAStepOfTheClock(t *testing.T) {
	t.Parallel()
	r := newCronRig(t, v1.TriggerSpec{Schedule: "@every 1s", Overlap: v1.OverlapAllow})
	r.at("2027-01-01T00:00:00Z")
	r.at("2037-01-01T10:20:30Z") // only the latest of ten years
	r.trigger.Spec.Schedule = "@hourly"
	r.at("2037-01-01T12:30:00Z") // a new schedule has missed nothing
	r.at("2037-01-01T13:00:00Z")
	r.at("2037-01-01T11:30:00Z") // the clock is set back
	r.at("2037-01-01T12:00:00Z")
	r.at("2037-01-01T13:00:00Z")
	r.at("2037-01-01T14:00:00Z")
	r.wantFired("2037-01-01T10:20:30Z", "2037-01-01T13:00:00Z", "2037-01-01T14:00:00Z")
	if s := r.trigger.Status; !s.LastTime.Time.Equal(r.time("2037-01-01T14:00:00Z")) || !s.NextTime.Time.Equal(r.time("2037-01-01T15:00:00Z")) {
		t.Errorf("got %+v", s)
	}
}

func TestCronSkipsWhileTheOneBeforeIsOpen(t *testing.T) {
	t.Parallel()
	r := newCronRig(t, v1.TriggerSpec{Schedule: "@hourly"})
	r.at("2027-01-01T00:30:00Z")
	r.at("2027-01-01T01:00:00Z")
	r.at("2027-01-01T02:00:00Z")
	if message := r.trigger.Status.Message; !strings.Contains(message, "skipped 2027-01-01T02:00:00Z") {
		t.Errorf("the message is %q", message)
	}
	r.wantFired("2027-01-01T01:00:00Z")
	r.at("2027-01-01T02:30:00Z")
	r.at("2027-01-01T03:00:00Z")
	r.wantFired("2027-01-01T01:00:00Z", "2027-01-01T03:00:00Z")
}
