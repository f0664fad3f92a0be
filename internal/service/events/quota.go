package events

import (
	"context"
	"time"

	v1 "sless/api/v1"
	"sless/internal/backend/queue"
	"sless/internal/service/quota"
	"sless/internal/spec/fault"
)

// wholeNamespace is the target of the lane that only counts all of a namespace's entries.
func wholeNamespace(namespace string) v1.Key { return v1.Key{Kind: "Namespace", Namespace: namespace} }

// count adds or subtracts an entry of a namespace, and announces when the namespace is at its quota. It needs d.mu.
func (d *dispatcher) count(e *entry, sign int) {
	key := wholeNamespace(e.key.Namespace)
	if d.lanes[key] == nil {
		d.lanes[key] = &lane{target: key}
	}
	l := d.lanes[key]
	l.open.add(e.size, sign)
	if l.open.count == 0 {
		delete(d.lanes, key)
	}
	d.announceIfFull(l)
}

// isFull needs d.mu.
func (d *dispatcher) isFull(l *lane) bool {
	if l.target != wholeNamespace(l.target.Namespace) {
		return d.bus.backlogs.isFull(l.open)
	}
	limit, limited := d.bus.backlogs.quota(l.target.Namespace)
	return limited && l.open.count > 0 && int64(l.open.count) >= limit
}

// announceIfFull needs d.mu.
func (d *dispatcher) announceIfFull(l *lane) {
	if d.ctx.Err() == nil && !l.announcing && d.isFull(l) {
		l.announcing = true
		d.running.Go(func() { d.announce(l) })
	}
}

func (b *backlogs) quota(namespace string) (limit int64, limited bool) {
	if b.limit == nil {
		return 0, false
	}
	return b.limit(namespace, v1.QuotaInvocations)
}

// admitToNamespace needs b.mu.
func (b *backlogs) admitToNamespace(target v1.Key) error {
	limit, limited := b.quota(target.Namespace)
	if !limited || limit > 0 && !b.isAnnounced(wholeNamespace(target.Namespace)) {
		return nil
	}
	return errOverQuota(target, limit)
}

// admit refuses an invocation of a target whose backlog is full, or whose namespace is at its quota.
func (b *Bus) admit(ctx context.Context, target v1.Key) error {
	if err := b.backlogs.admit(target); err != nil || time.Now().After(*b.informed.Load()) {
		return err
	}
	limit, limited := b.backlogs.quota(target.Namespace)
	if !limited || !b.mayHoldRecords() {
		return nil
	}
	count := int64(0)
	_ = b.config.Queue.Scan(ctx, queue.Open, target.Namespace, 0, func(queue.Summary) bool { // the write that follows meets any error
		count++
		return count < limit
	})
	if count >= limit {
		return errOverQuota(target, limit)
	}
	return nil
}

// awaitNotices has quotas checked against the queue itself, until the notices of a dispatcher that has loaded must have arrived.
func (b *Bus) awaitNotices() { b.informed.Store(new(time.Now().Add(noticeLife))) }

func errOverQuota(target v1.Key, limit int64) error {
	return fault.Transient(v1.ReasonQuotaExceeded, "an invocation of %s would pass %s",
		target, quota.Explain(target.Namespace, v1.QuotaInvocations, limit, "try again when some have ended"))
}
