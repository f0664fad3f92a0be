package events

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "sless/api/v1"
	"sless/internal/backend/queue"
	"sless/internal/spec/fault"
)

// finish makes a call that may have a key, and waits until its result is kept and its open record is gone.
func finish(t *testing.T, b *Bus, namespace, key, event string) string {
	t.Helper()
	id, err := b.Call(t.Context(), v1.Key{Kind: v1.KindFunction, Namespace: namespace, Name: "f"}, Message{Event: []byte(event), Key: key}, 0)
	check(t, err)
	eventually(t, "the call has ended", func() bool {
		open, err := b.get(t.Context(), queue.Open, queue.Key{Namespace: namespace, ID: id})
		return open == nil && err == nil
	})
	return id
}

func TestAFloodOfResultsCostsOnlyItsOwnNamespaceAndNoKey(t *testing.T) {
	t.Parallel()
	h, large := &handlers{}, strconv.Quote(strings.Repeat("x", 63_000))
	b := newBus(t, h)
	b.results.bytes = 1 << 20
	run(t, b)
	neighbour, keyed, plain := finish(t, b, "b", "order-1", large), finish(t, b, "a", "order-1", large), finish(t, b, "a", "", large)
	var last string
	for range 30 {
		last = finish(t, b, "a", "", large)
	}
	eventually(t, "the results are within their limit", func() bool {
		state, err := b.config.Queue.State(t.Context(), queue.Done)
		bytes := state.Bytes
		return err == nil && bytes <= b.results.bytes
	})

	for id, namespace := range map[string]string{neighbour: "b", last: "a"} {
		if i, err := b.Invocation(t.Context(), namespace, id, 0); err != nil || string(i.Result) != large {
			t.Errorf("a result of %s is gone: %v", namespace, err)
		}
	}
	for id, want := range map[string]string{plain: "has no invocation", keyed: "more than its share"} {
		if _, err := b.Invocation(t.Context(), "a", id, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("an old result of the flood gives %v, want %q", err, want)
		}
	}
	calls := len(h.headers(""))
	if finish(t, b, "b", "order-1", large) != neighbour || finish(t, b, "a", "order-1", large) != keyed || len(h.headers("")) != calls {
		t.Error("a request with a known key ran again")
	}
}

func TestANamespaceWhoseKeysFillItsShareIsRefusedNewOnes(t *testing.T) {
	t.Parallel()
	b := newBus(t, &handlers{})
	b.results.count = 10
	var ids []string
	for n := range 12 {
		id, err := b.Call(t.Context(), function("f"), Message{Event: []byte("1"), Key: fmt.Sprint(n)}, 0)
		check(t, err)
		ids = append(ids, id)
	}
	run(t, b)
	eventually(t, "new keys are refused", func() bool { return fault.ReasonOf(b.backlogs.admitKey("a")) == v1.ReasonOverloaded })
	if _, err := b.Call(t.Context(), function("f"), Message{Event: []byte("1"), Key: "new"}, 0); fault.ReasonOf(err) != v1.ReasonOverloaded {
		t.Errorf("a new key gave %v", err)
	}
	if finish(t, b, "a", "0", "1") != ids[0] {
		t.Error("the oldest key was forgotten")
	}
	if i, err := b.Invocation(t.Context(), "b", finish(t, b, "b", "new", "1"), time.Minute); err != nil || i.Phase != v1.Succeeded {
		t.Errorf("another namespace's call is %+v (error: %v)", i, err)
	}
}

func TestADiscardedDeadLetterKeepsItsKey(t *testing.T) {
	t.Parallel()
	b, ctx := newBus(t, &handlers{}), t.Context()
	send := func(event string) (string, error) {
		return b.Call(ctx, function("f"), Message{Event: []byte(event), Key: "k"}, 0)
	}
	id, err := send("1")
	check(t, err)
	r, err := b.get(ctx, queue.Open, queue.Key{Namespace: "a", ID: id})
	check(t, err)
	r.Phase, r.CompletionTime = v1.Failed, new(metav1.Now())
	check(t, b.config.Queue.Move(ctx, queue.Open, queue.Dead, r.encode()))
	check(t, b.Discard(ctx, "a", id))

	if again, err := send("1"); again != id || err != nil {
		t.Errorf("a repeat gives %s and %v", again, err)
	}
	if _, err := send("2"); fault.ReasonOf(err) != v1.ReasonIdempotencyKeyReused {
		t.Errorf("another event gives %v", err)
	}
	if listed, _, err := b.List(ctx, "a", Query{Limit: 10}); len(listed) > 0 || err != nil {
		t.Errorf("the list is %v (error: %v)", listed, err)
	}
	_, errShown := b.Invocation(ctx, "a", id, 0)
	_, errReplayed := b.Replay(ctx, "a", id)
	for _, err := range []error{errShown, errReplayed, b.Discard(ctx, "a", id)} {
		if fault.ReasonOf(err) != v1.ReasonNotFound {
			t.Errorf("got %v, want that it is not found", err)
		}
	}
}
