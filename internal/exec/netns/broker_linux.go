package netns

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"sless/internal/exec/egress"
	"sless/internal/lib/notify"
	"sless/internal/lib/rtnetlink"
	"sless/internal/lib/seccomp"
)

// The sandbox's own addresses. Without them the C library would take it for a machine with no network.
var (
	// ownIPv4 is the dummy address of RFC 7600, which no network routes.
	ownIPv4 = netip.AddrFrom4([4]byte{192, 0, 0, 8})
	ownIPv6 = netip.AddrFrom16([16]byte{0xfd, 's', 'l', 'e', 's', 's', 15: 1})
)

// Config describes a sandbox's network.
type Config struct {
	Gate *egress.Client
	// Nameservers are those of the sandbox's /etc/resolv.conf.
	Nameservers []netip.Addr
	// Publish maps TCP ports that the code listens on to ports of the host's loopback, or to 0 for one that stays inside.
	Publish map[int]int
}

// Broker makes the network calls of a sandbox's code. Its goroutines end with the process.
type Broker struct {
	Config
	// namespace is the cookie that tells the sandbox's sockets from the host's.
	namespace uint64
	listener  seccomp.Listener
	// begun is closed once listener is set.
	begun   chan struct{}
	changed notify.Signal
	dns     *resolver
	relays  *relays
	// hasListened is set by the first entry of listened.
	hasListened atomic.Bool

	// These belong to the thread that answers calls.

	// listened has the TCP ports on which code has listened. It may have stopped since.
	listened map[uint16]bool
	// epolls has each descriptor number that an epoll instance has had, in any process.
	epolls map[int]bool
	// defaults has the options of a new socket of each family.
	defaults map[int][]string
}

// Start sets up the calling process's new network namespace. It needs the capabilities for that, and the sandbox's /proc.
func Start(config Config) (*Broker, error) {
	b := &Broker{
		Config: config, begun: make(chan struct{}), changed: notify.NewSignal(), dns: newResolver(config.Gate, config.Nameservers),
		listened: map[uint16]bool{}, epolls: map[int]bool{}, defaults: map[int][]string{},
	}
	if err := configure(); err != nil {
		return nil, err
	}
	var err error
	b.namespace, err = namespaceCookie()
	if err != nil {
		return nil, fmt.Errorf("it takes Linux 5.14: %w", err)
	}
	b.relays = newRelays(b)
	return b, errors.Join(b.startThread(b.answerCalls), b.startThread(b.followPolicy))
}

func configure() error {
	kernel, err := rtnetlink.Dial()
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer kernel.Close()
	if err := errors.Join(kernel.RaiseLoopback(), kernel.AddLoopbackAddress(ownIPv4), kernel.RouteAllToLoopback(ownIPv4)); err != nil {
		return fmt.Errorf("set up the loopback device: %w", err)
	}
	if kernel.AddLoopbackAddress(ownIPv6) != nil { // the kernel has no IPv6
		return nil
	}
	return os.NewSyscallError("route IPv6", kernel.RouteAllToLoopback(ownIPv6))
}

func namespaceCookie() (uint64, error) {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(socket)
	return unix.GetsockoptUint64(socket, unix.SOL_SOCKET, unix.SO_NETNS_COOKIE)
}

// startThread runs work after Begin, on a thread of its own. That thread has the code's user, and keeps the
// capabilities to inspect a program that is not dumpable, to bind a low port, and to report an error with ICMP.
func (b *Broker) startThread(work func()) error {
	const needed = 1<<unix.CAP_SYS_PTRACE | 1<<unix.CAP_NET_BIND_SERVICE | 1<<unix.CAP_NET_RAW
	prepared := make(chan error)
	go func() {
		runtime.LockOSThread()
		// It takes on the working folder and the umask of each caller that binds a Unix socket.
		prepared <- errors.Join(unix.Prctl(unix.PR_SET_KEEPCAPS, 1, 0, 0, 0), unix.Unshare(unix.CLONE_FS))
		<-b.begun
		keep := [2]unix.CapUserData{{Effective: needed, Permitted: needed}}
		_ = unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &keep[0]) // it may drop what it has
		blockSignals()
		work()
	}()
	return <-prepared
}

// blockSignals keeps signals from interrupting the calling thread, which must be locked.
func blockSignals() {
	var all unix.Sigset_t
	for i := range all.Val {
		all.Val[i] = ^all.Val[i]
	}
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &all, nil) // the arguments are valid
}

// Begin puts the calling thread, and all that it starts, under the Broker. The process must have its final user.
func (b *Broker) Begin() (err error) {
	b.listener, err = seccomp.Listen(filter())
	if err == nil {
		close(b.begun)
	}
	return err
}

// Recheck ends the connections that the policy no longer allows. It does not wait for that.
func (b *Broker) Recheck() { b.changed.Raise() }

// Flush passes on the datagrams that code has sent. Call it before the sandbox ends.
func (b *Broker) Flush() {
	// The calling thread may be under the filter, and its calls would wait for the relays that it has locked.
	var elsewhere sync.WaitGroup
	elsewhere.Go(b.relays.flush)
	elsewhere.Wait()
}

func (b *Broker) answerCalls() {
	for {
		call, err := b.listener.Receive()
		if err != nil {
			continue // the caller was interrupted or has ended
		}
		switch call.Number {
		case unix.SYS_CONNECT, unix.SYS_BIND, unix.SYS_LISTEN:
			if err := b.emulate(call); !errors.Is(err, errAnswerFollows) {
				call.Finish(err)
			}
		case unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_SENDMMSG:
			if err := b.prepareSend(call); err != nil {
				call.Finish(err)
			} else {
				call.Continue()
			}
		case unix.SYS_EPOLL_CREATE1, sysEpollCreate:
			if err := b.createEpoll(call); err != nil {
				call.Finish(err)
			}
		}
	}
}

// errAnswerFollows is the outcome of a call that another goroutine will finish.
var errAnswerFollows = errors.New("the answer follows")

// emulate makes a connect, a bind or a listen on the code's behalf.
func (b *Broker) emulate(call *seccomp.Call) error {
	s, err := b.socketOf(call)
	if err != nil {
		return err
	}
	defer s.close()
	if call.Number == unix.SYS_LISTEN {
		return b.listen(s, call.Int(1))
	}
	address, err := readAddress(call, call.Arguments[1], call.Int(2))
	if err != nil {
		return err
	}
	if call.Number == unix.SYS_BIND {
		return b.bind(call, s, address)
	}
	return b.connect(call, s, address)
}

// isOwn reports whether an address is the sandbox's. The host may have it too.
func isOwn(address netip.Addr) bool {
	return address.IsLoopback() || address == ownIPv4 || address == ownIPv6
}
