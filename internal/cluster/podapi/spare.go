package podapi

import (
	"encoding/gob"
	"errors"
	"io"
	"time"

	"sless/internal/spec/language"
)

// A spare is a pod that has started with no workload. The operator connects to it once, and sends an Assignment.
// It gives a spare only to a workload whose image has the same agent, so these types may change.

const (
	// SparePort is where a spare waits for its Assignment, over TLS with Spare.Key.
	SparePort = 28754
	// SpareLifetime is when a spare that has no workload exits, so that none outlives an operator that was removed.
	SpareLifetime = time.Hour
	// UnpackCode is the argument with which an agent writes the layers of an Assignment to UnpackedDir.
	// It runs in a container of its own, so that the code's container can mount that folder read-only.
	UnpackCode = "unpack-code"
	// UnpackedDir is the volume that the two containers share.
	UnpackedDir = Dir + "/unpacked"
	// MaxUnpackedMB bounds the files in those layers.
	MaxUnpackedMB = 128
)

// CodeDirs returns the folders that a spare's code sees from UnpackedDir, in place of its image's.
func CodeDirs() []string { return []string{language.CodeDir, language.PythonDepsDir} }

// Spare is the part of a Spec for a spare.
type Spare struct {
	MemoryMB int `json:"memoryMB"`
	// Key is this spare's alone, since the code that it runs later can read it.
	Key []byte `json:"key"`
}

// Assignment is what a workload's own pod would find in its image and its Secrets. It is sent with Request.
type Assignment struct {
	// Spec is JSON.
	Spec []byte
	// Secrets is the data of PackSecrets. It has no files.
	Secrets map[string][]byte
	// Layers are those of the workload's image above the agent's, as gzipped tars.
	Layers [][]byte
}

// Request sends one value, and returns the error of the Answer at the other end.
func Request(conn io.ReadWriter, value any) error {
	if err := gob.NewEncoder(conn).Encode(value); err != nil {
		return err
	}
	var failure string
	if err := gob.NewDecoder(io.LimitReader(conn, 1<<16)).Decode(&failure); err != nil || failure == "" {
		return err
	}
	return errors.New(failure)
}

// Answer passes the value of one Request to handle, and sends back its error.
func Answer[T any](conn io.ReadWriter, handle func(T) error) error {
	var value T
	if err := gob.NewDecoder(conn).Decode(&value); err != nil {
		return err
	}
	failure := ""
	err := handle(value)
	if err != nil {
		failure = err.Error()
	}
	return errors.Join(err, gob.NewEncoder(conn).Encode(failure))
}
