package v1

import (
	"encoding/json"
	"reflect"
	"testing"

	"sigs.k8s.io/randfill"
)

// Two fields of one name, in a kind's spec and its status, would both be left empty.
func TestAFlatBodyFillsEachPartAsItsOwnDecodingWould(t *testing.T) {
	t.Parallel()
	filler := randfill.NewWithSeed(1).NilChance(0).NumElements(1, 1).MaxDepth(6)
	for _, kind := range AllKinds() {
		written := kind.New()
		spec, status := written.Parts()
		filler.Fill(spec)
		filler.Fill(status)
		written.SetName("one")
		body, err := MarshalFlat(written)
		if err != nil {
			t.Fatal(kind, err)
		}
		got, want := kind.New(), kind.New()
		want.SetName("one")
		spec, status = want.Parts()
		for _, err := range []error{json.Unmarshal(body, spec), json.Unmarshal(body, status), UnmarshalFlat(body, got)} {
			if err != nil {
				t.Fatal(kind, err)
			}
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", kind, got, want)
		}
	}
}
