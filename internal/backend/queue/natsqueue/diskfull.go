package natsqueue

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/nats-io/nats.go/jetstream"
)

// markDiskFull adds ENOSPC to an answer of NATS that reports a full disk, for which NATS has no error code.
func markDiskFull(err error) error {
	if answer, ok := errors.AsType[*jetstream.APIError](err); ok && strings.Contains(answer.Description, syscall.ENOSPC.Error()) {
		return fmt.Errorf("%w (%w)", syscall.ENOSPC, err)
	}
	return err
}
