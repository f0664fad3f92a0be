package app

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"sless/internal/front/gateway"
	"sless/internal/lib/plainhttp"
	"sless/internal/lib/timers"
	"sless/internal/service/events"
)

// A connection that was used this recently may have a request on its way, so a drain does not close it yet.
// The wait is longer where the port stays open, since no caller is refused meanwhile.
const (
	quietTime     = 50 * time.Millisecond
	heldQuietTime = 500 * time.Millisecond
)

// server serves one port.
type server struct {
	port port
	web  *plainhttp.Server
}

// drainer stops the servers of the API and the gateway without failing a call.
type drainer struct {
	servers []server
	calls   *gateway.Gateway
	bus     *events.Bus
	// limit is the time that each call is given.
	limit time.Duration
	// endWaits ends the requests that wait for an object or follow a log.
	endWaits func()
}

// serve returns once the port has been closed.
func (s server) serve() error {
	if err := s.web.Serve(s.port); !errors.Is(err, net.ErrClosed) && !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// drain has two stages. The server goes on answering until the calls in flight have ended, since
// those may call other functions. Then it closes its port, and finishes the calls that came meanwhile.
func (d drainer) drain(ctx context.Context) error {
	inTime := d.finishEarlyCalls(ctx)
	d.each(func(s server) { _ = s.port.Close() }) // nothing depends on how that went
	d.endWaits()
	if d.finishLateCalls(ctx, inTime) && inTime {
		return nil
	}
	slog.Warn("calls were still running when the server stopped", "waited", d.limit)
	var failures error
	for _, s := range d.servers {
		if err := s.web.Close(); !errors.Is(err, net.ErrClosed) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

// each calls work for all servers at once, and waits for that.
func (d drainer) each(work func(server)) {
	var working sync.WaitGroup
	for _, s := range d.servers {
		working.Go(func() { work(s) })
	}
	working.Wait()
}

func (d drainer) finishEarlyCalls(ctx context.Context) (inTime bool) {
	ctx, cancel := context.WithTimeout(ctx, d.limit)
	defer cancel()
	var deliveries sync.WaitGroup
	deliveries.Go(func() { d.bus.Drain(ctx) })
	d.each(func(s server) { s.port.limiter.EndKeepAlive() })
	slog.Info("stopping once the calls in flight have ended", "limit", d.limit)
	d.calls.BeginDrain(ctx)
	deliveries.Wait()
	return ctx.Err() == nil
}

// finishLateCalls waits for all that is left if the early calls have ended. Those that have not are past their limit.
func (d drainer) finishLateCalls(ctx context.Context, earlyHaveEnded bool) (inTime bool) {
	ctx, cancel := context.WithTimeout(ctx, d.limit)
	defer cancel()
	quiet := quietTime
	if d.servers[0].port.held {
		quiet = heldQuietTime
	}
	if !earlyHaveEnded {
		timers.Sleep(ctx, quiet) // for the requests that are on their way in
		d.calls.DrainLate(ctx)
		timers.Sleep(ctx, quiet) // and the replies on their way out
		return ctx.Err() == nil
	}
	// Shutdown alone would drop a request that arrives on a connection that it has accepted.
	d.each(func(s server) {
		s.port.limiter.AwaitQuiet(ctx, quiet)
		_ = s.web.Shutdown(ctx) // ctx tells how that went
	})
	d.calls.Drain(ctx) // an app may work on after its response
	return ctx.Err() == nil
}
