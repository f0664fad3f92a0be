-- +goose Up
-- A row is never updated: a write deletes it and adds one with a higher version. written is in Unix nanoseconds.
-- No index has the id, since ids are random and each write would then change a page of its own.
CREATE TABLE open (
    version   INTEGER PRIMARY KEY,
    namespace TEXT NOT NULL,
    id        TEXT NOT NULL,
    written   INTEGER NOT NULL,
    label     TEXT NOT NULL,
    data      BLOB
) STRICT;
CREATE INDEX open_by_namespace ON open (namespace);

CREATE TABLE done (
    version   INTEGER PRIMARY KEY,
    namespace TEXT NOT NULL,
    id        TEXT NOT NULL,
    written   INTEGER NOT NULL,
    label     TEXT NOT NULL,
    data      BLOB
) STRICT;
CREATE INDEX done_by_namespace ON done (namespace);

CREATE TABLE dead (
    version   INTEGER PRIMARY KEY,
    namespace TEXT NOT NULL,
    id        TEXT NOT NULL,
    written   INTEGER NOT NULL,
    label     TEXT NOT NULL,
    data      BLOB
) STRICT;
CREATE INDEX dead_by_namespace ON dead (namespace);

-- A table's next version is above both its rows' and the one here, which is noted when its newest row is deleted.
CREATE TABLE used_versions (
    name    TEXT PRIMARY KEY,
    version INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
