//go:build integration

package sqlqueue

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"sless/internal/backend/queue"
	"sless/internal/lib/fsutil"
	"sless/test/harness"
)

// mayMount is true in a process with mounts of its own. Any other runs the test again in such a one.
func mayMount(t *testing.T) bool {
	t.Helper()
	const variable = "SLESS_TEST_OWN_MOUNTS"
	if os.Getenv(variable) != "" {
		return true
	}
	again := exec.CommandContext(t.Context(), harness.Tool(t, "unshare"), "--map-root-user", "--mount", os.Args[0], "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), variable+"=1")
	if output, err := again.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	return false
}

// smallDisk returns a folder on a disk of its own, and a function that fills that disk but for some bytes.
func smallDisk(t *testing.T) (dir string, fillUp func(leave int64) (free func())) {
	t.Helper()
	const size = 16 << 20
	disk := t.TempDir()
	check(t, syscall.Mount("queue", disk, "tmpfs", 0, "size=16m"))
	t.Cleanup(func() { check(t, syscall.Unmount(disk, 0)) })
	return filepath.Join(disk, "queue"), func(leave int64) func() {
		filler := filepath.Join(disk, "filler")
		if err := os.WriteFile(filler, make([]byte, size+1), 0o600); !fsutil.IsDiskFull(err) {
			t.Fatalf("the disk is not full: %v", err)
		}
		info, err := os.Stat(filler)
		check(t, err)
		check(t, os.Truncate(filler, info.Size()-leave))
		return func() { check(t, os.Remove(filler)) }
	}
}

func wantDiskFull(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, queue.ErrUnavailable) || !fsutil.IsDiskFull(err) {
		t.Errorf("a full disk gave %v", err)
	}
}

func TestAFullDiskRefusesWritesUntilThereIsSpace(t *testing.T) {
	t.Parallel()
	if !mayMount(t) {
		return
	}
	dir, fillUp := smallDisk(t)
	q, large := open(t, Config{Dir: dir}), record(10, 64<<10)
	fill(t, q, queue.Open, 10, 100)
	want := contentOf(t, q)
	free := fillUp(0)
	wantDiskFull(t, q.Set(t.Context(), queue.Open, large))
	want.wantIn(t, q)
	free()
	check(t, q.Set(t.Context(), queue.Open, large))
	want = contentOf(t, q)
	q.Close()

	free = fillUp(0)
	q = open(t, Config{Dir: dir})
	wantDiskFull(t, q.Set(t.Context(), queue.Done, large))
	free()
	harness.Eventually(t, func() error { return q.Remove(t.Context(), queue.Done, large.Key, 1) })
	want.wantIn(t, q)
	check(t, q.Set(t.Context(), queue.Done, large))
}

func TestStreamsStayUntilThereIsSpaceForTheirCopy(t *testing.T) {
	t.Parallel()
	if !mayMount(t) {
		return
	}
	streams, want := writeStreams(t, 3, 40)
	dir, fillUp := smallDisk(t)
	check(t, os.CopyFS(dir, os.DirFS(streams)))
	free := fillUp(3 << 19) // enough for NATS to start
	q := open(t, Config{Dir: dir})
	wantDiskFull(t, q.Set(t.Context(), queue.Open, record(100, 1)))
	free()
	harness.Eventually(t, func() error {
		_, err := q.State(t.Context(), queue.Open)
		return err
	})
	want.wantIn(t, q)
	wantNoStreams(t, dir)
}
