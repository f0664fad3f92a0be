package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"syscall"
	"time"

	"sless/internal/backend/logs"
	"sless/internal/backend/wire"
	"sless/internal/cluster/podapi"
	"sless/internal/exec/containershim"
	"sless/internal/exec/supervisor"
	"sless/internal/lib/timers"
)

// terminationLog is where Kubernetes, and so Argo, reads why a container ended.
const terminationLog = "/dev/termination-log"

// step is a workflow's step as its agent runs it.
type step podapi.Step

// runStep returns an error unless the step has succeeded, since Argo goes by the exit status.
func runStep(ctx context.Context, api operator, s step) (err error) {
	syscall.Umask(0o022) // Argo has cleared it
	if len(os.Args) < 2 || os.Args[1] == podapi.FetchInputs {
		err = s.fetch(ctx, api)
	} else {
		err = s.attempt(ctx, api, os.Args[2:])
	}
	if err != nil {
		_ = os.WriteFile(terminationLog, fmt.Appendf(nil, "%.500s", err), 0o600) // the error is printed too
	}
	return err
}

// attempt runs the step once. The cause of a failure goes to the operator and the log, and never into Argo's object.
func (s step) attempt(ctx context.Context, api operator, command []string) error {
	shipper := newShipper(api)
	defer shipper.Close()
	log, attempt := stepLog{shipper, s.Name}, "?"+podapi.AttemptParameter+"="+os.Getenv(podapi.AttemptVariable)
	var event, result []byte
	err := api.do(ctx, http.MethodPut, podapi.RouteClaim+attempt, sectionOf([]byte(rand.Text())), func(r io.Reader) (err error) {
		event, err = io.ReadAll(r)
		return err
	})
	if refused, ok := errors.AsType[refusal](err); ok && refused.status == http.StatusUnprocessableEntity {
		err = errors.New(refused.text)
	} else if err != nil {
		return err
	} else {
		result, err = s.run(ctx, command, event, log)
		if err == nil {
			err = s.store(ctx, api)
		}
	}

	reporting, done := reportingContext(ctx)
	defer done()
	if err == nil || ctx.Err() != nil {
		shipper.finish(reporting)
		if err != nil {
			return errors.New("the pod was stopped")
		}
		return api.put(reporting, podapi.RouteResult, result)
	}
	text := err.Error()
	if _, logged := errors.AsType[*wire.Failure](err); !logged {
		logs.Text(log, s.Name, text)
	}
	shipper.finish(reporting)
	text = text[:min(len(text), podapi.MaxFailureBytes)]
	return errors.Join(errors.New("the step failed"), api.put(reporting, podapi.RouteOutcome+attempt, []byte(text)))
}

func (s step) run(ctx context.Context, command []string, event []byte, log logs.Writer) ([]byte, error) {
	config, err := mounted().instanceConfig(s.Limits, 1, containershim.Run, log)
	if err := errors.Join(err, s.makeFolders()); err != nil {
		return nil, err
	}
	if len(command) > 0 {
		config.Sandbox.Args = []string{containershim.Path, string(containershim.Run)}
		for _, word := range command {
			config.Sandbox.Args = append(config.Sandbox.Args, podapi.Unescape(word))
		}
	}
	ctx, stop := context.WithCancelCause(ctx)
	listened := make(chan struct{})
	go func() {
		defer close(listened)
		if len(s.Ports) > 0 {
			stop(s.announce(ctx))
		}
	}()
	kills := oomKills()
	result, err := supervisor.Once(ctx, config, event)
	if errors.Is(err, context.Canceled) {
		err = context.Cause(ctx)
	} else if err == nil && len(s.Ports) > 0 {
		err = fmt.Errorf("the service ended before it listened on port %d, or before the run did: keep it in the foreground", s.Ports[0])
	}
	stop(nil)
	<-listened
	return result, blameMemory(err, kills, s.MemoryMB)
}

// announce listens on the ReadyPort from when the service accepts connections until ctx ends.
func (s step) announce(ctx context.Context) error {
	waiting, cancel := context.WithTimeout(ctx, s.ListenLimit)
	defer cancel()
	for _, port := range s.Ports {
		for {
			c, err := new(net.Dialer).DialContext(waiting, "tcp", net.JoinHostPort(os.Getenv(podapi.AddressVariable), strconv.Itoa(int(port))))
			if err == nil {
				_ = c.Close()
				break
			}
			if !timers.Sleep(waiting, 20*time.Millisecond) {
				return fmt.Errorf("the service did not listen on port %d within %s: "+
					"check its ports and that it listens on all addresses, or raise timeoutSec", port, s.ListenLimit)
			}
		}
	}
	return answerProbes(ctx, podapi.ReadyPort(s.Ports))
}

// stepLog marks every line as the step's.
type stepLog struct {
	logs.Writer
	step string
}

func (l stepLog) Line(_ string, text []byte) { l.Writer.Line(l.step, text) }
