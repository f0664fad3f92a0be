package natsqueue

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"sless/internal/lib/fsutil"
)

func TestAFullDiskIsRecognisedInAnAnswerOfNATS(t *testing.T) {
	for description, want := range map[string]bool{
		"write /queue/streams/SLESS_OPEN/meta.inf.tmp: no space left on device": true,
		"open /queue/streams/SLESS_OPEN/meta.inf.tmp: permission denied":        false,
	} {
		err := markDiskFull(fmt.Errorf("make the stream: %w", &jetstream.APIError{Code: 500, Description: description}))
		if fsutil.IsDiskFull(err) != want {
			t.Errorf("%q became %v", description, err)
		}
	}
}
