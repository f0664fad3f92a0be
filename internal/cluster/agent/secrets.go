package agent

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sless/internal/cluster/podapi"
)

// readSecrets returns the data of the Secret that is mounted at dir, if one is. The kubelet has already mounted the secret files.
func readSecrets(dir string) (map[string][]byte, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	data := map[string][]byte{}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") { // the kubelet's own entries
			continue
		}
		data[entry.Name()], err = os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
	}
	return data, nil
}

// secretVariables returns those of a Secret as NAME=VALUE. They are not set on the container, where they would affect the agent too.
func secretVariables(data map[string][]byte) (env []string) {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if name, ok := strings.CutPrefix(key, podapi.VariablePrefix); ok {
			env = append(env, name+"="+string(data[key]))
		}
	}
	return env
}

// copySecretFiles makes copies that only their owner can read.
func copySecretFiles(from, to string) error {
	files, _ := filepath.Glob(filepath.Join(from, podapi.FilePrefix+"*")) // the pattern is valid
	for _, file := range files {
		value, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		// There may be a copy from before a restart of the node, or a folder that the kubelet has made for an earlier container's mount.
		target := filepath.Join(to, filepath.Base(file))
		if err := os.RemoveAll(target); err != nil {
			return err
		}
		if err := os.WriteFile(target, value, 0o400); err != nil {
			return err
		}
	}
	return nil
}
