package machine

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "sless/api/v1"
	"sless/test/harness"
)

// forkedStep says what it has found, and then runs its variable DO. Children of one parent hash a text alike.
const forkedStep = `
import atexit, base64, ctypes, json, os, random, signal, socket, subprocess, sys, time
libc, calls = ctypes.CDLL(None), []
atexit.register(lambda: print("the hook of", os.environ["NAME"], end=""))

def found():
    ipc = [line for kind in ("shm", "sem", "msg") for line in open("/proc/sysvipc/" + kind).readlines()[1:]]
    others = [p for p in os.listdir("/proc") if p.isdigit() and int(p) not in (1, os.getpid(), os.getppid())]
    queue = ["a queue"] if libc.mq_open(b"/left", os.O_RDONLY) >= 0 else []
    ports = [line for line in open("/proc/net/tcp").readlines()[1:] if ":1F90 " in line]
    parent = ["the parent's memory"] if os.access(f"/proc/{os.getppid()}/mem", os.W_OK) else []
    blocked = list(map(str, signal.pthread_sigmask(signal.SIG_BLOCK, ()))) + ([] if os.get_blocking(1) else ["a pipe that does not block"])
    variables = [name for name in os.environ if name.startswith("ONLY_") and name != "ONLY_" + os.environ["NAME"]]
    return os.listdir("/tmp") + os.listdir("/dev/shm") + ipc + others + queue + ports + parent + blocked + variables + calls

def handle(event):
    claims = json.loads(base64.urlsafe_b64decode(open(os.environ["SLESS_TOKEN_FILE"]).read().split(".")[-2] + "=="))
    report = {"parent": str(hash("a")), "found": found(), "random": random.random(), "claims": json.dumps(claims)}
    calls.append("an earlier call")
    exec(os.environ.get("DO", ""))
    return report
`

type stepReport struct {
	Parent, Claims string
	Found          []string
	Random         float64
}

func forkedFunction(t *testing.T, s *harness.Server) string {
	t.Helper()
	program := harness.Python(forkedStep)
	program.TimeoutSec = 120
	return harness.Apply(t, &s.Installation, &v1.Function{Spec: v1.FunctionSpec{Program: program}}, v1.Ready).Name
}

// chainDoing returns a run with a step for each action, and a last one that has all of their results. They use the functions in turn.
func chainDoing(t *testing.T, s *harness.Server, functions []string, actions ...string) *v1.WorkflowRun {
	t.Helper()
	w, all := &v1.Workflow{Spec: v1.WorkflowSpec{Steps: map[string]v1.Step{}}}, []string{}
	for n, action := range append(slices.Clone(actions), "report.update(event['results'])") {
		name := fmt.Sprintf("s%02d", n)
		step := v1.Step{Function: functions[n%len(functions)], After: slices.Clone(all)}
		step.Env = map[string]string{"NAME": name, "ONLY_" + name: "1", "DO": action}
		w.Spec.Steps[name], all = step, append(all, name)
	}
	return harness.RunOf(harness.Apply(t, &s.Installation, w, v1.Ready))
}

// reportsOf runs a chain, and checks that each step has had a start of its own.
func reportsOf(t *testing.T, s *harness.Server, functions []string, actions ...string) (reports []stepReport) {
	t.Helper()
	run := harness.Apply(t, &s.Installation, chainDoing(t, s, functions, actions...), v1.Succeeded)
	data, err := s.Client(t).Result(harness.Context(t), run.ObjectKey())
	var results map[string]map[string]json.RawMessage
	if err := errors.Join(err, json.Unmarshal(data, &results)); err != nil {
		t.Fatal(err)
	}
	log, randoms := s.Logs(t, run), map[float64]bool{}
	for n, action := range actions {
		name := fmt.Sprintf("s%02d", n)
		var report stepReport
		if err := json.Unmarshal(results[fmt.Sprintf("s%02d", len(actions))][name], &report); err != nil {
			t.Fatal(err)
		}
		if len(report.Found) > 0 || randoms[report.Random] || !strings.Contains(report.Claims, `"`+name+`"`) {
			t.Errorf("step %s, which does %q, reports %+v", name, action, report)
		}
		if !slices.ContainsFunc(strings.Split(log, "\n"), func(line string) bool { return strings.Count(line, name) == 2 }) {
			t.Errorf("the exit hook of %s is not logged under that name:\n%s", name, log)
		}
		reports, randoms[report.Random] = append(reports, report), true
	}
	return reports
}

func hasCode(p hostProcess) bool { return p.name() != "sless-sandbox" && !isSpare(p) }

func TestStepsOfOneFunctionAndRunAreForked(t *testing.T) {
	asEachUser(t, func(t *testing.T, s *harness.Server) {
		s.Start(t)
		functions := []string{forkedFunction(t, s), forkedFunction(t, s)} // with the same code
		owners, steps := map[string]string{}, 0
		for run := range 2 {
			for n, report := range reportsOf(t, s, functions, slices.Repeat([]string{"os.set_blocking(1, False)"}, 8)...) {
				owner := fmt.Sprint("function ", n%2, " in run ", run)
				if other, known := owners[report.Parent]; known && other != owner {
					t.Errorf("%s has the parent of %s", owner, other)
				}
				owners[report.Parent] = owner
				steps++
			}
		}
		if len(owners) == steps {
			t.Error("no two steps have had the same parent")
		}
		harness.Eventually(t, func() error {
			for _, runner := range descendantsOf(t, s.Pid()) {
				if runner.name() == "sless-task" && slices.ContainsFunc(descendantsOf(t, runner.pid), hasCode) {
					return errors.New("a parent outlasts the runs")
				}
			}
			return nil
		})
	})
}

func TestAStepThatLeavesAnythingEndsItsSandbox(t *testing.T) {
	asEachUser(t, func(t *testing.T, s *harness.Server) {
		s.Closed = true
		s.Start(t)
		actions := []string{
			"open('/tmp/left', 'w')", "os.mkdir('/dev/shm/left')", "subprocess.Popen(['sleep', '600'], start_new_session=True)",
			"assert libc.shmget(1, 1, 0o1600) >= 0", "assert libc.semget(1, 1, 0o1600) >= 0", "assert libc.msgget(1, 0o1600) >= 0",
			"assert libc.mq_open(b'/left', os.O_CREAT, 0o600, None) >= 0",
			"s = socket.create_server(('127.0.0.1', 8080)); c = socket.create_connection(('127.0.0.1', 8080)); s.accept()[0].close()",
			"assert socket.socket().connect_ex(('127.0.0.1', 9))", "",
		}
		reports := reportsOf(t, s, []string{forkedFunction(t, s)}, actions...)
		for n, report := range reports[1:] {
			if report.Parent == reports[n].Parent {
				t.Errorf("the sandbox is used again after %q", actions[n])
			}
		}
	})
}

func TestAForkedStepFailsAsAnyOther(t *testing.T) {
	t.Parallel()
	s := harness.StartServer(t)
	function := forkedFunction(t, s)
	for action, want := range map[string]string{
		"sys.exit(3)": "exit status 3", "os._exit(0)": "exit status 0", "ctypes.string_at(0)": "segmentation fault",
		"os.kill(os.getpid(), signal.SIGKILL)": "signal: killed", "kept = b'x' * (1 << 30)": "memory", "1 / 0": "ZeroDivisionError",
	} {
		run := harness.Apply(t, &s.Installation, chainDoing(t, s, []string{function}, "", action), v1.Failed)
		if got := run.Status.Steps["s01"].Message; !strings.Contains(got, want) {
			t.Errorf("%s fails with %q, want %q", action, got, want)
		}
	}
}
