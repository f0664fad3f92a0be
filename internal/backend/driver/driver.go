// Package driver defines the interface through which code runs. A service is a set of
// identical instances that answer calls, and a task is one run. Every implementation
// must pass the tests of package drivertest.
package driver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "sless/api/v1"
	"sless/internal/backend/wire"
	"sless/internal/lib/notify"
	"sless/internal/spec/fault"
	"sless/internal/spec/language"
)

// ErrNotFound is returned for a workload that is known not to exist. A driver that cannot tell returns another error.
var ErrNotFound = errors.New("no such workload")

// ErrNotBegun is an ErrNotFound that also proves that the task has not run, unless it was removed.
// See Capabilities.RecordsTasks.
var ErrNotBegun = fmt.Errorf("%w, and none has begun", ErrNotFound)

// RefusedError is a workload that this installation can never run. Its text is for the user.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return e.Reason }

// Class implements fault.Classified.
func (*RefusedError) Class() fault.Class {
	return fault.Class{Reason: v1.ReasonUnsupported}
}

// BusyError is a call that an instance did not start, because other gateways' calls fill it or its event loop is blocked.
type BusyError struct {
	// Blocked is true if the instance is below its concurrency, but its event loop did not get to the call in time.
	Blocked bool
	// Full ends when the instance may have room again.
	Full context.Context
	// Reclaim asks the instance to restart if all of its callers have hung up, which only the instance knows. It does not block.
	// It is nil for an instance that only one gateway calls.
	Reclaim func()
}

func (e *BusyError) Error() string { return "the instance is busy" }

// ID names a workload.
type ID struct {
	Owner v1.Key
	// UID is the owner's, so that an object never meets the workloads of an earlier one of its name.
	UID types.UID
	// Name tells an owner's workloads apart: a revision or a run. It is a DNS label.
	Name string
}

// NewID names a workload of an object.
func NewID(owner v1.Object, name string) ID { return ID{owner.ObjectKey(), owner.GetUID(), name} }

// JobTaskID names the task of the run that a job has claimed last.
func JobTaskID(j *v1.FunctionJob) ID { return JobRunID(j, j.Status.LastRunID) }

// JobRunID names the task of one of a job's runs.
func JobRunID(j *v1.FunctionJob, runID int64) ID { return NewID(j, fmt.Sprint("run-", runID)) }

// Workload describes a service or a task. What runs under one ID never changes.
type Workload struct {
	ID ID
	// Image is what the builder returned.
	Image string
	// Command, if set, replaces the one that an OCI image was built with.
	Command    []string
	Env        map[string]string
	MemoryMB   int
	TimeoutSec int
	// CPU is in cores, and 0 for the driver's default.
	CPU float64 `json:",omitempty"`
	// Profile may be nil.
	Profile *v1.ProfileSpec `json:",omitempty"`
	// Concurrency is the number of calls that one instance takes at a time.
	Concurrency int
	// Secrets are the resolved values of secretEnv and secretFiles.
	Secrets Secrets `json:"-"`

	// Identity is what the workload's token says of it, besides its ID.
	Identity v1.Workload
	// LogPrefix begins the text of each line that a service logs.
	LogPrefix string `json:",omitempty"`
	// LogID, if set, is the id of all of a task's lines in its owner's log.
	LogID string `json:",omitempty"`
	// Mounts and Ports are for tasks, and need the Capabilities of the same names.
	// Ports maps those that the task listens on to the ports of 127.0.0.1 on which it is reached.
	Mounts []Mount     `json:",omitempty"`
	Ports  map[int]int `json:",omitempty"`
	// Services are the ports of 127.0.0.1 on which a task reaches the services of its run.
	Services []int `json:",omitempty"`
	// Family, if set, is shared by tasks that run the same function in one run. A driver may run them one after another in one sandbox.
	Family string `json:",omitempty"`
}

// Mount lets a task read and write a file or a folder of the machine.
type Mount struct{ Source, Target string }

// NewWorkload describes a program that takes one call at a time.
func NewWorkload(id ID, image string, p *v1.Program) Workload {
	env := map[string]string{language.EntrypointVariable: p.Entrypoint}
	maps.Copy(env, p.Env)
	w := Workload{ID: id, Image: image, Env: env, MemoryMB: int(p.MemoryMB), CPU: p.CPU, TimeoutSec: int(p.TimeoutSec), Concurrency: 1}
	w.Permit(p.Permissions)
	return w
}

