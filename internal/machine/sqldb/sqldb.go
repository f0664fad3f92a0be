// Package sqldb opens an SQLite file, and commits the writes that wait for it together. Only one process may have the file open.
package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"sync"
	"syscall"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// sharedConnections is how many reads can run at a time, or one fewer beside a commit.
const sharedConnections = 4

// Config describes a database.
type Config struct {
	// Path is absolute.
	Path string
	// Migrations has goose's files in its folder "migrations".
	Migrations fs.FS
	// Prepared lists the statements that are compiled only once.
	Prepared []string
	// Unsynced is for a caller that fills the file, and syncs it itself after Close.
	Unsynced bool

	// BeforeCommit, if set, adds the last statements to a transaction that has changed something.
	BeforeCommit func(*Tx) error
	// AfterEnd, if set, is called after each transaction, before its writes return and before the next one begins.
	AfterEnd func(committed bool)
}

// DB may be used from several goroutines.
type DB struct {
	config   Config
	pool     *sql.DB
	prepared map[string]*sql.Stmt
	// turn is a lock that the goroutine which commits holds. Writers wait for it here, where SQLite would have them poll.
	turn chan struct{}

	mu      sync.Mutex
	waiting []*write
}

// Open opens or makes a database, and brings its schema up to date.
func Open(ctx context.Context, config Config) (*DB, error) {
	db, err := open(ctx, config, "locking_mode(NORMAL)", sharedConnections)
	if errors.Is(err, syscall.ENOSPC) {
		// Several connections share the log's index through a file. One alone can keep it in memory, and so read on a full disk.
		slog.Warn("the disk is full, so the database serves one request at a time until the next start")
		return open(ctx, config, "locking_mode(EXCLUSIVE)", 1)
	}
	return db, err
}

func open(ctx context.Context, config Config, mode string, connections int) (*DB, error) {
	synchronous := "synchronous(FULL)"
	if config.Unsynced {
		synchronous = "synchronous(OFF)"
	}
	dsn := url.URL{Scheme: "file", Path: config.Path, RawQuery: url.Values{
		"_pragma": {"busy_timeout(10000)", mode, synchronous},
		"_txlock": {"immediate"},
	}.Encode()}
	pool, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	db := &DB{config: config, pool: pool, prepared: map[string]*sql.Stmt{}, turn: make(chan struct{}, 1)}
	if err := db.setUp(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", config.Path, withErrno(err)), pool.Close())
	}
	return db, nil
}

func (db *DB) setUp(ctx context.Context) error {
	if _, err := db.pool.ExecContext(ctx, "PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	if err := db.migrate(ctx); err != nil {
		return err
	}
	for _, query := range db.config.Prepared {
		statement, err := db.pool.PrepareContext(ctx, query)
		if err != nil {
			return err
		}
		db.prepared[query] = statement
	}
	return nil
}

func (db *DB) migrate(ctx context.Context) error {
	files, err := fs.Sub(db.config.Migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db.pool, files)
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if stored > known {
		return fmt.Errorf("its format is version %d and this sless knows up to %d: use the newer sless that wrote it", stored, known)
	}
	_, err = provider.Up(ctx)
	return err
}

// Close closes the database.
func (db *DB) Close() error { return db.pool.Close() }

// Row reads one row of what is committed. It is not cancelled, since watching a context costs more than the read.
func (db *DB) Row(query string, args ...any) *sql.Row {
	if statement := db.prepared[query]; statement != nil {
		return statement.QueryRowContext(context.Background(), args...)
	}
	return db.pool.QueryRowContext(context.Background(), query, args...)
}

// Rows reads rows of what is committed. The caller holds a connection until it closes them.
func (db *DB) Rows(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if statement := db.prepared[query]; statement != nil {
		return statement.QueryContext(ctx, args...)
	}
	return db.pool.QueryContext(ctx, query, args...)
}

// Snapshot writes a copy of the database to a new file, and then calls meanwhile. Writes wait for both, and reads go on.
func (db *DB) Snapshot(ctx context.Context, path string, meanwhile func() error) error {
	db.turn <- struct{}{}
	defer func() { <-db.turn }()
	if _, err := db.pool.ExecContext(ctx, "VACUUM INTO ?", path); err != nil {
		return fmt.Errorf("copy the database: %w", err)
	}
	return meanwhile()
}

// withErrno adds ENOSPC to the error of a full disk, so that callers recognise it as they do for a file.
func withErrno(err error) error {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if ok && (failure.Code() == codes.SQLITE_FULL || failure.Code() == codes.SQLITE_IOERR_SHMSIZE) {
		return fmt.Errorf("%w: %w", err, syscall.ENOSPC)
	}
	return err
}
