package agent

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"sless/internal/backend/logs"
	"sless/internal/backend/wire"
	"sless/internal/cluster/podapi"
	"sless/internal/exec/containershim"
	"sless/internal/exec/sandbox"
	"sless/internal/exec/supervisor"
	"sless/internal/spec/language"
)

// payload is what a pod has been given to run, apart from its spec.
type payload struct {
	programFile string
	// secretsDir holds the secrets, unless it is empty and a spare has been sent them.
	secretsDir string
	secrets    map[string][]byte
	// early and links are the interpreter and the link's port, if a spare has them ready.
	early *supervisor.Early
	links net.Listener
}

// mounted is the payload of a pod that was started for its workload.
func mounted() payload {
	return payload{programFile: podapi.ProgramFile, secretsDir: podapi.SecretsDir}
}

// instanceConfig describes the handler's process. The pod is its sandbox. A watchdog still enforces the
// handler's memory limit, which is lower than the pod's, so that the agent survives to report the failure.
func (given payload) instanceConfig(l podapi.Limits, concurrency int, mode containershim.Mode, log logs.Writer) (supervisor.Config, error) {
	var p podapi.Program
	if err := readJSON(given.programFile, &p); err != nil {
		return supervisor.Config{}, err
	}
	command, err := commandOf(p, l.MemoryMB, concurrency, mode)
	if err != nil {
		return supervisor.Config{}, err
	}
	env := command.Env
	for _, name := range slices.Sorted(maps.Keys(l.Env)) {
		env = append(env, name+"="+l.Env[name])
	}
	secrets := given.secrets
	if given.secretsDir != "" {
		secrets, err = readSecrets(given.secretsDir)
		if err != nil {
			return supervisor.Config{}, err
		}
	}
	return supervisor.Config{
		Launcher:    &sandbox.Launcher{Unconfined: true},
		Sandbox:     sandbox.Spec{Args: command.Args, Env: append(env, secretVariables(secrets)...), Dir: p.Dir, MemoryMB: l.MemoryMB},
		StackSignal: command.StackSignal, Timeout: l.Timeout, Log: log, Masked: slices.Collect(maps.Values(secrets)), Early: given.early,
	}, nil
}

// commandOf returns the command that starts a program, with the variables that come from the image and the pod.
func commandOf(p podapi.Program, memoryMB, concurrency int, mode containershim.Mode) (language.Command, error) {
	command := language.Command{Args: append([]string{containershim.Path, string(mode)}, p.Command...), StackSignal: containershim.StackSignal}
	if launch := p.Launch; launch != nil {
		if launch.Program != "" {
			program, err := exec.LookPath(launch.Program)
			if err != nil {
				return command, fmt.Errorf("the runtime's base image does not have its interpreter: %w", err)
			}
			launch.Program = program
		}
		command = launch.Command(func(dir string) string { return dir }, memoryMB, concurrency)
		if launch.Language == language.Provided {
			command.Args = append([]string{containershim.Path, string(containershim.Lambda)}, command.Args...)
			command.StackSignal = containershim.StackSignal
		}
	}
	defaults := []string{"PATH=/usr/local/bin:/usr/bin:/bin", "LANG=C.UTF-8", "HOME=/tmp", "TMPDIR=/tmp"}
	command.Env = slices.Concat(defaults, p.Env, command.Env, injected(os.Environ()))
	return command, nil
}

// injected returns the variables that a device plugin, or a cloud's webhook for a service account, has given the pod.
func injected(environ []string) []string {
	prefixes := []string{"AWS_", "AZURE_", "GOOGLE_", "NVIDIA_", "CUDA_", "ROCR_", "HIP_", "TPU_", "NEURON_", "PCIDEVICE_"}
	return slices.DeleteFunc(environ, func(entry string) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
}

var oomKillCount = regexp.MustCompile(`(?m)^oom_kill (\d+)$`)

// oomKills counts the processes that the kernel has killed at the pod's memory limit.
func oomKills() int {
	for _, file := range []string{"/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"} {
		data, _ := os.ReadFile(file) // a machine has one of the two
		if match := oomKillCount.FindSubmatch(data); match != nil {
			count, _ := strconv.Atoi(string(match[1]))
			return count
		}
	}
	return 0
}

// blameMemory reports a crash as out of memory if the kernel killed the process before the watchdog could.
func blameMemory(err error, killsBefore, memoryMB int) error {
	failure, ok := errors.AsType[*wire.Failure](err)
	if ok && slices.Contains([]wire.Cause{wire.Crashed, wire.NoLoad, wire.NotStarted}, failure.Cause) && oomKills() > killsBefore {
		outOfMemory := wire.OutOfMemory(memoryMB)
		outOfMemory.Shared = failure.Shared
		return outOfMemory
	}
	return err
}

// sweep resets the pod: it kills stray processes and empties /tmp. It must not be called while an instance runs.
func sweep() {
	if os.Getpid() != 1 { // only the first process of a container may kill all other processes
		return
	}
	_ = syscall.Kill(-1, syscall.SIGKILL)
	for {
		if _, err := syscall.Wait4(-1, nil, 0, nil); err != nil && !errors.Is(err, syscall.EINTR) {
			break
		}
	}
	entries, _ := os.ReadDir("/tmp")
	for _, entry := range entries {
		_ = os.RemoveAll(filepath.Join("/tmp", entry.Name())) // a mount point stays
	}
}
