package procdriver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	v1 "sless/api/v1"
	"sless/internal/backend/driver"
	"sless/internal/exec/sandbox"
	"sless/internal/exec/supervisor"
	"sless/internal/lib/notify"
)

// Identity gives code its token. With its zero value, code gets none.
type Identity struct {
	Issue driver.IssueToken
	// Endpoint is where code reaches the API.
	Endpoint string
	// Dir holds the tokens of instances. It must be in the stash of spares, and be emptied before the driver starts.
	Dir string
}

const (
	// tokenTarget is where a sandbox has the folder of its token. A folder is mounted, so that the file can be replaced.
	tokenTarget = "/.sless/identity"
	tokenName   = "token"
	// tokenFolder holds a task's token, within its own folder.
	tokenFolder = "identity"
	// renewalCheck is how often the tokens are looked at. Their age is by the wall clock, which goes on while a machine sleeps.
	renewalCheck = 10 * time.Second
)

// tokenFiles keeps the tokens of running code fresh.
type tokenFiles struct {
	Identity
	renewNow notify.Signal
	// instances counts the folders that have been named for instances.
	instances atomic.Int64

	mu sync.Mutex
	// held maps each folder to its token.
	held map[string]*tokenFile
}

type tokenFile struct {
	holder v1.Workload
	// renewAt is in Unix seconds.
	renewAt atomic.Int64
}

// hold writes a workload's token to a folder, and renews it until release is called.
// It reports whether the folder exists. On a full disk, code runs without a token.
func (t *tokenFiles) hold(ctx context.Context, dir string, holder v1.Workload) bool {
	if t.Issue == nil {
		return false
	}
	err := os.Mkdir(dir, 0o755)
	if err == nil {
		err = os.Chmod(dir, 0o755) // whatever the umask is
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		slog.Warn("code is started without a token", "object", holder.Owner.String(), "error", err)
		return false
	}
	file := &tokenFile{holder: holder}
	t.write(ctx, dir, file)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.held[dir] = file
	return true
}

// release removes a token with its folder.
func (t *tokenFiles) release(dir string) {
	t.mu.Lock()
	delete(t.held, dir)
	t.mu.Unlock()
	for _, name := range []string{tokenName, "." + tokenName, ""} { // RemoveAll would need a free descriptor
		_ = os.Remove(filepath.Join(dir, name)) // a token is of no use once its code has ended
	}
}

// write does not sync, since a first call waits for it and no token is needed after the machine has crashed.
func (t *tokenFiles) write(ctx context.Context, dir string, file *tokenFile) {
	partial := filepath.Join(dir, "."+tokenName)
	token, err := t.Issue(ctx, file.holder)
	if err == nil {
		err = errors.Join(os.WriteFile(partial, []byte(token), 0o644), os.Chmod(partial, 0o644))
	}
	if err == nil {
		err = os.Rename(partial, filepath.Join(dir, tokenName))
	}
	if err == nil {
		file.renewAt.Store(time.Now().Add(driver.TokenRenewal).Unix())
		return
	}
	file.renewAt.Store(0)
	if !errors.Is(err, fs.ErrNotExist) && ctx.Err() == nil {
		slog.Warn("the token of running code cannot be written, which will be tried again", "object", file.holder.Owner.String(), "error", err)
	}
}

// renew replaces the tokens that are due until ctx ends.
func (t *tokenFiles) renew(ctx context.Context) {
	for tick := time.Tick(renewalCheck); ; {
		all := false
		select {
		case <-ctx.Done():
			return
		case <-t.renewNow:
			all = true
		case <-tick:
		}
		t.mu.Lock()
		held := maps.Clone(t.held)
		t.mu.Unlock()
		for dir, file := range held {
			if all || time.Now().Unix() >= file.renewAt.Load() {
				t.write(ctx, dir, file)
			}
		}
	}
}

// RenewTokens has all running code given new tokens, without waiting for that.
func (d *Driver) RenewTokens() { d.tokens.renewNow.Raise() }

func (t *tokenFiles) instanceDir() string {
	return filepath.Join(t.Dir, fmt.Sprint("token-", t.instances.Add(1)))
}

// configure returns how to start a workload, whose token it keeps in a folder from now on.
func (d *Driver) configure(w driver.Workload, tokenDir string) (supervisor.Config, error) {
	if !d.tokens.hold(d.life, tokenDir, w.Holder()) {
		return d.config.Bundles.Instance(d.config.Launcher, w)
	}
	mounts := []sandbox.Mount{{Source: tokenDir, Target: tokenTarget}}
	file := filepath.Join(d.config.Launcher.Path(mounts, tokenTarget), tokenName)
	w.Env = driver.WithIdentity(w.Env, d.tokens.Endpoint, w.ID.Owner.Namespace, file)
	config, err := d.config.Bundles.Instance(d.config.Launcher, w)
	config.Sandbox.Mounts = append(config.Sandbox.Mounts, mounts...)
	return config, err
}

// IsRunning reports whether a workload has a process, or is about to.
func (d *Driver) IsRunning(id driver.ID) bool {
	held := d.Holding(id)
	return held.Count > 0 || held.Stopping > 0
}
