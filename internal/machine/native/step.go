package native

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"

	"sless/internal/backend/driver"
	"sless/internal/lib/fsutil"
	"sless/internal/service/workflow"
	"sless/internal/spec/fault"
	"sless/internal/spec/workflowplan"
)

// attempt is one try of a local task.
type attempt struct {
	*execution
	*workflow.Task
	number int32
	id     driver.ID
	// dir holds its files and its ports. It is made only if it has any.
	dir string
}

func (x *execution) attempt(t *workflow.Task, number int32) *attempt {
	name := fmt.Sprintf("r%d-t%s-a%d", x.run.RunID, t.Key(), number)
	return &attempt{x, t, number, driver.NewID(x.run.Object, name), filepath.Join(x.runDir(x.run), name)}
}

// keyOfAttempt returns the task's key in the name of an attempt.
func keyOfAttempt(name string) string {
	_, rest, _ := strings.Cut(name, "-t")
	key, _, _ := strings.Cut(rest, "-a")
	return key
}

// failure is the error of an attempt that may be retried.
type failure struct {
	error
	// logged is true if the driver has written the cause to the log.
	logged bool
}

// attempts runs a local task until it succeeds or has no retries left. Each attempt takes a slot if slot is true.
func (x *execution) attempts(ctx context.Context, t *workflow.Task, slot bool) error {
	state := x.run.State(t)
	for number := max(state.Attempts, state.EarlierAttempts+1); ; number++ {
		a := x.attempt(t, number)
		err := a.executeInTurn(ctx, slot)
		if _, failed := errors.AsType[*failure](err); ctx.Err() != nil || !failed && !fault.IsPermanent(err) {
			return errors.Join(err, ctx.Err())
		}
		if retry, err := a.fail(ctx, err); !retry || err != nil {
			return err
		}
	}
}

// fail records why the attempt failed. If the task gets another attempt, it returns true after the pause before that.
func (a *attempt) fail(ctx context.Context, cause error) (retry bool, _ error) {
	failed, mayRetry := errors.AsType[*failure](cause)
	if !mayRetry || !failed.logged {
		a.run.Log(a.Task, cause.Error())
	}
	failures := a.number - a.run.State(a.Task).EarlierAttempts
	if !mayRetry || failures > a.Retries {
		a.run.Fail(a.Task, cause.Error())
		return false, a.finish(ctx)
	}
	a.run.Log(a.Task, fmt.Sprintf("attempt %d failed; the next starts in %s", a.number, workflow.Backoff(failures)))
	a.run.Report(a.Task, a.number+1, fmt.Sprintf("attempt %d failed: %v", a.number, cause))
	if err := a.finish(ctx); err != nil {
		return false, err
	}
	return true, workflow.Sleep(ctx, workflow.Backoff(failures))
}

// finish saves the attempt's end, since the driver knows nothing of inputs and outputs, and then removes its files.
func (a *attempt) finish(ctx context.Context) error {
	if err := a.run.Save(ctx); err != nil {
		return err
	}
	if a.IsService() { // the next attempt reuses its ports
		return fsutil.RemoveAll(a.filesDir())
	}
	if err := fsutil.RemoveAll(a.dir); err != nil || a.Loop == 0 {
		return err
	}
	return a.Driver.Remove(ctx, a.id) // or the driver would keep thousands of items until the run ends
}

// execute runs the attempt, or continues it if the driver already has it.
func (a *attempt) execute(ctx context.Context) error {
	a.run.Report(a.Task, a.number, "")
	_, err := a.Driver.Task(ctx, a.id)
	if errors.Is(err, driver.ErrNotFound) {
		err = a.startTask(ctx)
	}
	if err != nil {
		return err
	}
	if a.IsService() {
		return a.awaitPorts(ctx)
	}
	outcome, err := a.awaitEnd(ctx)
	if err != nil {
		return err
	}
	if err := failureIn(outcome); err != nil {
		return err
	}
	result, err := a.Driver.Result(ctx, a.id)
	if err != nil {
		return err
	}
	if err := a.storeOutputs(ctx); err != nil {
		return err
	}
	if err := a.run.Succeed(ctx, a.Task, result); err != nil || len(a.Inputs)+len(a.Outputs) == 0 && a.Loop == 0 {
		return err
	}
	return a.finish(ctx)
}

func (a *attempt) startTask(ctx context.Context) error {
	w, err := a.run.Workload(ctx, a.Task)
	if err != nil {
		return err
	}
	event, err := a.run.Event(ctx, a.Task)
	if err != nil {
		return err
	}
	services, err := a.serviceEnv()
	if err != nil {
		return err
	}
	w.ID, w.Family = a.id, a.family()
	maps.Copy(w.Env, services)
	w.Mounts, err = a.prepareFiles(ctx)
	if err != nil {
		return err
	}
	w.Ports, err = a.choosePorts(ctx)
	if err != nil {
		return err
	}
	w.Services, err = a.servicePorts()
	if err != nil {
		return err
	}
	return a.Driver.StartTask(ctx, w, event)
}

// family returns "" unless another step of the run is likely to need the same sandbox.
func (a *attempt) family() string {
	plan := a.run.Plan
	function := plan.Programs[a.Program].Function
	isKin := func(t *workflowplan.Task) bool {
		return t.IsLocal() && plan.Programs[t.Program].Function == function && !t.IsService() && len(t.Inputs)+len(t.Outputs) == 0
	}
	hasKin := a.Loop != 0 || plan.Has(func(t *workflowplan.Task) bool { return t.Index != a.Index && isKin(t) })
	if function == "" || !isKin(a.Task.Task) || !hasKin {
		return ""
	}
	return fmt.Sprint(a.run.UID, "/", a.run.RunID, "/", function)
}

func (a *attempt) awaitEnd(ctx context.Context) (outcome *driver.Outcome, _ error) {
	err := driver.Await(ctx, a.Driver, a.id, func() (bool, error) {
		state, err := a.Driver.Task(ctx, a.id)
		outcome = state.Outcome
		a.run.Report(a.Task, a.number, state.Waiting)
		return outcome != nil, err
	})
	return outcome, err
}

func failureIn(outcome *driver.Outcome) error {
	switch {
	case outcome.Failure != nil:
		return &failure{outcome.Failure, true}
	case outcome.Stopped:
		return &failure{error: errors.New("the step was stopped")}
	}
	return nil
}
