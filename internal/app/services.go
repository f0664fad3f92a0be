package app

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"sless/internal/backend/blob"
	"sless/internal/backend/build"
	"sless/internal/backend/dns"
	"sless/internal/backend/driver"
	"sless/internal/backend/logs"
	"sless/internal/backend/queue"
	"sless/internal/backend/secret"
	"sless/internal/backend/store"
	"sless/internal/control/policies"
	"sless/internal/exec/oci"
	"sless/internal/front/restapi"
	"sless/internal/service/auth"
	"sless/internal/service/buildmemo"
	"sless/internal/service/capacity"
	"sless/internal/service/codeartifact"
	"sless/internal/service/codestore"
	"sless/internal/service/events"
	"sless/internal/service/policy"
	"sless/internal/service/quota"
	"sless/internal/service/routesync"
	"sless/internal/service/secrets"
	"sless/internal/service/workflow"
)

// backends are the implementations that one mode has chosen.
type backends struct {
	// rawStore and rawDriver know nothing of quotas or the audit log. Only newServices uses them.
	rawStore  store.Store
	rawDriver driver.Driver
	// rawCode is for reading. New code must go through the services, which apply the quota.
	rawCode codestore.Store

	policies *policy.Policies
	// enforce is nil where policies are enforced within the process.
	enforce policies.Enforce
	// seesRefusals is true where sless itself refuses connections, and so can record them.
	seesRefusals bool

	tokens   auth.Tokens
	identity codeIdentity
	blobs    blob.Store
	logs     logs.Store
	builder  build.Builder
	sets     secret.Sets
	// images looks up tags, and pulls the artifacts that hold code.
	images oci.Registry
	// bases is as in buildmemo.Builder.
	bases string
	// buildSlots is the builder's. stepSlots is 0 where Argo runs the steps.
	buildSlots *capacity.Pool
	stepSlots  int
	// native is nil where there are no native Secrets.
	native secrets.Source
	dns    dns.Publisher
	// queue is nil for an operator that was given none.
	queue queue.Queue
	// queueRequests is as in events.Config.
	queueRequests events.RequestLimits
	// sweepBuilds is retention.Collector's Builds.
	sweepBuilds func(ctx context.Context, uses build.Uses, since time.Time) error
	backup      restapi.Backup
	// restore and mayGet are nil on one machine.
	restore restapi.Restore
	mayGet  restapi.MayGet
	// routes is nil where there is only one replica.
	routes *routesync.Local
	// newEngine makes the mode's workflow engine, which needs the other services.
	newEngine func(services) (workflow.Engine, error)
	// lead calls control for as long as this process is the one that may run the controllers.
	lead func(ctx context.Context, control func(context.Context) error) error
}

// services is what the API, the gateway and the controllers work with. No field changes after newServices.
type services struct {
	backends
	// store, driver and code apply the quotas, and store also records its writes.
	store    store.Store
	driver   driver.Driver
	code     codestore.Store
	quotas   *quota.Quotas
	capacity *capacity.Scheduler
	secrets  secrets.Service
	engine   workflow.Engine
	registry *prometheus.Registry
	observed observation
}

// newServices is the only place where backends are wrapped. Call stop before the backends are closed.
func newServices(ctx context.Context, b backends, config settings) (_ services, stop func(), _ error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scheduler := b.newScheduler(registry)
	quotas, stopQuotas := quota.New(quota.Config{Store: b.rawStore, Blobs: b.blobs, UsedMemoryMB: scheduler.UsedMB, Policies: b.policies})
	observed, err := b.observe(ctx, quotas.Store, config.Telemetry, registry)
	if err != nil {
		stopQuotas()
		scheduler.Close()
		return services{}, nil, err
	}
	stop = func() {
		scheduler.Close()
		observed.stop()
		stopQuotas()
	}
	secretService := config.sources.service
	secretService.Store, secretService.Sets, secretService.Native = observed.store, b.sets, b.native
	secretService.Policies = b.policies
	s := services{
		backends: b, store: observed.store, driver: scheduler, code: codestore.Store{Blobs: quotas.Code, TempDir: b.rawCode.TempDir},
		quotas: quotas, capacity: scheduler, secrets: secretService, registry: registry, observed: observed,
	}
	s.builder = buildmemo.Builder{
		Builder: codeartifact.Builder{Builder: b.builder, Code: s.code, Registry: b.images}, Blobs: b.blobs, Registry: b.images, Bases: b.bases,
	}
	s.engine, err = b.newEngine(s)
	if err != nil {
		stop()
		return services{}, nil, err
	}
	return s, stop, nil
}
