// Package agent is the first process of every pod that sless makes. It is this same binary,
// added to the pod's image as a layer. In a function's pod it keeps the handler loaded and takes
// calls. In a job's or a step's pod it claims the run and reports how it ended. In a build's pod it
// fetches the source and uploads the output. In a spare it waits to be given a function or a job.
// It has no access to Kubernetes: it talks only to the operator, as package podapi describes.
package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"sless/internal/cluster/podapi"
)

// Main is the agent's main function. It does not return.
func Main(archive Archive) {
	debug.SetMemoryLimit(podapi.OverheadMB << 20 / 2)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	err := run(ctx, archive)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func run(ctx context.Context, archive Archive) error {
	if len(os.Args) == 2 && os.Args[1] == podapi.CopySecretFiles {
		return copySecretFiles(podapi.SecretsDir, podapi.SecretFilesDir)
	}
	if len(os.Args) == 2 && os.Args[1] == podapi.UnpackCode {
		return runUnpacker(ctx)
	}
	var spec podapi.Spec
	if err := readJSON(podapi.SpecDir+"/"+podapi.SpecKey, &spec); err != nil {
		return err
	}
	api := newOperator(spec)
	if err := awaitPolicy(ctx, api, spec.NetworkToken); err != nil {
		return err
	}
	if spec.Spare != nil {
		return runSpare(ctx, api, *spec.Spare)
	}
	return work(ctx, api, spec, mounted(), archive)
}

// work does what a spec says.
func work(ctx context.Context, api operator, spec podapi.Spec, given payload, archive Archive) error {
	stop, err := provideIdentity(ctx, api, &spec)
	if err != nil {
		return err
	}
	defer stop()
	switch {
	case spec.Service != nil:
		return serve(ctx, api, *spec.Service, given)
	case spec.Task != nil:
		return runTask(ctx, api, *spec.Task, given)
	case spec.Step != nil:
		return runStep(ctx, api, step(*spec.Step))
	case spec.Build != nil:
		return runBuild(ctx, api, *spec.Build)
	case spec.Volume != nil:
		return copyVolume(ctx, api, *spec.Volume, archive)
	}
	return errors.New("the pod's spec names no work")
}

func readJSON(file string, into any) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
