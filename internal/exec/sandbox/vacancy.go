package sandbox

import (
	"encoding/json"
	"syscall"

	"sless/internal/exec/egress"
)

// The command of a spare that is assigned with Spec.Forks may be a parent, which forks one child after another, and
// stops itself when one has ended. If that child has left nothing behind, the sandbox is vacant: Wait returns although
// the sandbox lives on. If it has left something, the sandbox ends as if the command had exited with status 0.

// IsVacant reports whether the sandbox still lives after Wait. It must then be given to Resume, or be killed and waited for again.
func (p *Process) IsVacant() bool { return p.vacant }

// Resume lets the parent in a vacant sandbox fork again. Wait must be called again.
// It returns false, and does nothing, if the last child has left a mark outside the sandbox.
func (p *Process) Resume() bool {
	if p.spent.Load() || p.cgroup != nil && p.cgroup.killedForMemory() { // that count cannot be reset
		return false
	}
	p.Signal(syscall.SIGCONT)
	return true
}

// SetNetwork replaces the Network of the spec.
func (p *Process) SetNetwork(policy egress.Policy) { p.network.Store(&policy) }

// currentNetwork returns a policy that follows SetNetwork.
func (p *Process) currentNetwork() egress.Policy {
	return egress.Policy{
		Access: func() (access egress.Access) {
			if ask := p.network.Load().Access; ask != nil {
				access = ask()
			}
			return access
		},
		Refused: func(line string) {
			p.spent.Store(true)
			if tell := p.network.Load().Refused; tell != nil {
				tell(line)
			}
		},
	}
}

// vacate is called when the command has stopped.
func (s *supervisor) vacate() {
	left := s.leftovers.Load()
	if left == nil { // it is no parent, and code may stop and continue as it likes
		return
	}
	s.network.Flush()
	if s.network.HasListened() || left.exist(s.pid) { // a port that has had connections stays in use for a minute
		s.finish(report{})
	}
	s.ending.Lock()
	defer s.ending.Unlock()
	_ = json.NewEncoder(s.control).Encode(report{Vacant: true}) // if the other end has gone, the sandbox is about to end
}
