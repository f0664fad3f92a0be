package agent

import (
	"context"
	"crypto/tls"
	"sync"
	"time"

	"sless/internal/backend/logs"
	"sless/internal/backend/wire"
	"sless/internal/cluster/link"
	"sless/internal/cluster/podapi"
	"sless/internal/exec/containershim"
	"sless/internal/exec/supervisor"
	"sless/internal/lib/timers"
)

// serve keeps the handler loaded and takes calls until ctx ends, and then lets those in flight finish.
// It replaces a crashed process itself, because the kubelet would back off longer each time.
func serve(ctx context.Context, api operator, spec podapi.Service, given payload) error {
	log := newShipper(api)
	defer log.Close()
	config, err := given.instanceConfig(spec.Limits, spec.Concurrency, containershim.Serve, logs.WithPrefix(log, spec.LogPrefix))
	if err != nil {
		return err
	}
	settings, err := link.TLS(spec.Key)
	if err != nil {
		return err
	}
	listener := given.links
	if listener == nil {
		listener, err = listen(ctx, link.Port)
		if err != nil {
			return err
		}
	}
	m := &processManager{server: link.NewServer(spec.Concurrency, spec.Timeout), config: config, loadLimit: spec.LoadLimit}
	m.loaded = sync.OnceFunc(func() { go answerProbes(ctx, podapi.LoadedPort) }) //nolint:errcheck // if the code has the port, it answers them
	var serving sync.WaitGroup
	serving.Go(func() { m.server.Serve(tls.NewListener(listener, settings)) })
	for failures := 0; ctx.Err() == nil; {
		if m.runOne(ctx) {
			failures = 0
		} else {
			timers.Sleep(ctx, time.Second<<min(failures, 4))
			failures++
		}
	}
	err = listener.Close()
	serving.Wait()
	for _, process := range m.retired {
		<-process.Done()
	}
	return err
}

// processManager starts the pod's handler processes, one after another.
type processManager struct {
	server    *link.Server
	config    supervisor.Config
	loadLimit time.Duration
	// loaded is called after each load.
	loaded func()
	// retired holds the processes that may still be finishing their calls.
	retired []*supervisor.Instance
}

// runOne runs one process until it takes no more calls, and reports whether it ever took one.
func (m *processManager) runOne(ctx context.Context) (used bool) {
	m.server.Withdraw(nil)
	m.clear()
	kills := oomKills()
	process, err := supervisor.Start(m.config)
	if err == nil {
		err = process.Load(ctx, m.loadLimit)
	}
	if err != nil {
		if ctx.Err() == nil {
			m.server.Withdraw(wire.StartFailure(blameMemory(err, kills, m.config.Sandbox.MemoryMB)))
		}
		return false
	}
	m.server.Offer(watched{process, kills, m.config.Sandbox.MemoryMB})
	m.loaded()
	select {
	case <-process.Retired():
	case <-ctx.Done():
	}
	m.server.Withdraw(nil)
	process.Retire()
	m.retired = append(m.retired, process)
	_, used = process.Calls()
	return used
}

// clear cleans up the pod, unless an earlier process still has calls to finish.
// It always waits for an image's own server, because that holds the port.
func (m *processManager) clear() {
	var busy []*supervisor.Instance
	for _, process := range m.retired {
		if inFlight, _ := process.Calls(); inFlight > 0 && m.config.Sandbox.Args[0] != containershim.Path {
			busy = append(busy, process)
		} else {
			<-process.Done()
		}
	}
	if len(m.retired) > 0 && len(busy) == 0 {
		sweep()
	}
	m.retired = busy
}

// watched is a process whose crashes are checked against the kernel's count of kills for memory.
type watched struct {
	*supervisor.Instance
	kills, memoryMB int
}

func (w watched) Call(ctx context.Context, call *wire.Call) (wire.Result, error) {
	result, err := w.Instance.Call(ctx, call)
	return result, blameMemory(err, w.kills, w.memoryMB)
}
