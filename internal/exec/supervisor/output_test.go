package supervisor

import (
	"cmp"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

// lines is a log that keeps each id's lines.
type lines map[string][]string

func (l lines) Line(id string, text []byte) { l[id] = append(l[id], string(text)) }
func (lines) Close()                        {}

func marked(id, text string) string { return markOpen + id + "\x03" + text + markOpen + "\x03" }

// sorted returns the log of a process that prints the pieces, each in one read, during the call sole.
func sorted(sole string, pieces ...string) lines {
	log := lines{}
	o := &output{log: log, owner: func(label string) string { return cmp.Or(label, sole) }, partial: map[string][]byte{}}
	for _, piece := range pieces {
		o.parse([]byte(piece))
	}
	o.end()
	return log
}

func TestOutputIsSortedIntoLines(t *testing.T) {
	long := markOpen + strings.Repeat("a", maxLabel+1) + "\x03"
	for name, row := range map[string]struct {
		sole, printed string
		want          lines
	}{
		"line ends":            {"", "a\r\n\nb", lines{"": {"a", "", "b"}}},
		"not UTF-8":            {"", "\xff\x00\n", lines{"": {"\xff\x00"}}},
		"unmarked, one call":   {"x", "child\n" + marked("y", "late\n"), lines{"x": {"child"}, "y": {"late"}}},
		"overlapping halves":   {"", marked("x", "a") + marked("y", "b\n") + marked("x", "c\n"), lines{"x": {"ac"}, "y": {"b"}}},
		"what is not a mark":   {"", "\x1ea\x1e\x02 b\x03" + long, lines{"": {"\x1ea\x1e\x02 b\x03" + long}}},
		"the start of a mark":  {"", "a" + markOpen + "b", lines{"": {"a" + markOpen + "b"}}},
		"a mark after a stray": {"", "\x1e" + marked("x", "a"), lines{"": {"\x1e"}, "x": {"a"}}},
	} {
		if got := sorted(row.sole, row.printed); !reflect.DeepEqual(got, row.want) {
			t.Errorf("%s: got %q, want %q", name, got, row.want)
		}
	}
}

func TestEachCallKeepsItsOutputHoweverThePipeCutsIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		stream, texts := "", map[string]string{}
		for range random.IntN(12) {
			id, text := []string{"", "x", "call-2"}[random.IntN(3)], []string{"a", "ü", "\n", "b\nc", "\xff", "\x1e", "\x03"}[random.IntN(7)]
			stream += marked(id, text)
			texts[id] += text
		}
		want := lines{}
		for id, text := range texts {
			want[id] = strings.Split(strings.TrimSuffix(text, "\n"), "\n")
		}
		var pieces []string
		for rest := stream; rest != ""; {
			n := 1 + random.IntN(min(len(rest), 9))
			pieces, rest = append(pieces, rest[:n]), rest[n:]
		}
		if got := sorted("", pieces...); !reflect.DeepEqual(got, want) {
			t.Fatalf("%q gave %q, want %q", pieces, got, want)
		}
	}
}

func TestALineWithoutEndIsStoredInPieces(t *testing.T) {
	piece := strings.Repeat("a", maxPartial/2)
	if got := sorted("", piece, piece, "b")[""]; len(got) != 2 || len(got[0]) != maxPartial || got[1] != "b" {
		t.Fatalf("got %d lines", len(got))
	}
}

func TestTheExcerptIsTheLastOutputOrTheFirstOfAStack(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	o := newOutput(reader, lines{}, func(string) string { return "" })
	defer reader.Close()
	excerptAfter := func(text string) string {
		if _, err := writer.WriteString(text); err != nil {
			t.Fatal(err)
		}
		o.drain()
		return o.excerpt()
	}
	text := "first" + strings.Repeat("ü", excerptBytes) + "last!"
	if got := excerptAfter(text); !strings.HasSuffix(got, "last!") || strings.Contains(got, "first") || !utf8.ValidString(got) {
		t.Errorf("got %q", got)
	}
	o.keepHead()
	if got := excerptAfter(text); !strings.HasPrefix(got, "first") || strings.Contains(got, "last!") || !utf8.ValidString(got) {
		t.Errorf("got %q", got)
	}
}
