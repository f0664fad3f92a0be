// Package app wires sless together. It is the only package that chooses implementations, and the only one that knows the mode.
//
// Serve (one machine) and Operate (Kubernetes) each check the settings and open their backends.
// From there both do the same: newServices wraps the backends, and serve runs on the result.
package app

import (
	"context"
	"os"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"

	v1 "sless/api/v1"
	"sless/internal/cluster/agent"
	"sless/internal/cluster/podapi"
	"sless/internal/control/controller"
	"sless/internal/control/outcomes"
	"sless/internal/control/reconcile"
	"sless/internal/control/workloads"
	"sless/internal/exec/containershim"
	"sless/internal/exec/typescript"
	"sless/internal/front/gateway"
	"sless/internal/front/restapi"
	"sless/internal/lib/stall"
	"sless/internal/machine/procdriver"
	"sless/internal/observe/accesslog"
	"sless/internal/service/capacity"
	"sless/internal/service/events"
	"sless/internal/service/revisions"
)

// RunChild takes over if this process was started under the name of one of the
// binary's other roles, and otherwise returns. main calls it before anything else.
func RunChild() {
	typescript.Main()
	if len(os.Args) > 2 && os.Args[1] == containershim.Path { // without a sandbox, nothing can be mounted at that path
		os.Args = os.Args[1:]
	}
	switch os.Args[0] {
	case procdriver.TaskName:
		procdriver.RunTask()
	case podapi.AgentPath:
		runDNSLoader()
		agent.Main(volumeArchive())
	case containershim.Path:
		containershim.Main()
	}
}

// serve runs the API, the gateway and the controllers until ctx ends, and then lets calls in flight finish.
func (s services) serve(ctx context.Context, f front, ready func() error) error {
	registry := s.registry
	f.origins.Claims = s.blobs
	credentials, stopCredentials := s.openCredentials(f)
	defer stopCredentials()
	access := accesslog.New(s.logs, f.AccessLogRate)
	calls, err := gateway.New(ctx, gateway.Config{
		Store: s.store, Driver: s.driver, Tokens: credentials.tokens, Logs: s.logs, MaxQueue: f.MaxQueue, Metrics: registry,
		PublicURL: f.publicURL, TrustedProxies: f.proxies, Origins: f.origins,
		Issuers: credentials.issuers, Access: access, Tallies: revisions.Tallies{Blobs: s.blobs},
	})
	if err != nil {
		return err
	}
	activity := capacity.NewActivity()
	calls.Instrument(noteCalls(s.observed.gateway, activity))
	s.capacity.SetScaler(calls)
	history := outcomes.NewHistory()
	registry.MustRegister(history)
	bus := events.New(events.Config{
		Queue: s.queue, Store: s.store, Blobs: s.blobs, Functions: calls, Metrics: registry, Quota: s.quotas.Limit,
		QueueRequests: s.queueRequests, Activity: activity, ScheduleSucceeded: history.ScheduleSucceeded,
	})
	defer bus.Close()
	if s.routes != nil {
		s.routes.Connect(func(ctx context.Context, key v1.Key) error {
			bus.Refresh(key)
			return calls.Sync(ctx, key)
		})
	}
	group, ctx := errgroup.WithContext(ctx)
	// Calls that are being drained may still need an instance, so the loops outlast the listener.
	loops, stopLoops := context.WithCancel(context.WithoutCancel(ctx))
	// Waits and the console last for as long as the port takes requests.
	open, endWaits := context.WithCancel(loops)
	defer endWaits()
	api := restapi.New(open, restapi.Config{
		Store: s.store, Tokens: credentials.tokens, Code: s.code, Blobs: s.blobs, Logs: s.logs, Secrets: s.secrets, Quotas: s.quotas,
		Gateway: calls, Bodies: calls, Events: bus, Policies: s.policies, Capacity: s.capacity, SeesRefusals: s.seesRefusals,
		Metrics: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), Telemetry: s.observed.api, Backup: s.backup, Restore: s.restore,
		Identity: credentials.workloads, SignIn: credentials.signIns, Access: access, MayGet: s.mayGet,
		KeysRevoked: func() {
			credentials.issuers.OwnKeysRevoked()
			s.identity.renewTokens()
		},
	})
	whole := calls.Handler(stall.Guard(api, stall.Limit))
	if s.identity.inside != nil {
		s.identity.inside.set(whole)
	}
	pages, err := s.openConsole(open, f, api, credentials.tokens)
	if err != nil {
		stopLoops()
		return err
	}
	controllerMetrics := reconcile.NewMetrics(registry)
	group.Go(pages)
	group.Go(func() error { calls.Run(loops); return nil })
	group.Go(func() error { access.Run(loops); return nil })
	group.Go(func() error { tuneHeap(loops); return nil })
	group.Go(func() error { f.sources.renew(loops); return nil })
	group.Go(func() error {
		return s.lead(loops, func(ctx context.Context) error {
			if !s.migratePolicies(ctx) {
				return nil
			}
			defer s.capacity.ReleaseTasks()
			defer inBackground(ctx, bus.Run)()
			defer s.collect(ctx, f.Keep, bus)()
			base := reconcile.Base{Store: s.store, Metrics: controllerMetrics, Policies: s.policies}
			executor := s.executor(bus)
			reporting := outcomes.New(outcomes.Config{Base: base, Blobs: s.blobs, Events: bus, History: history, Traces: executor.Traces})
			defer inBackground(ctx, reporting.Run)()
			base.Store = reporting
			return controller.Run(ctx, controller.Config{
				Config: workloads.Config{
					Base: base, Traces: executor.Traces,
					Driver: s.driver, Capacity: s.capacity, Builder: s.builder, Code: s.code, Blobs: s.blobs, Logs: s.logs, Secrets: s.secrets,
				},
				DNS: s.dns, Schedules: bus, Workflows: executor, PublicURL: f.publicURL,
				APIHost: f.apiURL.Hostname(), NamespaceDomain: f.origins.Domain, Enforce: s.enforce, Sources: sourcesOf(bus),
			})
		})
	})
	ports := drainer{servers: f.servers(calls, whole), calls: calls, bus: bus, limit: f.DrainTimeout, endWaits: endWaits}
	for _, server := range ports.servers {
		group.Go(server.serve)
	}
	group.Go(func() error {
		defer stopLoops()
		<-ctx.Done()
		return ports.drain(loops)
	})
	group.Go(ready)
	return group.Wait()
}
