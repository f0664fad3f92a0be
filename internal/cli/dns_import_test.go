package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	v1 "sless/api/v1"
	"sless/client"
)

func TestAnImportReplacesARecordThatWasCreatedMeanwhile(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			fmt.Fprint(w, `{"name": "db", "uid": "replaced"}`)
			return
		}
		w.Header().Set("Content-Type", v1.ProblemContentType)
		w.WriteHeader(http.StatusConflict)
		_ = json.NewEncoder(w).Encode(v1.Problem{Reason: v1.ReasonAlreadyExists})
	}))
	defer server.Close()
	c, err := client.New(client.Settings{Endpoint: server.URL, Token: "unused", Namespace: "default"})
	if err != nil {
		t.Fatal(err)
	}
	i := &dnsImport{remote: &remote{Client: c}}
	stored, err := i.store(t.Context(), v1.Key{Kind: v1.KindDNSRecord, Namespace: "default", Name: "db"}.New())
	if err != nil || stored.GetUID() != "replaced" {
		t.Errorf("got %v (%v)", stored, err)
	}
}
