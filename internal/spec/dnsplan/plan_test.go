package dnsplan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"pgregory.net/rapid"

	v1 "sless/api/v1"
)

func record(name, zone, host, kind string, values ...string) *Record {
	r := &v1.DNSRecord{Spec: v1.DNSRecordSpec{Zone: zone, Host: host, Type: kind, Values: values}}
	r.Namespace, r.Name, r.Generation = "default", name, 1
	return NewRecord(r)
}

// planOf has the zones corp, for corp.internal, and lab, for lab.corp.internal, on one server.
func planOf(records ...*Record) *Plan {
	server := &v1.DNSServer{}
	server.Name, server.Status.Address = "main", "10.0.0.53:53"
	var zones []*v1.DNSZone
	for name, domain := range map[string]string{"corp": "corp.internal", "lab": "lab.corp.internal"} {
		z := &v1.DNSZone{Spec: v1.DNSZoneSpec{Server: "main", Domain: domain}}
		z.Name, zones = name, append(zones, z)
	}
	return NewPlan("default", []*v1.DNSServer{server}, zones, records)
}

func TestARecordIsReadAsItWasMeantOrRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	for _, c := range [][4]string{
		{"DB", "a", " 10.0.0.5 ", "db.corp.internal. 60 IN A 10.0.0.5"},
		{"db.Corp.Internal", "A", "10.0.0.5", "db.corp.internal. 60 IN A"},
		{"corp.internal.", "AAAA", "FD00::5", "corp.internal. 60 IN AAAA fd00::5"},
		{"xcorp.internal", "A", "10.0.0.5", "xcorp.internal.corp.internal. 60"},
		{"*.Bücher", "CNAME", "MÜNCHEN.example", "*.xn--bcher-kva.corp.internal. 60 IN CNAME xn--mnchen-3ya.example."},
		{"_sip._tcp", "SRV", "0 5  5060 sip", "SRV 0 5 5060 sip.corp.internal."},
		{"@", "MX", "0 .", "MX 0 ."},
		{"www", "CNAME", "@", "CNAME corp.internal."},
		{"1.0/26", "PTR", `Lab\032Printer._ipp._tcp.corp.internal`, `1.0/26.corp.internal. 60 IN PTR lab\ printer._ipp._tcp.corp.internal.`},
		{`a\.b`, "CNAME", `c\.d`, `a\.b.corp.internal. 60 IN CNAME c\.d.corp.internal.`},
		{"t", "TXT", `"txtvers=1" "rp=queue1"`, `TXT "txtvers=1" "rp=queue1"`},
		{"t", "TXT", `"v=spf1 -all"`, `TXT "v=spf1 -all"`},
		{"t", "TXT", `"a" or \b`, `TXT "\"a\" or \\b"`},
		{"t", "TXT", `"\"a\""`, `TXT "\"a\""`},
		{"t", "TXT", `"\256"`, `from \000 to \255`},
		{"Lab Printer", "A", "10.0.0.5", `write it as \032`},
		{"www", "CNAME", "example.com/shop", `holds "/"`},
		{"www", "CNAME", "10.0.0.0/24", "an address where a name belongs"},
		{"db", "A", "10.0.0.256", "four numbers from 0 to 255"},
		{"db", "A", "010.0.0.1", "not an IPv4 address"},
		{"db", "A", "fd00::5", "use the type AAAA"},
		{"db", "CNAME", "10.0.0.5", "an address where a name belongs"},
		{"@", "CNAME", "www", "cannot be @"},
		{"sless-ns", "CNAME", "www", "its nameserver"},
		{"self", "CNAME", "self", "self.corp.internal → self.corp.internal"},
		{"*", "CNAME", "www", "www.corp.internal does not exist"},
		{"a.*", "A", "10.0.0.5", "misplaced star"},
		{"a..b", "A", "10.0.0.5", "empty label"},
		{"a\n$INCLUDE x", "A", "10.0.0.5", "use letters, digits"},
		{strings.Repeat("a.", 122) + "a", "A", "10.0.0.5", "the limit is 253"},
		{"@", "MX", "mail", "a preference and a name"},
		{"@", "SRV", "0 5 65536 sip", "from 0 to 65535"},
		{"@", "TXT", strings.Repeat("a", 40_000), "the limit is 32768"},
		{"@", "NS", "ns1", "not supported"},
	} {
		r := record("r", "corp", c[0], c[1], c[2])
		got := planOf(r).Refused[r.ObjectKey()].Message
		if r.Set != nil {
			got = strings.ReplaceAll(r.Set.String(), "\t", " ")
		}
		if !strings.Contains(got, c[3]) {
			t.Errorf("%.80q gives %q", c, got)
		}
	}
}

