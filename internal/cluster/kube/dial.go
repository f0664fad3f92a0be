package kube

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/httpstream" //nolint:staticcheck // package spdy still returns its types
	"k8s.io/apimachinery/pkg/util/portforward"
	"k8s.io/client-go/transport/spdy"

	"sless/internal/lib/deadpeer"
)

// DialDirect connects to a pod's own address. The connection fails soon after the pod's node has disappeared.
func DialDirect(ctx context.Context, pod *corev1.Pod, port int) (net.Conn, error) {
	return deadpeer.Dialer(0).DialContext(ctx, "tcp", net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(port)))
}

// DialForwarded connects to a pod through the API server, as kubectl port-forward does.
// It is for an operator outside the cluster's network.
func (c *Cluster) DialForwarded(ctx context.Context, pod *corev1.Pod, port int) (net.Conn, error) {
	transport, upgrader, err := spdy.RoundTripperFor(c.Config)
	if err != nil {
		return nil, err
	}
	address := c.Core.Post().Resource("pods").Namespace(pod.Namespace).Name(pod.Name).SubResource("portforward").URL()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), nil)
	if err != nil {
		return nil, err
	}
	session, _, err := spdy.Negotiate(upgrader, &http.Client{Transport: transport}, request, portforward.PortForwardV1Name)
	if err != nil {
		return nil, err
	}
	var stream httpstream.Stream
	for _, kind := range []string{corev1.StreamTypeError, corev1.StreamTypeData} { // the kubelet waits for both
		header := http.Header{}
		header.Set(corev1.StreamType, kind)
		header.Set(corev1.PortHeader, strconv.Itoa(port))
		header.Set(corev1.PortForwardRequestIDHeader, "0")
		stream, err = session.CreateStream(header)
		if err != nil {
			_ = session.Close()
			return nil, fmt.Errorf("forward a port: %w", err)
		}
	}
	return forwarded{stream, session}, nil
}

// forwarded is a net.Conn without deadlines. The session's own pings detect a dead connection.
type forwarded struct {
	httpstream.Stream
	session httpstream.Connection
}

func (f forwarded) Close() error {
	_ = f.Reset() // this wakes a blocked reader
	return f.session.Close()
}

func (forwarded) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (forwarded) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (forwarded) SetDeadline(time.Time) error      { return nil }
func (forwarded) SetReadDeadline(time.Time) error  { return nil }
func (forwarded) SetWriteDeadline(time.Time) error { return nil }
