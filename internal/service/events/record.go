package events

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"sless/internal/backend/blob"

	"github.com/google/uuid"

	v1 "sless/api/v1"
	"sless/internal/backend/queue"
)

// maxInline is the largest payload that is stored inside its record.
// It is far below NATS's limit, since each change of a record writes it again.
const maxInline = 64 << 10

const blobPrefix = blob.InvocationPrefix

// record is an invocation in the queue. It is stored as one line of JSON, followed by the unchanged payload.
type record struct {
	v1.Invocation

	// Headers describe the event to the handler.
	Headers map[string]string `json:"headers,omitempty"`
	// Traceparent ties the attempts to the trace of the request that caused them.
	Traceparent string `json:"traceparent,omitempty"`
	// Chain lists the subjects of the events that led here, oldest first.
	Chain []string `json:"chain,omitempty"`
	// Digest is the hash of the event. It tells a repeated request from a different one with the same idempotency key.
	Digest []byte `json:"digest,omitempty"`
	// KeyOnly is true for a record in Done that has lost its result or was a dead letter, and is kept for its idempotency key.
	KeyOnly bool `json:"keyOnly,omitempty"`
	// Failures counts the attempts that use up retries. One that a crash of the server cut short does not.
	Failures int32 `json:"failures,omitempty"`
	// SharedFailures counts the attempts that used no retry, because another call may have made them fail.
	// Once there is one, each attempt gets an instance to itself.
	SharedFailures int `json:"sharedFailures,omitempty"`
	// Follows names the resumed run that reopened this invocation. The invocation waits for that run and makes no other.
	Follows string `json:"follows,omitempty"`
	// Order is the same for the invocations that must be delivered one after another.
	Order string `json:"order,omitempty"`
	// Begun is when one that has an Order first had its turn, in nanoseconds. Each write moves a record
	// to the end of the queue, so a new leader needs this to put it before those that have not begun.
	Begun int64 `json:"begun,omitempty"`
	// Batching and Format are those of its trigger. Alone is true once it has been in a batch that failed as a whole.
	Batching *v1.Batch `json:"batching,omitempty"`
	Format   string    `json:"format,omitempty"`
	Alone    bool      `json:"alone,omitempty"`
	// Encoded is true if the event is a string that stands for a message which was not JSON.
	Encoded bool `json:"encoded,omitempty"`
	// Refusal, if set, is why it becomes a dead letter without an attempt.
	Refusal string `json:"refusal,omitempty"`
	// Since is when it was stored, last replayed or first due, and Due when it may next be attempted.
	Since time.Time `json:"since"`
	Due   time.Time `json:"due,omitzero"`
	// The payload is the event, or in Done the result. It is in the blob store if Blob is set.
	Size int    `json:"size"`
	Blob string `json:"blob,omitempty"`

	inline  []byte
	version uint64
	// isNew is true in the first write of a record whose id is random, and so in no other table. Only its label stores that.
	isNew bool
}

// derivedID returns the same id for the same parts, so that a duplicate is recognized.
func derivedID(parts ...string) string {
	return uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%q", parts)).String()
}

func (r *record) key() queue.Key { return queue.Key{Namespace: r.Namespace, ID: r.ID} }

// shown returns the invocation as users get it. It is for a record that was just read.
func (r *record) shown() v1.Invocation {
	explainWait(r)
	invocation := r.Invocation
	if r.Phase == v1.Failed {
		invocation.Sequence = r.sequence()
	}
	return invocation
}

// isDiscarded is true for what is left of a dead letter that had an idempotency key.
func (r *record) isDiscarded() bool { return r.KeyOnly && r.Phase == v1.Failed }

func (r *record) sequence() int64 { return int64(r.version) } //nolint:gosec // no queue has had that many writes

func (r *record) target() v1.Key {
	if r.Workflow != "" {
		return v1.Key{Kind: v1.KindWorkflow, Namespace: r.Namespace, Name: r.Workflow}
	}
	return v1.Key{Kind: v1.KindFunction, Namespace: r.Namespace, Name: r.Function}
}

func (r *record) encode() queue.Record {
	head, _ := json.Marshal(r) // it holds only text, numbers and times
	return queue.Record{Key: r.key(), Version: r.version, Data: append(append(head, '\n'), r.inline...), Label: r.label()}
}

