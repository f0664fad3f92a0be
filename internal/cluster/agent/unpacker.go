package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"sless/internal/cluster/podapi"
	"sless/internal/lib/tarball"
	"sless/internal/lib/timers"
)

const (
	// unpackerAddress is an abstract socket, which only the containers of one pod share.
	unpackerAddress = "@sless-unpacker"
	// usedMark is in the folder of an unpacker that has been sent its layers.
	usedMark = ".used"
)

// runUnpacker is the main function of a spare's second container. It stays until the pod ends, or the kubelet would start it again.
func runUnpacker(ctx context.Context) error {
	if err := unpackOnce(ctx, unpackerAddress, "/", podapi.UnpackedDir); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, err)
	}
	<-ctx.Done()
	return nil
}

// unpackOnce writes the layers of one request to dir. It takes no other, even after a restart, so code can never change its own files.
// base is the root of the image, whose own files in the code's folders are hidden by the pod's mounts.
func unpackOnce(ctx context.Context, address, base, dir string) error {
	mark := filepath.Join(dir, usedMark)
	if _, err := os.Lstat(mark); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", address)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	conn, err := listener.Accept()
	_ = listener.Close()
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	return podapi.Answer(conn, func(layers [][]byte) error {
		if err := os.WriteFile(mark, nil, 0o400); err != nil {
			return err
		}
		return unpackLayers(layers, base, dir)
	})
}

func unpackLayers(layers [][]byte, base, dir string) error {
	for _, folder := range podapi.CodeDirs() {
		if entries, _ := os.ReadDir(filepath.Join(base, folder)); len(entries) > 0 { // most images lack the folder
			if err := os.CopyFS(filepath.Join(dir, folder), os.DirFS(filepath.Join(base, folder))); err != nil {
				return err
			}
		}
	}
	for _, layer := range layers {
		if err := tarball.Unpack(bytes.NewReader(layer), dir); err != nil {
			return fmt.Errorf("unpack the code: %w", err)
		}
	}
	if tarball.Size(dir) > podapi.MaxUnpackedMB<<20 { // the kubelet would evict the pod, after the code had begun
		return fmt.Errorf("the code is over %d MiB", podapi.MaxUnpackedMB)
	}
	// Files have this time in an image, and servers of static files make their ETags from it.
	return filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		return os.Chtimes(file, time.Time{}, time.Unix(0, 0))
	})
}

// dialUnpacker waits for the other container to listen.
func dialUnpacker(ctx context.Context, address string) (net.Conn, error) {
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", address)
		if err == nil || !timers.Sleep(ctx, 20*time.Millisecond) {
			return conn, err
		}
	}
}
