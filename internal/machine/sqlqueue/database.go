package sqlqueue

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"sless/internal/backend/queue"
	"sless/internal/lib/fsutil"
	"sless/internal/lib/notify"
	"sless/internal/machine/sqldb"
)

const fileName = "queue.db"

//go:embed migrations
var migrations embed.FS

// database is the open file with its indexes.
type database struct {
	file   *sqldb.DB
	tables map[queue.Table]*table
	// staged belongs to the transaction that is under way.
	staged staged
	// committing is held from just before a commit until the indexes show it.
	committing sync.RWMutex

	// mu guards the tables' indexes. Only the end of a transaction changes them, so a transaction reads them without it.
	mu sync.RWMutex
	// opened is sent the records that each commit has written to Open, under mu.
	opened notify.Hub[[]queue.Summary]
}

// table has the statements and the index of one table.
type table struct {
	name queue.Table
	index

	insert, remove, get, first string
	next, scan                 byNamespace
}

// byNamespace is a query whose parameters are a version and, for the second form, a namespace.
type byNamespace struct{ all, one string }

func (b byNamespace) of(namespace string, after uint64) (query string, args []any) {
	if namespace == queue.AllNamespaces {
		return b.all, []any{after}
	}
	return b.one, []any{after, namespace}
}

const (
	recordColumns  = "version, namespace, id, label, written, data"
	summaryColumns = "version, namespace, id, label, coalesce(length(data), 0)"
	noteVersion    = "INSERT OR REPLACE INTO used_versions VALUES (?, ?)"
	// pageSize is how many rows are read or deleted at a time, so that no connection and no transaction is held for long.
	pageSize = 500
)

func newTable(name queue.Table) *table {
	after := func(columns string, limit int) byNamespace {
		const query = "SELECT %s FROM %s WHERE version > ? %s ORDER BY version LIMIT %d"
		return byNamespace{fmt.Sprintf(query, columns, name, "", limit), fmt.Sprintf(query, columns, name, "AND namespace = ?", limit)}
	}
	return &table{
		name:   name,
		insert: fmt.Sprintf("INSERT INTO %s (%s) VALUES (?, ?, ?, ?, ?, ?)", name, recordColumns),
		remove: fmt.Sprintf("DELETE FROM %s WHERE version = ?", name),
		get:    fmt.Sprintf("SELECT %s FROM %s WHERE version = ?", recordColumns, name),
		first:  fmt.Sprintf("SELECT coalesce(min(version), 0) FROM %s", name),
		next:   after(recordColumns, 1), scan: after(summaryColumns, pageSize),
	}
}

func openDatabase(ctx context.Context, config Config) (_ *database, err error) {
	path := filepath.Join(config.Dir, fileName)
	if err := create(path); err != nil {
		return nil, err
	}
	db := &database{tables: map[queue.Table]*table{}, staged: staged{slots: map[place]slot{}, last: map[*table]uint64{}}}
	prepared := []string{noteVersion}
	for _, name := range []queue.Table{queue.Open, queue.Done, queue.Dead} {
		t := newTable(name)
		db.tables[name] = t
		prepared = append(prepared, t.insert, t.remove, t.get, t.first, t.next.all, t.next.one, t.scan.all, t.scan.one)
	}
	db.file, err = sqldb.Open(ctx, sqldb.Config{
		Path: path, Migrations: migrations, Prepared: prepared, Unsynced: config.Unsynced, BeforeCommit: db.beforeCommit, AfterEnd: db.afterEnd,
	})
	if err != nil {
		return nil, err
	}
	err = db.load(ctx)
	if err == nil {
		err = db.adoptStreams(ctx, config)
	}
	if err != nil {
		return nil, errors.Join(err, db.file.Close())
	}
	return db, nil
}

// create makes an empty file if there is none. SQLite would neither sync a new folder nor close the file to other users.
func create(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := fsutil.WriteAtomic(path, nil, 0o600); err != nil {
		return err
	}
	return os.Chmod(filepath.Dir(path), 0o700) //nolint:gosec // it is a folder
}

// load builds the indexes.
func (db *database) load(ctx context.Context) error {
	for _, t := range db.tables {
		err := db.file.Row("SELECT coalesce(max(version), 0) FROM used_versions WHERE name = ?", string(t.name)).Scan(&t.last)
		if err == nil {
			err = db.scan(ctx, t, queue.AllNamespaces, 0, func(s queue.Summary) bool {
				t.put(s.Key, t.slotOf(s))
				return true
			})
		}
		if err != nil {
			return fmt.Errorf("read the table %s: %w", t.name, err)
		}
	}
	return nil
}
