package natsqueue_test

import (
	"errors"
	"runtime"
	"syscall"
	"testing"

	"sless/internal/backend/queue"
	"sless/internal/backend/queue/natsqueue"
	"sless/internal/machine/natsserver"
)

// This test takes all descriptors from the process, so it must not be parallel.
func TestARecordThatCannotBeReadIsNotReportedAsMissing(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	stored, missing := queue.Key{Namespace: "a", ID: "stored"}, queue.Key{Namespace: "a", ID: "missing"}
	first := &natsserver.Server{Dir: dir}
	t.Cleanup(first.Close)
	q := open(t, natsqueue.Config{Connect: first.Connect, Replicas: 1})
	version, err := q.Swap(ctx, queue.Open, queue.Record{Key: stored})
	check(t, err)
	q.Close()
	first.Close()

	restarted := &natsserver.Server{Dir: dir}
	t.Cleanup(restarted.Close)
	q = open(t, natsqueue.Config{Connect: restarted.Connect, Replicas: 1})
	if _, err := q.Get(ctx, queue.Open, missing); !errors.Is(err, queue.ErrNotFound) {
		t.Fatalf("a missing record gives %v", err)
	}
	runtime.GC() // NATS holds its cache through weak pointers
	var limit syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	_, getErr := q.Get(ctx, queue.Open, stored)
	_, nextErr := q.Next(ctx, queue.Open, "a", 0)
	removeErr := q.Remove(ctx, queue.Open, stored, version)
	check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	for name, err := range map[string]error{"Get": getErr, "Next": nextErr, "Remove": removeErr} {
		if !errors.Is(err, queue.ErrUnavailable) {
			t.Errorf("without descriptors, %s gives %v", name, err)
		}
	}
	_, err = q.Get(ctx, queue.Open, stored)
	check(t, err)
}
