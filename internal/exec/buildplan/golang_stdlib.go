package buildplan

import (
	"path"
	"slices"
	"strings"

	"sless/internal/spec/source"
)

// goSettings is all that decides how the standard library is compiled, so its step and a handler's must share it.
// It makes no debugging information, which the linker would leave out anyway.
//
// It adds a hook to os.File.Write. The hook tells the shim of each print while the printing goroutine still
// runs, which is the only way to give the lines of concurrent calls their own request ids. If a toolchain
// declares that method differently, the build still works, but without the ids.
const goSettings = `export CGO_ENABLED=0 GOTOOLCHAIN=local
file="$("$PROGRAM" env GOROOT)/src/os/file.go"
sed 's/^func (f \*File) Write(b \[\]byte) (n int, err error) {$/& if SlessWrite != nil \&\& f != nil \&\& SlessWrite(f, b) { return len(b), nil }/' \
	"$file" >"$TMPDIR/file.go"
echo 'var SlessWrite func(*File, []byte) bool' >>"$TMPDIR/file.go"
printf '{"Replace": {"%s": "%s"}}' "$file" "$TMPDIR/file.go" >"$TMPDIR/overlay.json"
compile() { "$PROGRAM" build -trimpath -gcflags=all=-dwarf=false -overlay "$TMPDIR/overlay.json" "$@"; }
`

// goStdlibScript leaves a build cache, and a name for it. The go command drops the entries that
// it has not marked as used for some days. It cannot mark these, so they are dated in the future.
const goStdlibScript = `set -e
export GOCACHE="$OUT/cache" GOPATH="$TMPDIR/go" GOPROXY=off
` + goSettings + `compile $PACKAGES
rm -f "$GOCACHE/trim.txt" "$GOCACHE/README"
find "$GOCACHE" -type f -exec touch -t 210001010000 {} +
(cd "$GOCACHE" && find . | cksum) >"$OUT/id"
`

// goCacheSetup gives a build the cache of its namespace or its owner, which starts as links to the entries of $STDLIB.
// Those are read-only, so nothing that a build writes reaches another namespace. Caches that are a week out of use are removed.
const goCacheSetup = `export GOPATH="$CACHE/go"
id=$( (echo "$STDLIB"; cat "$STDLIB/id" 2>/dev/null) | cksum)
export GOCACHE="$CACHE/go-build/${id%% *}"
mkdir -p "$CACHE/go-build"
if [ ! -d "$GOCACHE" ] && [ -d "$STDLIB/cache" ]; then
	seed=$(mktemp -d "$CACHE/go-build/seed.XXXXXX")
	cp -Rs "$STDLIB/cache" "$seed/${id%% *}" 2>/dev/null || cp -R "$STDLIB/cache" "$seed/${id%% *}"
	mv "$seed/${id%% *}" "$CACHE/go-build/" 2>/dev/null || true
	rm -rf "$seed"
fi
touch -c "$GOCACHE"
find "$CACHE/go-build" -mindepth 1 -maxdepth 1 -mtime +7 -exec rm -rf {} + 2>/dev/null || true
`

// goCore is the part of the standard library that the shim and simple handlers need.
var goCore = strings.Fields(`bufio bytes cmp context crypto/rand crypto/sha256 encoding/base64 encoding/binary encoding/csv
	encoding/hex encoding/json errors fmt io io/fs iter log log/slog maps math math/rand os os/exec os/signal path path/filepath
	reflect regexp runtime runtime/debug runtime/pprof slices sort strconv strings sync sync/atomic syscall time unicode
	unicode/utf8 unsafe`)

// goServer is what servers and their libraries add to that. A namespace compiles the rest itself, such as go/types or image/png.
var goServer = strings.Fields(`archive/tar archive/zip compress/gzip compress/zlib container/heap container/list crypto/md5 crypto/tls
	database/sql embed encoding/base32 encoding/gob encoding/xml flag hash/fnv html/template mime/multipart net/http net/http/httputil
	net/mail net/rpc os/user text/template`)

// goStdlib returns the step that compiles the standard library for some code, and the name of the cache that goes with it.
// The step has nothing of that code: there are only two, for the core and for servers.
func goStdlib(tree *source.Tree, modulePath string) (step *Step, cache string, err error) {
	packages, cache := strings.Join(goCore, " "), "go"
	if !importsOnlyCore(tree, modulePath) {
		packages, cache = strings.Join(slices.Concat(goCore, goServer), " "), "go-web"
	}
	empty, err := source.FromInline(map[string]string{"go.mod": "module stdlib\n"})
	return &Step{
		Name: "compile Go's standard library, once for the installation", Source: empty, Script: goStdlibScript,
		Env: []string{"PACKAGES=" + packages}, Target: ".",
	}, cache, err
}

func importsOnlyCore(tree *source.Tree, modulePath string) bool {
	folders := map[string]bool{}
	for _, name := range ownFiles(tree) {
		if path.Ext(name) == ".go" {
			folders[path.Dir(name)] = true
		}
	}
	if len(folders) > 20 { // code of that size needs more
		return false
	}
	for folder := range folders {
		for _, quoted := range goImports(parseGoPackage(tree, folder)) {
			if name := strings.Trim(quoted, "\"`"); !slices.Contains(goCore, name) && !strings.HasPrefix(name+"/", modulePath+"/") {
				return false
			}
		}
	}
	return true
}
