package agent

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"sless/internal/cluster/link"
	"sless/internal/cluster/podapi"
	"sless/internal/exec/sandbox"
	"sless/internal/exec/supervisor"
	"sless/internal/lib/timers"
)

// assignmentTimeout bounds the reading of an assignment.
const assignmentTimeout = 10 * time.Second

// runSpare starts the interpreter, waits to be given one workload, and runs that as the workload's own pod would.
func runSpare(ctx context.Context, api operator, spare podapi.Spare) error {
	unpacker, err := dialUnpacker(ctx, unpackerAddress)
	if err != nil {
		return err
	}
	defer unpacker.Close()
	early, err := startInterpreter(spare.MemoryMB)
	if err != nil {
		return err
	}
	defer early.Discard()
	// A gateway that connects too soon waits in this port's backlog, so it need not try again.
	links, err := listen(ctx, link.Port)
	if err != nil {
		return err
	}
	defer links.Close()
	listener, err := listen(ctx, podapi.SparePort)
	if err != nil {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, podapi.SpareLifetime)
	defer cancel()
	var spec podapi.Spec
	given := payload{programFile: podapi.UnpackedDir + podapi.ProgramFile, early: early, links: links}
	err = awaitAssignment(waiting, listener, spare.Key, func(a podapi.Assignment) error {
		given.secrets = a.Secrets
		return errors.Join(json.Unmarshal(a.Spec, &spec), podapi.Request(unpacker, a.Layers))
	})
	if err != nil && waiting.Err() != nil {
		fmt.Fprintln(os.Stderr, "this spare was not needed")
		return nil
	} else if err != nil {
		return err
	}
	if spec.Service == nil {
		_ = links.Close() // the code may want the port
	}
	return work(ctx, operator{api.url, spec.Token, api.transport}, spec, given, Archive{})
}

func listen(ctx context.Context, port int) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprintf(":%d", port))
}

// startInterpreter starts the shim of a spare's image, with no handler.
func startInterpreter(memoryMB int) (*supervisor.Early, error) {
	var p podapi.Program
	if err := readJSON(podapi.ProgramFile, &p); err != nil {
		return nil, err
	}
	command, err := commandOf(p, memoryMB, 1, "")
	if err != nil {
		return nil, err
	}
	spec := sandbox.Spec{Args: command.Args[:command.Common], Env: command.Env, Dir: "/", MemoryMB: memoryMB}
	return supervisor.StartEarly(&sandbox.Launcher{Unconfined: true}, spec)
}

// awaitAssignment calls accept with the first assignment from a peer that has the key, and closes the listener.
// Other pods of the namespace can connect too, so a peer that stays silent holds up no other.
func awaitAssignment(ctx context.Context, listener net.Listener, key []byte, accept func(podapi.Assignment) error) error {
	settings, err := link.TLS(key)
	if err != nil {
		return err
	}
	conn, err := firstTrusted(ctx, listener, settings)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(assignmentTimeout))
	return podapi.Answer(conn, accept)
}

// firstTrusted returns the first connection that completes its handshake, and closes the listener.
func firstTrusted(ctx context.Context, listener net.Listener, settings *tls.Config) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	trusted := make(chan net.Conn)
	var running sync.WaitGroup
	defer running.Wait()
	defer listener.Close()
	defer cancel()
	running.Go(func() {
		for ctx.Err() == nil {
			plain, err := listener.Accept()
			if err != nil {
				timers.Sleep(ctx, 100*time.Millisecond)
				continue
			}
			running.Go(func() { offerIfTrusted(ctx, tls.Server(plain, settings), trusted) })
		}
	})
	select {
	case conn := <-trusted:
		return conn, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func offerIfTrusted(ctx context.Context, conn *tls.Conn, trusted chan<- net.Conn) {
	ctx, cancel := context.WithTimeout(ctx, assignmentTimeout)
	defer cancel()
	if conn.HandshakeContext(ctx) == nil {
		select {
		case trusted <- conn:
			return
		case <-ctx.Done():
		}
	}
	_ = conn.Close()
}
