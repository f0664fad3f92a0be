// Package imports holds the module to its rules of who may import whom.
package imports

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const root = "../.."

// graph maps each package that the module builds to what it imports, without tests.
type graph map[string][]string

func load(t *testing.T) (g graph, ours []string) {
	t.Helper()
	cmd := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./api/...", "./client/...", "./cmd/...", "./internal/...")
	cmd.Dir, cmd.Stderr = root, os.Stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	g = graph{}
	for line := range strings.Lines(string(out)) {
		names := strings.Fields(line)
		g[names[0]] = names[1:]
		// Contract suites, such as storetest, and the harness are test code.
		if folder, ok := strings.CutPrefix(names[0], "sless/"); ok && !strings.HasSuffix(folder, "test") && !below(folder, "test") {
			ours = append(ours, names[0])
			// go test takes a cached result unless the test itself has looked at what changed.
			if _, err := os.ReadDir(filepath.Join(root, folder)); err != nil {
				t.Fatal(err)
			}
		}
	}
	return g, ours
}

// below reports whether a package is one of the given ones, or lies below one.
func below(name string, parents ...string) bool {
	return slices.ContainsFunc(parents, func(parent string) bool { return strings.HasPrefix(name+"/", parent+"/") })
}

// chain returns a line of imports from a package to one that is below target, or nil.
func (g graph) chain(from, target string, seen map[string]bool) []string {
	if below(from, target) {
		return []string{from}
	}
	if seen[from] {
		return nil
	}
	seen[from] = true
	for _, next := range g[from] {
		if rest := g.chain(next, target, seen); rest != nil {
			return append([]string{from}, rest...)
		}
	}
	return nil
}

// layers lists the folders from the bottom up. A package may import its own folder
// and those of lower layers, but not another folder of its own layer.
var layers = [][]string{
	{"api", "internal/lib"},
	{"client", "deploy", "internal/spec"},
	{"internal/backend"},
	{"internal/exec", "internal/observe"},
	{"internal/service"},
	{"internal/control", "internal/front", "internal/machine", "internal/cluster"},
	{"internal/app"},
	{"internal/cli", "internal/provider"},
	{"cmd"},
}

// layerOf returns a package's top folder and that folder's layer, or -1.
func layerOf(name string) (folder string, layer int) {
	for layer, folders := range layers {
		for _, folder := range folders {
			if below(name, "sless/"+folder) {
				return folder, layer
			}
		}
	}
	return "", -1
}

// upward holds the imports that still break the rule.
var upward = map[string]bool{}

func TestImportsOnlyGoDown(t *testing.T) {
	t.Parallel()
	g, ours := load(t)
	for _, name := range ours {
		folder, layer := layerOf(name)
		if layer < 0 {
			t.Errorf("%s is in no layer: move it, or add its folder to layers", name)
			continue
		}
		for _, imported := range g[name] {
			theirs, theirLayer := layerOf(imported)
			if theirLayer >= layer && theirs != folder && !upward[name+" → "+imported] {
				t.Errorf("%s imports %s, which is not in a lower layer", name, imported)
			}
		}
	}
}

func TestOnlyAppChoosesAPlatform(t *testing.T) {
	t.Parallel()
	g, ours := load(t)
	for _, platform := range []string{"sless/internal/machine", "sless/internal/cluster"} {
		if g.chain("sless/internal/app", platform, map[string]bool{}) == nil {
			t.Fatalf("app does not import %s", platform)
		}
		for _, name := range ours {
			for _, imported := range g[name] {
				if below(imported, platform) && !below(name, platform, "sless/internal/app") {
					t.Errorf("%s imports %s", name, imported)
				}
			}
		}
	}
}

func TestWhatMustNotBeLinked(t *testing.T) {
	t.Parallel()
	g, ours := load(t)
	platformCode := []string{"sless/internal/exec/sandbox", "modernc.org/sqlite", "sigs.k8s.io/controller-runtime"}
	for folder, forbidden := range map[string][]string{
		"sless/internal/lib":      {"sless/api"},
		"sless/client":            {"sless/internal"},
		"sless/internal/provider": {"sless/internal/backend", "sless/internal/exec", "k8s.io/client-go"},
		"sless/internal/service":  platformCode,
		"sless/internal/control":  platformCode,
		"sless/internal/front":    platformCode,
		// A sandbox's first process would wait for every library to initialise itself: see early.go there.
		"sless/internal/exec/sandbox": {"net/http"},
		"sless/cmd": {
			// These would add a third to the time that sless takes to compile. From 0.25 on, controller-runtime imports them.
			"k8s.io/client-go/informers", "k8s.io/client-go/kubernetes/typed", "k8s.io/client-go/listers", "k8s.io/client-go/applyconfigurations",
			// These would add seconds, for a function or a constant that a smaller package has too.
			"go/types", "k8s.io/client-go/tools/portforward",
		},
	} {
		packages := slices.DeleteFunc(slices.Clone(ours), func(name string) bool { return !below(name, folder) })
		if len(packages) == 0 {
			t.Errorf("there is no package below %s", folder)
		}
		for _, name := range packages {
			for _, target := range forbidden {
				if chain := g.chain(name, target, map[string]bool{}); chain != nil {
					t.Error(strings.Join(chain, " → "))
				}
			}
		}
	}
}
