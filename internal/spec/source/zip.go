package source

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/unicode/norm"

	v1 "sless/api/v1"
	"sless/internal/lib/pipe"
)

// FromZip returns the tree of a user's zip, without what is ignored. r must stay open while the tree is used.
func FromZip(r io.ReaderAt, size int64) (*Tree, error) {
	if size > v1.MaxZipBytes {
		return nil, ErrZipTooLarge()
	}
	files, err := readZip(r, size)
	if err != nil {
		return nil, err
	}
	files, err = withoutIgnored(files)
	if err != nil {
		return nil, err
	}
	return newTree(files)
}

// FromPacked returns exactly the tree that WriteZip wrote.
func FromPacked(r io.ReaderAt, size int64) (*Tree, error) {
	files, err := readZip(r, size)
	if err != nil {
		return nil, err
	}
	return newTree(files)
}

// ErrZipTooLarge is the refusal of a zip that is over the limit for an upload.
func ErrZipTooLarge() error {
	return tooLarge("the zip is over the limit of 256 MiB: leave out what is not needed, or let the build install the dependencies")
}

// openZip returns the tree of a zip file. Call done when the tree is no longer used.
func openZip(path string) (tree *Tree, done func(), err error) {
	zipFile, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	done = func() { _ = zipFile.Close() }
	info, err := zipFile.Stat()
	if err == nil && info.IsDir() {
		err = invalid("this is a folder, not a zip")
	} else if err == nil {
		tree, err = FromZip(zipFile, info.Size())
	}
	if err != nil {
		done()
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return tree, done, nil
}

func readZip(r io.ReaderAt, size int64) ([]file, error) {
	head := make([]byte, 262)
	n, _ := r.ReadAt(head, 0) // a short file gives a short head
	head = head[:n]
	index := &indexReader{ReaderAt: r}
	reader, err := zip.NewReader(index, size)
	if index.entries > maxEntries {
		return nil, errTooManyFiles()
	}
	index.done = true
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) || !isOutermost(reader, head) { // cleanPath reports an insecure path
		return nil, notAZip(head)
	}
	var files []file
	for _, entry := range reader.File {
		if entry.Mode().IsDir() || strings.HasSuffix(entry.Name, `\`) {
			continue
		}
		if len(files) == v1.MaxFiles {
			return nil, errTooManyFiles()
		}
		f, err := zipEntry(entry)
		if err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	return files, nil
}

// maxEntries leaves room for entries of folders beside the files.
const maxEntries = 4 * v1.MaxFiles

// indexReader stops the reading of an index that lists millions of entries, all of which would be held in memory.
type indexReader struct {
	io.ReaderAt
	entries int
	done    bool
}

func (r *indexReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.ReaderAt.ReadAt(p, offset)
	if !r.done {
		r.entries += bytes.Count(p[:n], []byte("PK\x01\x02"))
		if r.entries > maxEntries {
			return 0, errTooManyFiles()
		}
	}
	return n, err
}

// isOutermost reports whether the index belongs to the file itself. The zip reader searches for an index
// from the end, so in a tar or a truncated zip it may find the index of an inner zip, such as a wheel.
func isOutermost(reader *zip.Reader, head []byte) bool {
	const headerBytes = 30
	if len(head) < headerBytes || !bytes.HasPrefix(head, []byte("PK\x03\x04")) {
		return bytes.HasPrefix(head, []byte("PK")) && !isTar(head)
	}
	first := headerBytes + int64(binary.LittleEndian.Uint16(head[26:])) + int64(binary.LittleEndian.Uint16(head[28:]))
	return slices.ContainsFunc(reader.File, func(entry *zip.File) bool {
		offset, err := entry.DataOffset()
		return err == nil && offset == first
	})
}

func isTar(head []byte) bool { return bytes.HasSuffix(head, []byte("ustar")) }

func zipEntry(entry *zip.File) (file, error) {
	name := entry.Name
	if !utf8.ValidString(name) { // the format's own default, which Explorer writes
		name, _ = charmap.CodePage437.NewDecoder().String(name)
	}
	name, err := cleanPath(name)
	switch {
	case err != nil:
		return file{}, err
	case entry.Flags&1 != 0:
		return file{}, invalid("%q is encrypted: make the zip without a password", name)
	case entry.Method != zip.Store && entry.Method != zip.Deflate:
		return file{}, invalid("%q is packed with compression method %d: make the zip with Deflate", name, entry.Method)
	}
	f := file{path: name, exec: entry.Mode()&0o100 != 0, size: int64(entry.UncompressedSize64), open: func() (io.ReadCloser, error) {
		r, err := entry.Open()
		if err != nil {
			return nil, damaged(name, err)
		}
		return entryReader{r, name}, nil
	}}
	if entry.Mode()&fs.ModeSymlink == 0 {
		return f, nil
	}
	target, err := f.read(maxPathBytes)
	if err == nil && (len(target) == 0 || bytes.ContainsRune(target, 0)) {
		err = invalid("the link %q has no valid target", name)
	}
	return file{path: name, link: norm.NFC.String(string(target))}, err
}

// entryReader turns the errors of a damaged entry into refusals.
type entryReader struct {
	io.ReadCloser
	name string
}

func (r entryReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(r.name, err)
	}
	return n, err
}

func damaged(name string, err error) error {
	return invalid("the zip is damaged at %q (%v): make it again", name, err)
}

// notAZip says what was sent instead.
func notAZip(head []byte) error {
	switch {
	case len(head) == 0:
		return invalid("the file is empty, not a zip")
	case isTar(head):
		return invalid("this is a tar archive, not a zip: pack the code as a zip")
	case bytes.HasPrefix(head, []byte("PK")):
		return invalid("the zip is cut off or damaged, since its index is missing: " +
			"make it again, and send its bytes unchanged (with curl, --data-binary)")
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return invalid("this is a gzip file, such as a tar.gz, not a zip: pack the code as a zip")
	case bytes.HasPrefix(head, []byte("7z\xbc\xaf")), bytes.HasPrefix(head, []byte("Rar!")):
		return invalid("this is a 7z or RAR archive, not a zip: pack the code as a zip")
	}
	return invalid("this is not a zip: pack the folder that holds the code as a zip, " +
		"and send its bytes unchanged (with curl, --data-binary)")
}

// deflaters are reused, since making one takes far longer than packing a small handler.
var deflaters = sync.Pool{New: func() any {
	deflater, _ := flate.NewWriter(nil, flate.BestSpeed) // the level is valid
	return deflater
}}

// WriteZip packs the tree.
func (t *Tree) WriteZip(w io.Writer) error {
	packer := zip.NewWriter(w)
	deflater := deflaters.Get().(*flate.Writer)
	defer deflaters.Put(deflater)
	packer.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
		deflater.Reset(w)
		return deflater, nil
	})
	for _, f := range t.files {
		header := &zip.FileHeader{Name: f.path, Method: zip.Deflate}
		header.SetMode(f.mode())
		entry, err := packer.CreateHeader(header)
		if err != nil {
			return err
		}
		if err := f.copyTo(entry); err != nil {
			return err
		}
	}
	return packer.Close()
}

// Zip returns the packed tree as a stream. Closing it stops the packing and waits for that.
func (t *Tree) Zip() io.ReadCloser { return pipe.From(t.WriteZip) }
