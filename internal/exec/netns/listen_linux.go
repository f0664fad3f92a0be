package netns

import (
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"

	"sless/internal/exec/egress"
	"sless/internal/lib/seccomp"
)

func (b *Broker) bind(call *seccomp.Call, s *socket, asked address) error {
	name, isIP := asked.ip()
	isIP = isIP && asked.family() == s.family
	switch {
	case s.isTCP() && isIP && b.Publish[int(name.Port())] != 0:
		return b.publish(call, s, name)
	case s.ofHost:
		return unix.EINVAL
	case s.family == unix.AF_UNIX:
		return bindUnix(process(call.Thread), s, asked)
	}
	bind := func() error { return asked.apply(unix.SYS_BIND, s.fd) }
	var err error
	if s.isUDP() && isIP {
		err = b.relays.yield(s, name.Port(), bind)
	} else {
		err = bind()
	}
	if bound := s.local(); errors.Is(err, unix.EINVAL) && isIP && bound.Addr() == name.Addr() && bound.Port() != 0 &&
		(name.Port() == 0 || name.Port() == bound.Port()) {
		return nil // a signal has made the program repeat the call
	}
	return err
}

// publish replaces a socket with one that is bound to the port of the host's loopback where the service is reached.
func (b *Broker) publish(call *seccomp.Call, s *socket, name netip.AddrPort) error {
	if port := int(s.local().Port()); s.ofHost && port == b.Publish[int(name.Port())] {
		return nil // a signal has made the program repeat the call
	} else if port != 0 {
		return unix.EINVAL
	}
	fd, err := b.Gate.Publish(name, egress.ListenOptions{
		ReusePort: s.option(unix.SOL_SOCKET, unix.SO_REUSEPORT) != 0, V6Only: s.option(unix.IPPROTO_IPV6, unix.IPV6_V6ONLY) != 0,
	})
	if err != nil {
		return err
	}
	return b.replace(call, s, fd)
}

// isPublished reports whether a socket of the host is one that the gate has bound, or that such a socket has accepted.
func (b *Broker) isPublished(s *socket) bool {
	bound := s.local()
	for _, port := range b.Publish {
		if port != 0 && port == int(bound.Port()) && bound.Addr().Unmap().IsLoopback() {
			return true
		}
	}
	return false
}

func (b *Broker) listen(s *socket, backlog int) error {
	if s.ofHost && !b.isPublished(s) {
		return unix.EINVAL
	}
	err := unix.Listen(s.fd, backlog)
	if err == nil && s.isTCP() && !s.ofHost {
		b.listened[s.local().Port()] = true
		b.hasListened.Store(true)
	}
	return err
}

// HasListened reports whether code has ever listened on a TCP port of the sandbox.
func (b *Broker) HasListened() bool { return b.hasListened.Load() }

// listensOn reports whether code listens on a TCP port, at any address.
func (b *Broker) listensOn(port uint16) bool {
	if !b.listened[port] {
		return false
	}
	if isListenedOn(netip.AddrPortFrom(netip.IPv4Unspecified(), port)) || isListenedOn(netip.AddrPortFrom(netip.IPv6Unspecified(), port)) {
		return true
	}
	delete(b.listened, port)
	return false
}

// isListenedOn reports whether one of the code's TCP listeners overlaps an address.
func isListenedOn(at netip.AddrPort) bool {
	probe, err := bindNew(unix.SOCK_STREAM, at, true)
	if err == nil {
		_ = unix.Close(probe)
	}
	return isInUse(err)
}

// bindNew returns a non-blocking socket of the sandbox's network, bound to any address.
// With reuse, a TCP socket conflicts only with one that listens.
func bindNew(kind int, at netip.AddrPort, reuse bool) (int, error) {
	fd, err := unix.Socket(egress.Family(at.Addr()), kind|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	err = unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_FREEBIND, 1)
	if reuse {
		err = errors.Join(err, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1))
	}
	if err := errors.Join(err, unix.Bind(fd, egress.Sockaddr(at))); err != nil {
		_ = unix.Close(fd)
		return 0, err
	}
	return fd, nil
}
