package machine

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	v1 "sless/api/v1"
	"sless/test/harness"
)

func isSpare(p hostProcess) bool {
	_, err := os.Stat(fmt.Sprintf("/proc/%d/root/.stash", p.pid))
	return err == nil
}

// awaitSpare returns the first process of a spare once there is one.
func awaitSpare(t *testing.T, s *harness.Server) (spare hostProcess) {
	t.Helper()
	harness.Eventually(t, func() error {
		for _, p := range descendantsOf(t, s.Pid()) {
			if isSpare(p) && p.name() != "sless-sandbox" {
				spare, _ = readProcess(p.parent)
				return nil
			}
		}
		return errors.New("there is no spare")
	})
	return spare
}

// view prints what code can find out about its sandbox, and first whether that was a spare.
const view = `grep -qE 'handler\.(py|js)' /proc/$PPID/cmdline && echo new || echo spare
pwd; id; env | sort; ls -A / /tmp; cat /etc/acme/key; echo; touch /file /var/task/file /etc/acme/key
awk '{print $5, $6}' /proc/self/mountinfo | sort; grep -E '^(Cap|NoNewPrivs|Seccomp)' /proc/self/status
[ $(stat -c %u /usr) = 0 ] && echo threads of root that may mount: $(cat /proc/1/task/*/status | grep -cE '^CapPrm:.*[2367abef].....$')`

func TestASpareBecomesTheSandboxThatANewOneWouldBe(t *testing.T) {
	asEachUser(t, func(t *testing.T, s *harness.Server) {
		s.Start(t)
		harness.Apply(t, &s.Installation, harness.Secret(harness.Namespace, "acme", "key", "a=b c"), v1.Ready)
		node := v1.Program{Runtime: "nodejs", Entrypoint: "handler.handle", Inline: map[string]string{
			"handler.js": "exports.handle = ({ sh }) => String(require('child_process').spawnSync(`exec 2>&1; ${sh}`, { shell: true }).stdout)",
		}}
		for _, program := range []v1.Program{shellProgram(t), node} {
			program.Env = map[string]string{"ODD": "two\nlines = é", "EMPTY": "", "PATH": "/bin:/usr/bin", "NODE_ENV": "production"}
			program.SecretEnv, program.SecretFiles = map[string]string{"KEY": "acme/key"}, map[string]string{"/etc/acme/key": "acme/key"}
			look := func() (origin, seen string) {
				url := exposeSpec(t, s, v1.FunctionSpec{Program: program})
				origin, seen, _ = strings.Cut(harness.Do(t, "POST", url, shellEvent(view+"; touch /tmp/left")).Body, "\n")
				return origin, seen
			}
			origin, want := look()
			if origin != "new" || !strings.Contains(want, "KEY=a=b c") {
				t.Fatalf("the first %s sandbox is %s, and sees:\n%s", program.Runtime, origin, want)
			}
			harness.Eventually(t, func() error {
				origin, got := look()
				if diff := cmp.Diff(want, got); diff != "" {
					t.Fatalf("what a %s %s sandbox sees (-want +got):\n%s", origin, program.Runtime, diff)
				} else if origin != "spare" {
					return fmt.Errorf("the sandbox is %s", origin)
				}
				return nil
			})
		}
	})
}

func TestWhatASpareCannotDoANewSandboxDoes(t *testing.T) {
	t.Parallel()
	s := harness.StartServer(t, "--spares=1")
	hour := harness.Python("import time\ndef handle(event): return str(time.localtime(0).tm_hour)")
	wantHour := func(want string) {
		t.Helper()
		if reply := harness.Do(t, "GET", exposeSpec(t, s, v1.FunctionSpec{Program: hour}), ""); reply.Status != 200 || want != "" && reply.Body != want {
			t.Fatalf("the function answers %d %s", reply.Status, reply.Body)
		}
	}
	wantHour("")
	spare := awaitSpare(t, s)
	hour.Env = map[string]string{"TZ": "ABC-7"} // which an interpreter reads as it starts
	wantHour("7")

	if err := syscall.Kill(spare.pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	hour.Env = nil
	wantHour("")

	spare = awaitSpare(t, s)
	hour.MemoryMB = 64 // another kind, which takes the one place
	wantHour("")
	awaitEndOf(t, []hostProcess{spare})
	awaitSpare(t, s)
	all := descendantsOf(t, s.Pid())
	if err := s.Stop(); err != nil || slices.ContainsFunc(all, hostProcess.lives) {
		t.Errorf("a process outlives the server (error: %v)", err)
	}
}
