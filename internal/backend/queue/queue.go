// Package queue is the interface that keeps invocations, in three tables with one record for each. It knows nothing of what they mean.
package queue

import (
	"context"
	"errors"
	"time"
)

// Table is a set of records, in the order of their last writes.
type Table string

// The tables.
const (
	// Open holds what is still to be delivered, for as long as that takes.
	Open Table = "open"
	// Done holds results. The queue deletes them only by their age, since it cannot tell whose must go first.
	Done Table = "done"
	// Dead holds dead letters.
	Dead Table = "dead"
)

// The errors that callers tell apart.
var (
	ErrNotFound = errors.New("no such record")
	ErrConflict = errors.New("the record was changed since it was read")
	// ErrUnavailable wraps every other error but that of the caller's context. The write that it answers may have been stored.
	ErrUnavailable = errors.New("the queue is unavailable")
)

// AllNamespaces stands for every namespace in Next and Scan.
const AllNamespaces = "*"

// Key names a record. Its parts hold no dots, spaces or wildcards.
type Key struct{ Namespace, ID string }

// Record is one entry of a table.
type Record struct {
	Key
	// Version grows with each write to a table, and is never used again. It is 0 for a record that is not stored yet.
	Version uint64
	// Label is one short line, which Watch and Scan give without the data.
	Label string
	// Data must not be changed once it has been written or read, since the queue may keep it.
	Data []byte
	// Written is the time from which its age is counted. The queue sets it at each write.
	Written time.Time
}

// Summary is a record without its data.
type Summary struct {
	Key
	Version uint64
	Label   string
	// Size is the length of its data.
	Size int64
}

// State describes a table as a whole.
type State struct {
	// Records is how many it has, and Bytes about how much room they take.
	Records, Bytes int64
	// First and Last are the lowest and the highest version that a record of it can have.
	First, Last uint64
}

// Retention says how long a record stays in Done and in Dead. Zero sets no limit.
type Retention struct{ Results, DeadLetters time.Duration }

// Queue may be used from several goroutines. A write is on disk when it returns.
type Queue interface {
	// Get returns a record. It sees every write that has returned.
	Get(ctx context.Context, table Table, key Key) (Record, error)
	// Next returns the first record of a namespace whose version is above the given one.
	Next(ctx context.Context, table Table, namespace string, after uint64) (Record, error)
	// Scan calls seen for each record of a namespace whose version is above the given one, oldest first, until it returns false.
	// It may leave out or include those that are written meanwhile.
	Scan(ctx context.Context, table Table, namespace string, after uint64, seen func(Summary) bool) error
	// State returns the state of a table.
	State(ctx context.Context, table Table) (State, error)

	// Swap stores a record if its version is that of the stored one, or 0 where there is none, and returns its new version.
	Swap(ctx context.Context, table Table, r Record) (uint64, error)
	// Set stores a record in place of any that has its key.
	Set(ctx context.Context, table Table, r Record) error
	// Remove deletes one version of a record. It succeeds if that is gone already.
	Remove(ctx context.Context, table Table, key Key, version uint64) error
	// Move sets a record in one table, and then removes its version from another. After an error it may be in both.
	Move(ctx context.Context, from, to Table, r Record) error

	// Watch calls seen for each record of Open, oldest first, and then for each write to it. In between it calls caughtUp.
	// It returns when ctx ends or the queue cannot be followed, and can then be called again.
	Watch(ctx context.Context, seen func(key Key, label string), caughtUp func()) error
	// Announce sends a notice to every process that is connected now, this one included. It is not stored.
	Announce(ctx context.Context, notice []byte) error
	// Listen calls hear with each notice until stop is called. hear must not block.
	Listen(hear func(notice []byte)) (stop func())

	// Used is closed as soon as the queue may hold something.
	Used() <-chan struct{}
	// Retention returns how long records stay.
	Retention() Retention
	// Close releases the queue. Requests fail from then on.
	Close()
}