// UseTraceparent tells a task the span that it runs under, unless that is empty or the program sets the variable itself.
func (w *Workload) UseTraceparent(traceparent string) {
	if _, set := w.Env[wire.TraceparentVariable]; !set && traceparent != "" {
		w.Env[wire.TraceparentVariable] = traceparent
	}
}

// LoadLimit is how long an instance of a service may take to load its handler.
func (w Workload) LoadLimit() time.Duration {
	return time.Duration(min(max(w.TimeoutSec, 10), 120)) * time.Second
}

// Instance takes calls. Values are comparable, and equal for one instance.
type Instance interface {
	// Call makes one call under the workload's time limit. Its error is
	// wire.ErrUnavailable, a *BusyError or a *wire.Failure. When ctx ends the
	// handler is told, and Call returns once the handler has.
	Call(ctx context.Context, call *wire.Call) (wire.Result, error)
	// Kill fails the calls in flight and has the instance replaced.
	Kill()
}

// Service is the state of a service.
type Service struct {
	// Desired is the number last given to Scale or, before that, the number that the service was found with.
	Desired int
	// Instances are those that have loaded and take calls.
	Instances []Instance
	// Waiting says what keeps instances from starting, if anything does.
	Waiting    string
	WaitReason v1.Reason
	// Refusal is set if the service has no instance, and a limit allows none. Waiting would not help.
	Refusal error
	// Failure is why the last start failed. It is cleared by the next attempt, and by scaling to zero.
	Failure *wire.Failure
	// LacksImage is true while an instance waits because its build cannot be fetched.
	LacksImage bool
	// Crowded is true while some workload waits for room that this service's instances may be taking.
	Crowded bool
}

// Task is the state of a task.
type Task struct {
	// Waiting says what keeps the task from starting, if anything does.
	Waiting    string
	WaitReason v1.Reason
	// Outcome is nil until the task has ended.
	Outcome *Outcome
}

// Outcome is how a task ended. It succeeded unless it was stopped or has a failure.
type Outcome struct {
	Stopped bool          `json:"stopped,omitempty"`
	Failure *wire.Failure `json:"failure,omitempty"`
	Ended   time.Time     `json:"ended"`
}

// Driver runs workloads, and starts whatever it is asked to: package capacity decides what there is room for.
// Every method that changes something may be repeated.
type Driver interface {
	// Capabilities says what this driver can do.
	Capabilities() Capabilities

	// ApplyService declares a service, with no instances at first. It may fail with a *RefusedError.
	ApplyService(ctx context.Context, w Workload) error
	// Scale sets how many instances a service has. The driver replaces those that
	// end, and lets those that it takes away finish their calls. Where several
	// processes scale one service, it has the most that any of them asks for.
	// Scale waits for nothing, and costs little if nothing changes.
	Scale(ctx context.Context, id ID, instances int) error
	Service(ctx context.Context, id ID) (Service, error)

	// StartTask begins one run with an event, unless the driver has that task already. It may fail
	// with a *RefusedError. A task that has begun outlives a restart of the driver, and never
	// runs again. A restart may drop a task that still waits, and Task then returns ErrNotBegun.
	StartTask(ctx context.Context, w Workload, event []byte) error
	// StopTask ends a task early. Its outcome follows.
	StopTask(ctx context.Context, id ID) error
	Task(ctx context.Context, id ID) (Task, error)
	// Result returns, as JSON, what a task that succeeded returned.
	Result(ctx context.Context, id ID) ([]byte, error)

	// List returns the workloads of all objects that have had this key.
	List(ctx context.Context, owner v1.Key) ([]ID, error)
	// Remove forgets a workload. A service's calls finish; a task is stopped first.
	Remove(ctx context.Context, id ID) error
	// Workloads returns those of all objects, and Holding the memory that one holds. Both read memory only.
	// Holding is zero for a task that has ended, and for a workload of which nothing is left.
	Workloads() []ID
	Holding(id ID) Holding
	// Watch calls changed with the ID of each workload whose state or holding changes, until stop is called. changed must not block.
	Watch(changed func(ID)) (stop func())
}

// Await calls done now and after each change of the workload, until done returns true or an error.
func Await(ctx context.Context, d Driver, id ID, done func() (bool, error)) error {
	return notify.Await(ctx, d.Watch, id, done)
}
