package app

import (
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	v1 "sless/api/v1"
	"sless/internal/front/gateway"
	"sless/internal/service/capacity"
)

const (
	// clusterBuildSlots is how many build Jobs run at a time.
	clusterBuildSlots = 16
	// The queue of one machine commits all the writes that it gets at a time together, and with many a flood takes all cores.
	// So it gets only a few while several namespaces are at work, which leaves the server free to answer their calls.
	queueRequestsAlone, queueRequestsShared = 128, 3
)

// noteCalls returns instruments that also tell an Activity of each call.
func noteCalls(instruments gateway.Instruments, activity *capacity.Activity) gateway.Instruments {
	observe := instruments.Call
	instruments.Call = func(function v1.Key, status int, took time.Duration) {
		activity.Note(function.Namespace)
		if observe != nil {
			observe(function, status, took)
		}
	}
	return instruments
}

// newBuildSlots returns those of one machine.
func newBuildSlots() *capacity.Pool { return capacity.NewBuildSlots(max(2, runtime.NumCPU()/2)) }

// newScheduler also registers the metrics of the backends' capacity.
func (b backends) newScheduler(registry prometheus.Registerer) *capacity.Scheduler {
	config := capacity.Config{Driver: b.rawDriver, Quota: b.policies.Limit, StepSlots: b.stepSlots}
	if b.routes != nil {
		config.Blobs = b.blobs
	}
	scheduler := capacity.New(config)
	registry.MustRegister(append(scheduler.Collectors(), b.buildSlots)...)
	return scheduler
}
