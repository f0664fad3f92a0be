package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"sless/internal/machine/datadir"

	v1 "sless/api/v1"
	"sless/internal/backend/blob/folder"
	"sless/internal/control/backup"
	"sless/internal/machine/filesecrets"
	"sless/internal/machine/sqlite"
	"sless/internal/machine/sqlqueue"
	"sless/internal/service/events"
)

// Restoration holds the settings of a restore.
type Restoration struct {
	File, DataDir string
	// SecretKeyFile is as in Machine.
	SecretKeyFile string
	// WithoutSecrets leaves out the values of secrets, for a backup whose key is lost.
	WithoutSecrets bool
}

// Restored is what a restore has done.
type Restored struct {
	backup.Header
	backup.Summary
	// Failed lists the jobs and runs that had not finished.
	Failed []v1.Key
	// KeyElsewhere is true if the server must be given the key of the secrets, as the restore was.
	KeyElsewhere bool
}

// Restore makes a data folder from a backup. If it fails, it leaves nothing behind.
func Restore(ctx context.Context, r Restoration) (done Restored, err error) {
	if r.DataDir == "" {
		return done, errors.New("--data is empty: name a folder")
	}
	r.DataDir, err = filepath.Abs(r.DataDir)
	if err != nil {
		return done, err
	}
	if err := r.dir().CheckVacant(); err != nil {
		return done, err
	}
	if r.File == "-" {
		return done, errors.New("a restore must read the backup twice, so standard input will not do: save it as a file")
	}
	if _, err := os.Stat(r.SecretKeyFile); r.SecretKeyFile != "" && !r.WithoutSecrets && err != nil {
		return done, fmt.Errorf("--secret-key-file: %w", err)
	}
	file, err := os.Open(r.File)
	if err != nil {
		return done, err
	}
	defer file.Close()
	done.Header, done.Summary, err = verify(file)
	if err != nil {
		return done, fmt.Errorf("%s %w. Nothing has been written", r.File, err)
	}
	err = r.dir().Restore(func() error { return r.fill(ctx, file, &done) })
	return done, err
}

func (r Restoration) dir() datadir.Dir { return datadir.Dir(r.DataDir) }

// verify reads a whole backup, and goes back to its start.
func verify(file *os.File) (header backup.Header, summary backup.Summary, _ error) {
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return header, summary, errors.New("is not a plain file, which a restore must read twice")
	}
	content, err := backup.NewReader(file)
	if err != nil {
		return header, summary, err
	}
	if content.Format > datadir.Format {
		return header, summary, fmt.Errorf("has the format %d, and this sless knows up to %d: use sless %.40s or a later one",
			content.Format, datadir.Format, content.Version)
	}
	summary, err = content.Verify()
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	return content.Header, summary, err
}

func (r Restoration) fill(ctx context.Context, file io.Reader, done *Restored) error {
	content, err := backup.NewReader(file)
	if err != nil {
		return err
	}
	if err := content.Extract(ctx, r.DataDir, stepOwner()); err != nil {
		return err
	}
	database := r.dir().Path(datadir.Database)
	if _, err := os.Stat(database); err != nil {
		return fmt.Errorf("%s %w", r.File, backup.ErrForeign)
	}
	done.KeyElsewhere, err = r.checkKey()
	if err != nil {
		return err
	}
	db, err := sqlite.Open(ctx, database)
	if err != nil {
		return err
	}
	done.Failed, err = backup.Settle(ctx, db, folder.Store(r.dir().Path(datadir.Blobs)), done.Created)
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	return r.fillQueue(ctx)
}

// checkKey makes sure that the server will be able to read the secrets. A key that is kept elsewhere leaves none in the folder.
func (r Restoration) checkKey() (elsewhere bool, _ error) {
	config, err := Machine{DataDir: r.DataDir, SecretKeyFile: r.SecretKeyFile}.setsConfig()
	if err != nil {
		return false, err
	}
	elsewhere = cmp.Or(r.SecretKeyFile, config.Keys) != ""
	if elsewhere {
		err = os.RemoveAll(r.dir().Path(datadir.SecretsKey))
	}
	if r.WithoutSecrets {
		err = errors.Join(err, os.RemoveAll(config.Dir))
	}
	if err != nil {
		return false, err
	}
	err = filesecrets.Check(config)
	if refusal, ok := errors.AsType[*filesecrets.KeyError](err); ok {
		if !elsewhere {
			refusal.Cause = "is not in the backup"
		}
		return false, fmt.Errorf("the key of the secrets %s. Give the one that the server had at the time with --secret-key-file or %s; "+
			"if it is lost, restore with --without-secrets and set each secret again", refusal.Cause, filesecrets.KeyVariable)
	}
	return elsewhere, err
}

// fillQueue sets no limit on the age of records. The server sets its own when it starts.
func (r Restoration) fillQueue(ctx context.Context) error {
	lines, err := os.Open(r.dir().Path(invocationsFile))
	if err != nil {
		return err
	}
	defer lines.Close()
	q := sqlqueue.New(sqlqueue.Config{Dir: r.dir().Path(datadir.Queue), Unsynced: true})
	defer q.Close()
	return errors.Join(events.Import(ctx, q, lines), os.Remove(lines.Name()))
}
