package supervisor

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"sless/internal/backend/wire"
)

// Once starts an instance, makes one call, stops the instance, and returns the result as JSON.
// The time limit covers loading too. If ctx ends first, the error is that of ctx.
// If the user's code fails, it is a *wire.Failure.
func Once(ctx context.Context, config Config, event []byte) (_ []byte, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	deadline := time.Now().Add(config.Timeout)
	// A shim then ends the call as its language ends a script.
	config.Sandbox.Env = append(slices.Clip(config.Sandbox.Env), "SLESS_ONCE=1")
	config.Sandbox.Forks = config.Parent != nil
	i, err := Start(config)
	if err != nil {
		return nil, err
	}
	defer func() {
		i.Stop()
		<-i.Done()
		config.Parent.keep(i, err == nil && ctx.Err() == nil)
	}()
	defer context.AfterFunc(ctx, i.Kill)()
	var result wire.Result
	late := "the handler ran past its time limit of " + config.Timeout.String() + " while it was loading"
	err = i.load(ctx, config.Timeout, wire.TimedOut, late)
	if err == nil {
		call := &wire.Call{RequestID: wire.NewRequestID(), Body: event, Traceparent: traceparentIn(config.Sandbox.Env)}
		result, err = i.call(context.WithoutCancel(ctx), call, time.Until(deadline))
	}
	switch {
	case err == nil:
		return i.output.mask.JSON(result.AsJSON()), nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, wire.ErrUnavailable): // it ended right after it had loaded
		<-i.Done()
		return nil, i.failure
	}
	return nil, err
}

func traceparentIn(env []string) (traceparent string) {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, wire.TraceparentVariable+"="); ok {
			traceparent = value
		}
	}
	return traceparent
}
