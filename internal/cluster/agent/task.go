package agent

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"sless/internal/backend/driver"
	"sless/internal/backend/wire"
	"sless/internal/cluster/podapi"
	"sless/internal/exec/containershim"
	"sless/internal/exec/supervisor"
)

func runTask(ctx context.Context, api operator, limits podapi.Limits, given payload) error {
	log := newShipper(api)
	defer log.Close()
	config, err := given.instanceConfig(limits, 1, containershim.Run, log)
	if err != nil {
		return err
	}
	event, err := claim(ctx, api)
	if refusedWith(err, http.StatusConflict) {
		// If this pod exited, the Job would end, and with it the pod that has claimed the run.
		fmt.Fprintln(os.Stderr, "another pod has claimed the run; this one waits to be removed")
		<-ctx.Done()
		return nil
	} else if err != nil {
		return err
	}
	kills := oomKills()
	result, err := supervisor.Once(ctx, config, event)
	outcome := driver.Outcome{Stopped: errors.Is(err, context.Canceled), Ended: time.Now()}
	if err != nil && !outcome.Stopped {
		outcome.Failure = wire.FailureOf(blameMemory(err, kills, limits.MemoryMB), wire.Crashed, "the task could not be run")
	}

	reporting, done := reportingContext(ctx)
	defer done()
	log.finish(reporting)
	if err == nil {
		if err := api.put(reporting, podapi.RouteResult, result); err != nil {
			return err
		}
	}
	report, _ := json.Marshal(outcome) // plain data always has a JSON form
	return api.put(reporting, podapi.RouteOutcome, report)
}

// reportingContext lets a report wait for the operator for any time, or until just before a stopping pod is killed.
func reportingContext(ctx context.Context) (_ context.Context, done func()) {
	reporting, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(podapi.TaskGrace-time.Second, giveUp) })
	return reporting, func() {
		stop()
		giveUp()
	}
}

func claim(ctx context.Context, api operator) (event []byte, err error) {
	body, _ := json.Marshal(podapi.Claim{Pod: os.Getenv(podapi.PodVariable), Nonce: rand.Text()})
	err = api.do(ctx, http.MethodPut, podapi.RouteClaim, sectionOf(body), func(r io.Reader) (err error) {
		event, err = io.ReadAll(r)
		return err
	})
	return event, err
}
