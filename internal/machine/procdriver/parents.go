package procdriver

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"sless/internal/exec/sandbox"
	"sless/internal/exec/supervisor"
)

// parentLinger is how long a runner that has no task keeps its parents.
const parentLinger = 2 * time.Second

// parent is a runner's sandbox for the tasks of one family.
type parent struct {
	supervisor.Parent
	// key is the same for all tasks that it can run.
	key string
	// parked is where the folder that the sandbox has mounted for its token is kept between two tasks.
	parked string
}

// parents holds those of one runner, from the least to the most recently used.
type parents struct {
	waiting []*parent
	made    int
}

// familyKey returns "" if a task cannot be forked.
func (a assignment) familyKey() string {
	config := a.Instance
	if a.Family == "" || config.Common == nil || a.Spares.Kinds == 0 {
		return ""
	}
	spec := config.Sandbox
	spec.Env, spec.Mounts = spec.Env[:config.Common.Env], slices.Clone(spec.Mounts)
	for i, m := range spec.Mounts {
		if m.Target == tokenTarget {
			spec.Mounts[i] = sandbox.Mount{Target: tokenTarget}
		}
	}
	slices.SortFunc(config.Masked, slices.Compare)
	key, _ := json.Marshal([]any{a.Family, spec, config.Masked}) // plain data always has a JSON form
	return string(key)
}

// take returns the parent for a task, which has no sandbox yet if the task is the first of its family. It may return nil.
func (ps *parents) take(a assignment) *parent {
	key := a.familyKey()
	if key == "" {
		return nil
	}
	at := slices.IndexFunc(ps.waiting, func(p *parent) bool { return p.key == key })
	if at < 0 {
		ps.made++
		return &parent{key: key, parked: filepath.Join(a.TokenDir, fmt.Sprintf("parked-token-%d-%d", os.Getpid(), ps.made))}
	}
	p := ps.waiting[at]
	ps.waiting = slices.Delete(ps.waiting, at, at+1)
	if p.lendTokenFolder(a.Folder) != nil {
		p.discard()
	}
	return p
}

// lendTokenFolder puts the mounted folder in the place of a task's own, where the server renews the token and removes it.
func (p *parent) lendTokenFolder(task taskFolder) error {
	own := task.path(tokenFolder)
	replaced := own + ".replaced"
	if err := os.Rename(own, replaced); err != nil {
		return err
	}
	if err := os.Rename(p.parked, own); err != nil {
		return errors.Join(err, os.Rename(replaced, own))
	}
	err := os.Link(filepath.Join(replaced, tokenName), filepath.Join(own, tokenName))
	if errors.Is(err, os.ErrExist) { // the server has just renewed it
		err = nil
	}
	return errors.Join(err, os.RemoveAll(replaced))
}

// put keeps a parent whose task has ended, if it has a sandbox. It must be called before the outcome is written.
func (ps *parents) put(p *parent, a assignment) {
	if p == nil || !p.IsWaiting() {
		return
	}
	if os.Rename(a.Folder.path(tokenFolder), p.parked) != nil || os.Remove(filepath.Join(p.parked, tokenName)) != nil {
		p.discard()
		return
	}
	ps.waiting = append(ps.waiting, p)
	ps.trim(a.Spares.Kinds)
}

func (ps *parents) trim(most int) {
	for len(ps.waiting) > most {
		ps.waiting[0].discard()
		ps.waiting = ps.waiting[1:]
	}
}

func (p *parent) discard() {
	p.Discard()
	_ = os.RemoveAll(p.parked) // or the next server does
}