func decode(stored queue.Record, err error) (*record, error) {
	if err != nil {
		return nil, err
	}
	head, inline, _ := bytes.Cut(stored.Data, []byte("\n"))
	r := &record{inline: inline, version: stored.Version}
	if err := json.Unmarshal(head, r); err != nil {
		return nil, fmt.Errorf("the invocation %s cannot be read: %w", stored.ID, err)
	}
	return r, nil
}

// get returns nil if the table has no such record.
func (b *Bus) get(ctx context.Context, table queue.Table, key queue.Key) (r *record, _ error) {
	err := b.inTurn(ctx, key.Namespace, func() (err error) {
		r, err = decode(b.config.Queue.Get(ctx, table, key))
		return err
	})
	if errors.Is(err, queue.ErrNotFound) || err == nil && b.hasExpired(r) {
		return nil, nil
	}
	return r, err
}

// find returns a record from whichever table has it, or nil. A record that moves
// is written before it is removed, so reading the tables in the order of its moves cannot miss it.
func (b *Bus) find(ctx context.Context, key queue.Key, tables ...queue.Table) (*record, error) {
	for _, table := range tables {
		if r, err := b.get(ctx, table, key); r != nil || err != nil {
			return r, err
		}
	}
	return nil, nil
}

// findAnywhere reads the tables twice, so that it also finds a record that is being replayed.
func (b *Bus) findAnywhere(ctx context.Context, key queue.Key) (*record, error) {
	return b.find(ctx, key, queue.Open, queue.Done, queue.Dead, queue.Open, queue.Done, queue.Dead)
}

// save stores an open record, unless it has changed since it was read.
func (b *Bus) save(ctx context.Context, r *record) error {
	return b.writeInTurn(ctx, r, func() error {
		version, err := b.config.Queue.Swap(ctx, queue.Open, r.encode())
		if err == nil {
			r.version = version
		}
		return err
	})
}

func (b *Bus) remove(ctx context.Context, table queue.Table, r *record) error {
	return b.inTurn(ctx, r.Namespace, func() error { return b.config.Queue.Remove(ctx, table, r.key(), r.version) })
}

// moveToDone stores a record that has ended in place of its open one.
func (b *Bus) moveToDone(ctx context.Context, r *record) error {
	defer b.resultsAdded.Store(true)
	return b.writeInTurn(ctx, r, func() error { return b.config.Queue.Move(ctx, queue.Open, queue.Done, r.encode()) })
}

func (b *Bus) setPayload(ctx context.Context, r *record, payload []byte) error {
	r.Size, r.Blob, r.inline = len(payload), "", payload
	if len(payload) <= maxInline {
		return nil
	}
	r.inline, r.Blob = nil, fmt.Sprintf("%s%s/%s.%d", blobPrefix, r.Namespace, r.ID, time.Now().UnixNano())
	return b.config.Blobs.Put(ctx, r.Blob, bytes.NewReader(payload))
}

func (b *Bus) payload(ctx context.Context, r *record) ([]byte, error) {
	if r.Blob == "" {
		return r.inline, nil
	}
	from, err := b.config.Blobs.Open(ctx, r.Blob)
	if err != nil {
		return nil, err
	}
	defer from.Close()
	payload := make([]byte, r.Size)
	_, err = io.ReadFull(from, payload)
	return payload, err
}

// dropBlob ignores errors, since sweepBlobs deletes the blob later.
func (b *Bus) dropBlob(ctx context.Context, key string) {
	if key != "" {
		_ = b.config.Blobs.Delete(ctx, key)
	}
}

// sweepBlobs deletes the blobs whose record has expired or was never stored.
// A blob is written before its record, so new ones stay.
func (b *Bus) sweepBlobs(ctx context.Context, now time.Time) error {
	entries, err := b.config.Blobs.List(ctx, blobPrefix)
	for _, entry := range entries {
		namespace, name, _ := strings.Cut(strings.TrimPrefix(entry.Key, blobPrefix), "/")
		id, stamp, _ := strings.Cut(name, ".")
		if written, err := strconv.ParseInt(stamp, 10, 64); err != nil || now.Sub(time.Unix(0, written)) < time.Hour {
			continue
		}
		r, err := b.findAnywhere(ctx, queue.Key{Namespace: namespace, ID: id})
		if err != nil {
			return err
		}
		// An open record may be about to be replaced by one that has this blob.
		if r == nil || r.Blob != entry.Key && r.Phase.Settled() {
			b.dropBlob(ctx, entry.Key)
		}
	}
	return err
}
