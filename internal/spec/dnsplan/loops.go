package dnsplan

import (
	"slices"
	"strings"

	"github.com/miekg/dns"

	v1 "sless/api/v1"
)

// breakLoops refuses one record of each CNAME loop in any view, and returns the remaining records. CoreDNS would follow a loop
// that crosses zones until it crashes.
func (p *Plan) breakLoops(records []*Record) (left []*Record, found bool) {
	position := map[*Set]int{}
	for i, r := range records {
		if r.parsed.Type == dns.TypeCNAME {
			position[r.parsed] = i
		}
	}
	views := []View{p.Zones}
	for _, server := range p.Servers {
		views = append(views, server.Zones)
	}
	for _, view := range views {
		// Each alias is visited once. walkOf has the record whose walk reached it.
		walkOf := map[*Set]*Record{}
		for _, r := range records {
			var path []*Set
			at := r.parsed
			for ; at != nil && at.Type == dns.TypeCNAME && walkOf[at] == nil; at = view.nextAlias(at) {
				walkOf[at], path = r, append(path, at)
			}
			if walkOf[at] == r {
				p.refuseOneOf(path[slices.Index(path, at):], position, records)
				found = true
			}
		}
		if found { // the other views may have the same loop
			break
		}
	}
	return slices.DeleteFunc(records, func(r *Record) bool { _, refused := p.Refused[r.ObjectKey()]; return refused }), found
}

// nextAlias returns the CNAME that answers for the target of another, or nil.
func (v View) nextAlias(alias *Set) *Set {
	z := v.Zone(alias.Target())
	if z == nil {
		return nil
	}
	sets, _ := z.Find(alias.Target())
	return OfType(sets, dns.TypeCNAME)
}

// refuseOneOf refuses the record of a loop that has the lowest priority. A wildcard is in a loop only because a name is
// missing. That name may be about to be created, so the wildcard is chosen first and is Pending, not Failed.
func (p *Plan) refuseOneOf(loop []*Set, position map[*Set]int, records []*Record) {
	byPriority := func(a, b *Set) int { return position[a] - position[b] }
	wildcards := slices.DeleteFunc(slices.Clone(loop), func(s *Set) bool { return !strings.HasPrefix(s.Owner, "*.") })
	if len(wildcards) > 0 {
		i := slices.Index(loop, slices.MaxFunc(wildcards, byPriority))
		missing := loop[(i+len(loop)-1)%len(loop)].Target()
		p.refuse(records[position[loop[i]]], v1.Pending,
			"%s does not exist, so this wildcard would answer for it and its CNAME would lead back to itself: create that record",
			withoutDot(missing))
		return
	}
	last := slices.MaxFunc(loop, byPriority)
	from := slices.Index(loop, last)
	var names []string
	for i := range len(loop) + 1 {
		names = append(names, withoutDot(loop[(from+i)%len(loop)].Owner))
	}
	p.refuse(records[position[last]], v1.Failed,
		"the CNAMEs form a loop: %.1000s: point one of them elsewhere", strings.Join(names, " → "))
}
