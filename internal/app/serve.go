package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"time"

	v1 "sless/api/v1"
	"sless/client"
	"sless/internal/backend/blob/folder"
	"sless/internal/backend/driver"
	"sless/internal/lib/fsutil"
	"sless/internal/lib/systemd"
	"sless/internal/machine/datadir"
	"sless/internal/machine/filelogs"
	"sless/internal/machine/procdriver"
	"sless/internal/machine/sqlite"
	"sless/internal/machine/sqlqueue"
	"sless/internal/service/auth"
	"sless/internal/service/codestore"
	"sless/internal/service/events"
	"sless/internal/service/policy"
	"sless/internal/service/signing"
	"sless/internal/spec/fault"
)

// Serve runs everything on this machine until ctx ends. Once the server takes
// requests it calls ready with the settings for an admin's client.
func Serve(ctx context.Context, m Machine, api API, ready func(client.Settings)) error {
	h, err := m.check()
	if err != nil {
		return err
	}
	config, err := api.check()
	if err != nil {
		return err
	}
	dir := h.dir()
	unlock, err := dir.Take()
	if err != nil {
		return err
	}
	defer unlock()
	config.ConsoleReady = announceConsole(dir.Path(datadir.Console), config.ConsoleReady)
	defer os.Remove(dir.Path(datadir.Console))
	f, err := config.open(ctx)
	if err != nil {
		return err
	}
	defer func() { f.close() }()
	if err := errors.Join(dir.Prepare(), h.isolate()); err != nil {
		return err
	}
	if err := f.openPlain(ctx, dir.Path(datadir.CodePort)); err != nil {
		return err
	}
	return h.withBackends(ctx, f, func(b backends) error { return h.serve(ctx, b, f, ready) })
}

// withBackends opens the backends of one machine, calls use, and closes them.
func (h host) withBackends(ctx context.Context, f front, use func(backends) error) error {
	dir := h.dir()
	db, err := sqlite.Open(ctx, dir.Path(datadir.Database))
	if err != nil {
		return err
	}
	defer db.Close()
	blobs := folder.Store(dir.Path(datadir.Blobs))
	policies, stopPolicies, err := openPolicies(ctx, policy.Config{Store: db, Flags: f.Policy}, blobs)
	if err != nil {
		return err
	}
	defer stopPolicies()
	sets, err := h.openSets()
	if err != nil {
		return err
	}
	publisher, err := h.publisher()
	if err != nil {
		return err
	}
	defer publisher.Close()
	networks, stopNetworks := h.networks(f, policies, publisher)
	defer stopNetworks()
	logs := filelogs.New(dir.Path(datadir.Logs))
	code := codestore.Store{Blobs: blobs, TempDir: dir.Path(datadir.Scratch)}
	keys := signing.New(blobs, nil)
	runner, err := procdriver.New(procdriver.Config{
		Launcher: h.launcher, Bundles: h.bundles, Logs: logs, LogDir: dir.Path(datadir.Logs), TaskDir: dir.Path(datadir.Tasks),
		MemoryMB: h.MaxMemoryMB, Spares: procdriver.Spares{Kinds: h.Spares, Stash: h.DataDir}, Networks: networks,
		Identity: procdriver.Identity{Issue: issueTokens(keys), Endpoint: f.codeEndpoint(), Dir: dir.Path(datadir.Scratch)},
	})
	if err != nil {
		return err
	}
	defer runner.Close()
	queue := sqlqueue.New(sqlqueue.Config{Dir: dir.Path(datadir.Queue), Retention: f.queueRetention()})
	defer queue.Close()
	return use(backends{
		rawStore: db, rawDriver: runner, rawCode: code, tokens: auth.Tokens{Store: db, Now: time.Now}, blobs: blobs, logs: logs,
		builder: h.builder(code, dir.Path(datadir.Scratch), networks.Access, logs), sweepBuilds: runner.SweepBuilds,
		images: h.registries().Client(), sets: sets, dns: publisher, queue: queue,
		backup: (&backupWriter{host: h, db: db, sets: sets, queue: queue}).write, newEngine: h.engine, policies: policies,
		buildSlots: h.buildSlots, stepSlots: h.MaxSteps, seesRefusals: !h.launcher.Unconfined,
		queueRequests: events.RequestLimits{Alone: queueRequestsAlone, Shared: queueRequestsShared},
		identity: codeIdentity{keys: keys, renewTokens: runner.RenewTokens, isRunning: func(_ context.Context, w *v1.Workload) (bool, error) {
			return runner.IsRunning(driver.IDOf(w)), nil
		}},
		// The data folder is locked, so this process always leads.
		lead: func(ctx context.Context, control func(context.Context) error) error { return control(ctx) },
	})
}

// serve writes the files through which clients on this machine find the server, and serves until ctx ends.
func (h host) serve(ctx context.Context, b backends, f front, ready func(client.Settings)) error {
	dir, endpoint := h.dir(), f.port.url.String()
	token, err := adminToken(ctx, b.tokens, dir.Path(client.TokenFile))
	if err != nil {
		return err
	}
	s, stop, err := newServices(ctx, b, f.settings)
	if err != nil {
		return err
	}
	defer stop()
	f.publishCertificate(dir.Path(client.CertificateFile))
	// Clients must find this file as soon as the server answers them.
	if err := fsutil.WriteAtomic(dir.Path(client.EndpointFile), []byte(endpoint+"\n"), 0o644); fsutil.IsDiskFull(err) {
		slog.Warn("the disk is full, so clients on this machine may need SLESS_ENDPOINT", "error", err)
	} else if err != nil {
		return err
	}
	if !f.port.held { // else they must find it during a restart too
		defer os.Remove(dir.Path(client.EndpointFile))
	}
	return s.serve(ctx, f, func() error {
		slog.Info("serving", "url", endpoint, "data", h.DataDir, "memoryCeilingMB", h.MaxMemoryMB, "memoryLimits", h.launcher.Limits())
		systemd.Ready()
		ready(client.Settings{Endpoint: endpoint, Token: token, CertificateFile: dir.Path(client.CertificateFile)})
		return nil
	})
}

// adminToken returns the token in the file. If that holds no working one it makes
// a new one, so whoever has the data folder can always get back in.
func adminToken(ctx context.Context, tokens auth.Tokens, file string) (string, error) {
	data, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) { // the token in it may still be in use
		return "", fmt.Errorf("read the admin's token: %w", err)
	}
	secret := strings.TrimSpace(string(data))
	_, err = tokens.Verify(ctx, secret)
	if fault.ReasonOf(err) != v1.ReasonUnauthorized {
		return secret, err
	}
	secret = auth.NewSecret()
	slog.Info("made a new admin token", "file", file)
	return secret, errors.Join(tokens.InstallAdmin(ctx, secret), fsutil.WriteAtomic(file, []byte(secret+"\n"), 0o600))
}
