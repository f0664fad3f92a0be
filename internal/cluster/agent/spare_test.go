package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"testing"

	"sless/internal/cluster/link"
	"sless/internal/cluster/podapi"
)

func TestASpareTakesOneAssignmentFromWhoeverHasItsKey(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	ended := make(chan error, 1)
	go func() {
		ended <- awaitAssignment(t.Context(), listener, []byte("own"), func(a podapi.Assignment) error {
			got = append(got, string(a.Spec))
			return nil
		})
	}()
	send := func(key, spec string) error {
		settings, err := link.TLS([]byte(key))
		if err != nil {
			return err
		}
		settings.VerifyConnection = nil // so that it is the spare that refuses
		conn, err := tls.Dial("tcp", listener.Addr().String(), settings)
		if err != nil {
			return err
		}
		defer conn.Close()
		return podapi.Request(conn, podapi.Assignment{Spec: []byte(spec)})
	}
	silent, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()

	if send("another spare's", "foreign") == nil {
		t.Error("it took an assignment with another key")
	}
	if err := errors.Join(send("own", "first"), <-ended); err != nil {
		t.Fatal(err)
	}
	if send("own", "second") == nil || len(got) != 1 || got[0] != "first" {
		t.Errorf("it took %q", got)
	}
}

func TestASpareThatGetsNoAssignmentStopsWaiting(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := awaitAssignment(ctx, listener, []byte("own"), nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