func TestWhatIsServedKeepsItsNameThroughAChange(t *testing.T) {
	t.Parallel()
	holder, rival := record("z", "corp", "db", "A", "10.0.0.1"), record("a", "corp", "db", "A", "10.0.0.2")
	planOf(holder)
	holder.Generation, holder.Spec.Values = 2, []string{"10.0.0.3"}
	planOf(rival, holder)
	if rival.Set != nil || !strings.Contains(holder.Set.String(), "10.0.0.3") {
		t.Errorf("the holder has %v and the rival %v", holder.Set, rival.Set)
	}
}

func TestOnlyTheRecordsOverTheLimitAreRefused(t *testing.T) {
	t.Parallel()
	var records []*Record
	for i := range v1.MaxZoneRecords + 1 { // one chain, which a search from each link would take minutes over
		records = append(records, record(fmt.Sprintf("r%05d", i), "corp", fmt.Sprint("h", i), "CNAME", fmt.Sprint("h", i+1)))
	}
	if p := planOf(records...); len(p.Refused) != 1 || !strings.Contains(p.Refused[records[v1.MaxZoneRecords].ObjectKey()].Message, "10000") {
		t.Errorf("refused are %.300v", p.Refused)
	}
}

func TestAServedWildcardOutlastsOneThatMakesALoopWithIt(t *testing.T) {
	t.Parallel()
	served, added := record("r1", "corp", "*.b", "CNAME", "a"), record("r0", "corp", "*", "CNAME", "x.b.corp.internal")
	planOf(served)
	if p := planOf(served, added); served.Set == nil || p.Refused[added.ObjectKey()].Phase != v1.Pending {
		t.Errorf("refused are %v", p.Refused)
	}
}

func TestAnyRecordsMakeZonesThatLoadAndHaveNoLoop(t *testing.T) {
	t.Parallel()
	names := rapid.SampledFrom([]string{"@", "a", "b", "a.b", "*", "*.b", "a.lab", "a.corp.internal", "a.lab.corp.internal", "x.b.corp.internal"})
	rapid.Check(t, func(t *rapid.T) {
		var records []*Record
		for i := range rapid.IntRange(0, 12).Draw(t, "count") {
			kind, value := "CNAME", names.Draw(t, "target")
			if rapid.IntRange(0, 3).Draw(t, "text") == 0 {
				kind, value = "TXT", rapid.String().Draw(t, "value")
			}
			records = append(records, record(fmt.Sprint("r", i), rapid.SampledFrom([]string{"corp", "lab"}).Draw(t, "zone"), names.Draw(t, "host"), kind, value))
		}
		p := planOf(records...)
		for _, r := range records {
			if _, refused := p.Refused[r.ObjectKey()]; refused == (r.Set != nil) {
				t.Fatalf("%s is both or neither served and refused", r.Name)
			}
			for alias, steps := r.Set, 0; alias != nil && alias.Type == dns.TypeCNAME; alias, steps = p.Zones.nextAlias(alias), steps+1 {
				if steps > len(records) {
					t.Fatalf("%s leads into a loop", r.Name)
				}
			}
		}
		for _, z := range p.Zones {
			parser, count := dns.NewZoneParser(strings.NewReader(z.File()), "", ""), 0
			for _, ok := parser.Next(); ok; _, ok = parser.Next() {
				count++
			}
			if parser.Err() != nil || count != z.Records+3 { // the SOA, the NS and its address
				t.Fatalf("%d records, %v:\n%s", count, parser.Err(), z.File())
			}
		}
		served := slices.DeleteFunc(slices.Clone(records), func(r *Record) bool { return r.Set == nil })
		slices.Reverse(records)
		planOf(records...)
		for _, r := range served {
			if r.Set == nil {
				t.Fatalf("%s is dropped by a second plan of the same records", r.Name)
			}
		}
	})
}
