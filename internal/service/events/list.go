package events

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	v1 "sless/api/v1"
	"sless/internal/backend/queue"
	"sless/internal/spec/fault"
)

// MaxPage bounds the records that one request reads.
const MaxPage = 1000

// skipsPerRead is how many records that are ruled out by their summary count as one that is read.
const skipsPerRead = 100

// Filter selects invocations. An empty field matches all.
type Filter struct {
	Function, Workflow, Trigger, Subject, Source string
	Phase                                        v1.Phase
	// Search is the start of an id, or a part of a message in upper or lower case.
	Search string
	// ID is the start of an id.
	ID string
}

// mayMatch is false for a record that need not be read.
func (f Filter) mayMatch(s queue.Summary) bool {
	name := cmp.Or(f.Function, f.Workflow)
	return strings.HasPrefix(s.ID, f.ID) && (name == "" || name == parseLabel(s.Namespace, s.Label).target.Name)
}

func (f Filter) matches(i *v1.Invocation) bool {
	is := func(want, have string) bool { return want == "" || want == have }
	search := strings.ToLower(f.Search)
	return is(f.Function, i.Function) && is(f.Workflow, i.Workflow) && is(f.Trigger, i.Trigger) && is(f.Subject, i.Subject) &&
		is(f.Source, i.Source) && is(string(f.Phase), string(i.Phase)) && strings.HasPrefix(i.ID, f.ID) &&
		(strings.HasPrefix(i.ID, search) || strings.Contains(strings.ToLower(i.Message), search))
}

// tables returns those that can hold a match, in the order in which records move.
func (f Filter) tables() []queue.Table {
	switch f.Phase {
	case v1.Pending, v1.Running:
		return []queue.Table{queue.Open}
	case v1.Failed:
		return []queue.Table{queue.Dead}
	case v1.Succeeded:
		return []queue.Table{queue.Done}
	case v1.Cancelled:
		return []queue.Table{queue.Open, queue.Done}
	}
	return []queue.Table{queue.Open, queue.Dead, queue.Done}
}

// Query asks for a page of invocations.
type Query struct {
	Filter
	NewestFirst bool
	Limit       int
	// Continue is the token that came with the page before.
	Continue string
}

var errBadToken = fault.Permanent(v1.ReasonBadRequest, "continue is not a token that came with a page: leave it out to start over")

// parseToken reads two numbers with a dot between them. The empty token gives zeros.
func parseToken(token string) (first, second uint64, _ error) {
	if token == "" {
		return 0, 0, nil
	}
	a, b, _ := strings.Cut(token, ".")
	first, errFirst := strconv.ParseUint(a, 10, 63)
	second, errSecond := strconv.ParseUint(b, 10, 63)
	if errFirst != nil || errSecond != nil {
		return 0, 0, errBadToken
	}
	return first, second, nil
}

func formatToken(first, second uint64) string {
	return strconv.FormatUint(first, 10) + "." + strconv.FormatUint(second, 10)
}

// List returns a page of a namespace's invocations, without their events and results: first those that have not ended, then
// the dead letters, then the rest. A page may be short though more follow. next is empty at the end.
func (b *Bus) List(ctx context.Context, namespace string, q Query) (items []v1.Invocation, next string, _ error) {
	items, tables := []v1.Invocation{}, q.tables()
	table, cursor, err := parseToken(q.Continue)
	if err != nil || !b.mayHoldRecords() {
		return items, "", err
	}
	for read, skipped := 0, 0; table < uint64(len(tables)); table, cursor = table+1, 0 {
		records := b.oldestFirst(ctx, tables[table], namespace, cursor)
		if q.NewestFirst {
			records = b.newestFirst(ctx, tables[table], namespace, cursor, q.mayMatch)
		}
		for r, err := range records {
			if err != nil {
				return nil, "", err
			}
			if len(items) == q.Limit || read+skipped/skipsPerRead == MaxPage {
				return items, formatToken(table, cursor), nil
			}
			cursor = r.version
			if r.ID == "" {
				skipped++
				continue
			}
			read++
			if shown := r.shown(); q.matches(&shown) && !b.hasExpired(r) && !r.isDiscarded() {
				// One that has moved on since it was read is listed as it is now.
				items = append(slices.DeleteFunc(items, func(i v1.Invocation) bool { return i.ID == r.ID }), shown)
			}
		}
	}
	return items, "", nil
}

// oldestFirst yields the records that were written after a version. An error comes last.
func (b *Bus) oldestFirst(ctx context.Context, table queue.Table, namespace string, after uint64) iter.Seq2[*record, error] {
	return func(yield func(*record, error) bool) {
		for {
			r, err := decode(b.config.Queue.Next(ctx, table, namespace, after))
			if errors.Is(err, queue.ErrNotFound) || !yield(r, err) || err != nil {
				return
			}
			after = r.version
		}
	}
}

// oldestWanted is oldestFirst, but reads only summaries until it has found most that are wanted.
// A record that is not wanted has only its version.
func (b *Bus) oldestWanted(
	ctx context.Context, table queue.Table, namespace string, after uint64, wanted func(queue.Summary) bool, most int,
) iter.Seq2[*record, error] {
	return func(yield func(*record, error) bool) {
		var found []queue.Summary
		err := b.config.Queue.Scan(ctx, table, namespace, after, func(s queue.Summary) bool {
			found, after = append(found, s), s.Version
			if wanted(s) {
				most--
			}
			return most > 0 && len(found) <= MaxPage*skipsPerRead
		})
		if err != nil {
			yield(nil, err)
		} else if b.yieldWanted(ctx, table, found, wanted, yield) {
			// A scan may be served by a replica that lacks the last writes.
			b.oldestFirst(ctx, table, namespace, after)(yield)
		}
	}
}

// yieldWanted yields the records that have not changed since a scan, and reports whether to go on.
func (b *Bus) yieldWanted(
	ctx context.Context, table queue.Table, found []queue.Summary, wanted func(queue.Summary) bool, yield func(*record, error) bool,
) bool {
	for _, s := range found {
		r, err := &record{version: s.Version}, error(nil)
		if wanted(s) {
			r, err = b.get(ctx, table, s.Key)
		}
		if err != nil {
			yield(nil, err)
			return false
		}
		if r != nil && r.version == s.Version && !yield(r, nil) {
			return false
		}
	}
	return true
}

// newestFirst yields the records that were written before a version, or all for 0.
// The queue reads only forwards, so it is scanned in ever wider windows. A record that is not wanted has only its version.
func (b *Bus) newestFirst(
	ctx context.Context, table queue.Table, namespace string, before uint64, wanted func(queue.Summary) bool,
) iter.Seq2[*record, error] {
	return func(yield func(*record, error) bool) {
		state, err := b.config.Queue.State(ctx, table)
		if before == 0 {
			before = math.MaxUint64
		}
		last := min(before-1, state.Last)
		for width := uint64(MaxPage); err == nil && last >= max(state.First, 1); width *= 4 {
			after := last - min(last, width)
			var found []queue.Summary
			err = b.config.Queue.Scan(ctx, table, namespace, after, func(s queue.Summary) bool {
				if s.Version <= last {
					found = append(found, s)
				}
				return s.Version < last
			})
			slices.Reverse(found)
			if err == nil && !b.yieldWanted(ctx, table, found, wanted, yield) {
				return
			}
			last = after
		}
		if err != nil {
			yield(nil, err)
		}
	}
}
