package httproute

import "strings"

// Web frameworks differ in what they take for the same path. The functions here read a path as the most lenient would.

// Loosen returns a path as an app may read it: with escaped slashes and backslashes as separators, and without empty
// segments and ;parameters. climbs is true if it has a segment . or .. then.
func Loosen(path []string) (loose []string, climbs bool) {
	loose = make([]string, 0, len(path))
	for _, segment := range path {
		for part := range strings.FieldsFuncSeq(segment, func(r rune) bool { return r == '/' || r == '\\' }) {
			part, _, _ = strings.Cut(part, ";")
			climbs = climbs || part == "." || part == ".."
			if part != "" {
				loose = append(loose, part)
			}
		}
	}
	return loose, climbs
}

// MatchesLoosely is Matches for a result of Loosen. It ignores case and a final slash.
func (p Pattern) MatchesLoosely(loose []string) bool {
	if last := len(p) - 1; p[last] == (segment{kind: literal}) {
		p = p[:last]
	}
	return p.matches(loose, strings.EqualFold)
}
