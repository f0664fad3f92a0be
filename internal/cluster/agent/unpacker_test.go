package agent

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sless/internal/cluster/podapi"
	"sless/internal/lib/tarball"
)

func layerWith(t *testing.T, name, text string) []byte {
	var packed bytes.Buffer
	w := tarball.NewWriter(&packed)
	if err := errors.Join(w.File(name, false, int64(len(text)), strings.NewReader(text)), w.Close()); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

// unpack starts an unpacker and sends it layers.
func unpack(t *testing.T, base, dir string, layers ...[]byte) error {
	address, ended := filepath.Join(t.TempDir(), "s"), make(chan error, 1)
	go func() { ended <- unpackOnce(t.Context(), address, base, dir) }()
	conn, err := dialUnpacker(t.Context(), address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	defer func() { <-ended }()
	return podapi.Request(conn, layers)
}

func TestCodeIsUnpackedOnce(t *testing.T) {
	base, dir := t.TempDir(), t.TempDir()
	if err := tarball.Unpack(bytes.NewReader(layerWith(t, "/var/deps/base.py", "base")), base); err != nil {
		t.Fatal(err)
	}
	layers := [][]byte{layerWith(t, "/var/deps/lib.py", "lib"), layerWith(t, "/var/task/h.py", "lower"), layerWith(t, "/var/task/h.py", "top")}
	if err := unpack(t, base, dir, layers...); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"/var/deps/base.py": "base", "/var/deps/lib.py": "lib", "/var/task/h.py": "top"} {
		text, err := os.ReadFile(dir + name)
		if info, _ := os.Stat(dir + name); err != nil || string(text) != want || info.ModTime().Unix() != 0 {
			t.Errorf("%s holds %q, want %q with the time of an image's files (error: %v)", name, text, want, err)
		}
	}
	// It would fail to listen at this address.
	if err := unpackOnce(t.Context(), filepath.Join(dir, "missing", "s"), base, dir); err != nil {
		t.Errorf("after a restart it waits for more code: %v", err)
	}
}

func TestABadLayerIsReported(t *testing.T) {
	if err := unpack(t, t.TempDir(), t.TempDir(), []byte("no tarball at all")); err == nil || !strings.Contains(err.Error(), "unpack the code") {
		t.Errorf("got %v", err)
	}
}
