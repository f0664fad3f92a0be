package events

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "sless/api/v1"
	"sless/internal/backend/queue"
	"sless/internal/lib/timers"
	"sless/internal/service/capacity"
	"sless/internal/spec/fault"
)

// resultLimits bounds the results of all namespaces together. The queue holds every key in memory, so their number is bounded too.
type resultLimits struct{ count, bytes int64 }

var defaultResultLimits = resultLimits{count: 500_000, bytes: 1 << 30}

const (
	// trimInterval is how often the results are measured while invocations end.
	trimInterval = time.Second
	// trimPause is the time between two trims if the first could not reach the limits.
	trimPause = time.Minute
	// The last word of the label of a record that has an idempotency key, and of one that is kept only for that.
	keyedLabel, keyOnlyLabel = " keyed", " key"
)

// keysOf is the target of the notice that a namespace may store no further idempotency keys.
func keysOf(namespace string) v1.Key { return v1.Key{Kind: "Keys", Namespace: namespace} }

// keepResults holds the results within their limits until ctx ends. Only the leader runs it.
func (b *Bus) keepResults(ctx context.Context) {
	var full []string
	var notBefore time.Time
	b.resultsAdded.Store(true)
	for failing := false; timers.Sleep(ctx, trimInterval); {
		var err error
		if time.Now().After(notBefore) && (b.resultsAdded.Swap(false) || failing || len(full) > 0) {
			full, err = b.trimResults(ctx)
			if err != nil && !failing && ctx.Err() == nil {
				slog.Error("the kept results cannot be trimmed, and will be tried again", "error", err)
			}
			failing = err != nil
			if len(full) > 0 {
				notBefore = time.Now().Add(trimPause)
			}
		}
		for _, namespace := range full {
			_ = b.config.Queue.Announce(ctx, []byte(keysOf(namespace).String())) // without the queue, no replica accepts anything
		}
	}
}

// trimResults deletes the oldest results of the namespaces that have more than their share, if a limit is passed.
// It leaves a tenth free, since it has to list them all. It returns the namespaces whose keys alone fill their share.
func (b *Bus) trimResults(ctx context.Context) (full []string, _ error) {
	state, err := b.config.Queue.State(ctx, queue.Done)
	count, bytes := state.Records, state.Bytes
	if err != nil || count <= b.results.count && bytes <= b.results.bytes {
		return nil, err
	}
	kept, used := map[string][]queue.Summary{}, map[string]resultLimits{}
	err = b.config.Queue.Scan(ctx, queue.Done, queue.AllNamespaces, 0, func(s queue.Summary) bool {
		kept[s.Namespace] = append(kept[s.Namespace], s)
		used[s.Namespace] = resultLimits{used[s.Namespace].count + 1, used[s.Namespace].bytes + s.Size}
		return true
	})
	if err != nil {
		return nil, err
	}
	var counts, sizes []int64
	overhead := bytes // what the queue adds to each record
	for u := range maps.Values(used) {
		counts, sizes, overhead = append(counts, u.count), append(sizes, u.bytes), overhead-u.bytes
	}
	share := resultLimits{
		count: capacity.FairShare(b.results.count*9/10, counts), bytes: capacity.FairShare(b.results.bytes*9/10-max(overhead, 0), sizes),
	}
	for _, namespace := range slices.Sorted(maps.Keys(kept)) {
		excess := resultLimits{used[namespace].count - share.count, used[namespace].bytes - share.bytes}
		onlyKeys, err := b.trimNamespace(ctx, kept[namespace], excess)
		if err != nil {
			return nil, err
		}
		if onlyKeys && count > b.results.count {
			full = append(full, namespace)
		}
	}
	return full, nil
}

// trimNamespace removes an excess from a namespace's results, oldest first. A record with an idempotency key
// loses only its result. It reports whether the namespace still has too many records for that reason.
func (b *Bus) trimNamespace(ctx context.Context, results []queue.Summary, excess resultLimits) (onlyKeys bool, _ error) {
	for _, s := range results {
		if excess.count <= 0 && excess.bytes <= 0 {
			break
		}
		if strings.HasSuffix(s.Label, keyOnlyLabel) || strings.HasSuffix(s.Label, keyedLabel) && excess.bytes <= 0 {
			continue
		}
		r, err := decode(b.config.Queue.Get(ctx, queue.Done, s.Key))
		switch {
		case errors.Is(err, queue.ErrUnavailable) || ctx.Err() != nil:
			return false, errors.Join(err, ctx.Err())
		case err != nil || r.version != s.Version: // it has expired or been replaced, or cannot be read
		case r.Digest == nil:
			if err := b.config.Queue.Remove(ctx, queue.Done, s.Key, s.Version); err != nil {
				return false, err
			}
			b.dropBlob(ctx, r.Blob)
			excess = resultLimits{excess.count - 1, excess.bytes - s.Size}
		case excess.bytes > 0 && len(r.inline) > 0:
			excess.bytes -= int64(len(r.inline))
			r.KeyOnly, r.inline, r.Size = true, nil, 0
			if _, err := b.config.Queue.Swap(ctx, queue.Done, r.encode()); err != nil && !errors.Is(err, queue.ErrConflict) {
				return false, err
			}
		}
	}
	return excess.count > 0, nil
}

// hasExpired is true for a record that is still stored only because it was written again when it lost its result.
func (b *Bus) hasExpired(r *record) bool {
	return r.KeyOnly && time.Since(r.CompletionTime.Time) > b.config.Queue.Retention().Results+time.Second // the time is in whole seconds
}

func errResultDeleted(r *record) error {
	return fault.Permanent(v1.ReasonNotFound, "the invocation %s has succeeded, but its result was deleted early, "+
		"since the namespace %s had more than its share of the kept results: read results sooner, or return less", r.ID, r.Namespace)
}

// admitKey refuses a new idempotency key while a namespace's keys fill its share of the kept results.
func (b *backlogs) admitKey(namespace string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.isAnnounced(keysOf(namespace)) {
		return nil
	}
	return fault.Transient(v1.ReasonOverloaded, "the idempotency keys of the namespace %s fill its share of the kept results: "+
		"try again when some have expired, send no key, or have an admin lower --keep-results", namespace)
}
