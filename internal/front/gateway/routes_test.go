package gateway

import (
	"net/http/httptest"
	"testing"

	v1 "sless/api/v1"
)

func TestTheQuickLookupFindsTheFunctionThatMatchDoes(t *testing.T) {
	rs := newRoutes()
	for _, spec := range []v1.TriggerSpec{
		{Function: "whole", Host: "whole.test"},
		{Function: "read", Host: "api.test", Path: "/items/{id}", Methods: []string{"GET"}},
		{Function: "write", Host: "api.test", Path: "/items/{id}", Methods: []string{"PUT"}},
		{Function: "files", Host: "api.test", Path: "/files/{name...}"},
	} {
		spec.Type = v1.TriggerHTTP
		trigger := &v1.Trigger{Spec: spec, Status: v1.TriggerStatus{Active: true, GrantedHost: spec.Host}}
		trigger.Namespace, trigger.Name = "shop", spec.Function
		rs.set(trigger.ObjectKey(), trigger)
	}
	for _, c := range []struct{ method, url, want string }{
		{"GET", "http://whole.test/fn/shop/other", "whole"},
		{"GET", "http://API.test:8080/items/a%2Fb", "read"},
		{"PUT", "http://api.test/items/1", "write"},
		{"POST", "http://api.test/files/a/b", "files"},
		{"POST", "http://api.test/items/1", ""},
		{"GET", "http://api.test/fn/shop/other", ""},
		{"GET", "http://server.test/fn/shop/other/a", "other"},
		{"GET", "http://server.test/v1/version", ""},
	} {
		r := httptest.NewRequestWithContext(t.Context(), c.method, c.url, nil)
		m, _ := rs.match(r)
		if got := rs.functionOf(r); got.Name != c.want || got != m.function {
			t.Errorf("%s %s: got %v, and %v from match, want %q", c.method, c.url, got, m.function, c.want)
		}
	}
}
