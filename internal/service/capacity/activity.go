package capacity

import (
	"hash/maphash"
	"sync/atomic"
	"time"
)

// sharedFor is how long a server counts as shared after the work of one namespace has followed another's.
const sharedFor = time.Second

// Activity tells whether several namespaces are at work. It takes no lock, so that every call can be noted.
type Activity struct {
	seed  maphash.Seed
	began time.Time
	// last is the hash of the namespace that was noted last, or 0.
	last atomic.Uint64
	// sharedUntil is a time.Duration since began.
	sharedUntil atomic.Int64
}

// NewActivity returns an Activity that has noted nothing.
func NewActivity() *Activity { return &Activity{seed: maphash.MakeSeed(), began: time.Now()} }

// Note records that a namespace has done some work.
func (a *Activity) Note(namespace string) {
	hash := maphash.String(a.seed, namespace)
	if a.last.Load() != hash && a.last.Swap(hash) != 0 {
		a.sharedUntil.Store(int64(time.Since(a.began) + sharedFor))
	}
}

// IsShared reports whether the work of one namespace has followed another's within the last second.
func (a *Activity) IsShared() bool { return time.Since(a.began) < time.Duration(a.sharedUntil.Load()) }
