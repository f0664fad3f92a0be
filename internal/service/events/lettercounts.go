package events

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	v1 "sless/api/v1"
	"sless/internal/backend/queue"
)

// letterCounts counts the dead letters that wait, when it is asked. It reads only
// the new ones, unless some have gone. It implements prometheus.Collector.
type letterCounts struct {
	bus                   *Bus
	byNamespace, byTarget *prometheus.Desc

	mu sync.Mutex
	// shown is the last count that was complete. It is replaced and never changed.
	shown map[v1.Key]int64
	// partial holds the total records up to the version cursor. A count that is cut short goes on from there.
	partial map[v1.Key]int64
	total   int64
	cursor  uint64
	// namespaces has each that has had a dead letter, so that its gauge returns to 0.
	namespaces map[string]int64
}

func newLetterCounts(b *Bus) *letterCounts {
	return &letterCounts{
		bus: b, partial: map[v1.Key]int64{}, namespaces: map[string]int64{},
		byNamespace: prometheus.NewDesc("sless_dead_letters", "Dead letters that wait. Every replica reports the same.",
			[]string{"namespace"}, nil),
		byTarget: prometheus.NewDesc("sless_target_dead_letters", "Dead letters of a function or a workflow that has any.",
			[]string{"namespace", "kind", "name"}, nil),
	}
}

// update needs c.mu.
func (c *letterCounts) update(ctx context.Context) error {
	if !c.bus.mayHoldRecords() {
		return nil
	}
	q := c.bus.config.Queue
	state, err := q.State(ctx, queue.Dead)
	if err != nil {
		return err
	}
	err = c.countUpTo(ctx, state.Last)
	if err == nil && (c.total != state.Records || c.cursor != state.Last) {
		c.partial, c.total, c.cursor = map[v1.Key]int64{}, 0, 0
		err = c.countUpTo(ctx, state.Last)
	}
	if err == nil {
		c.shown = maps.Clone(c.partial)
	}
	return err
}

func (c *letterCounts) countUpTo(ctx context.Context, last uint64) error {
	if c.cursor >= last {
		return nil
	}
	err := c.bus.config.Queue.Scan(ctx, queue.Dead, queue.AllNamespaces, c.cursor, func(s queue.Summary) bool {
		if s.Version <= last {
			c.partial[parseLabel(s.Namespace, s.Label).target]++
			c.total, c.cursor = c.total+1, s.Version
		}
		return s.Version < last
	})
	if err == nil {
		c.cursor = last
	}
	return err
}

// Describe implements prometheus.Collector.
func (c *letterCounts) Describe(to chan<- *prometheus.Desc) {
	to <- c.byNamespace
	to <- c.byTarget
}

// Collect implements prometheus.Collector. While the queue is down, it reports the last counts.
func (c *letterCounts) Collect(to chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.update(ctx); err != nil {
		slog.Warn("dead letters cannot be counted for the metrics", "error", err)
	}
	for namespace := range c.namespaces {
		c.namespaces[namespace] = 0
	}
	for target, n := range c.shown {
		c.namespaces[target.Namespace] += n
		to <- prometheus.MustNewConstMetric(c.byTarget, prometheus.GaugeValue, float64(n), target.Namespace, string(target.Kind), target.Name)
	}
	for namespace, n := range c.namespaces {
		to <- prometheus.MustNewConstMetric(c.byNamespace, prometheus.GaugeValue, float64(n), namespace)
	}
}

// CountDeadLetters returns how many dead letters each function and workflow of a namespace has, the most first.
func (b *Bus) CountDeadLetters(ctx context.Context, namespace string) ([]v1.DeadLetterCount, error) {
	b.letters.mu.Lock()
	defer b.letters.mu.Unlock()
	if err := b.letters.update(ctx); err != nil {
		return nil, err
	}
	counts := []v1.DeadLetterCount{}
	for target, n := range b.letters.shown {
		switch {
		case target.Namespace != namespace:
		case target.Kind == v1.KindWorkflow:
			counts = append(counts, v1.DeadLetterCount{Workflow: target.Name, Count: n})
		default:
			counts = append(counts, v1.DeadLetterCount{Function: target.Name, Count: n})
		}
	}
	slices.SortFunc(counts, func(a, b v1.DeadLetterCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Function, b.Function), cmp.Compare(a.Workflow, b.Workflow))
	})
	return counts, nil
}
