-- Formats 1 to 3. docs/formats.md explains each table.
CREATE TABLE meta (key TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE documents (note BLOB NOT NULL, part INTEGER NOT NULL, bytes BLOB NOT NULL, UNIQUE (note, part));
CREATE TABLE notes (
    id BLOB PRIMARY KEY, epoch INTEGER NOT NULL, heads BLOB NOT NULL, sequence INTEGER NOT NULL,
    path TEXT NOT NULL, claimed INTEGER NOT NULL, born TEXT, state TEXT NOT NULL,
    device BLOB NOT NULL, time INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX notes_by_path ON notes (path);
CREATE TABLE files (
    note BLOB PRIMARY KEY, path TEXT NOT NULL, heads BLOB NOT NULL, hash BLOB NOT NULL,
    size INTEGER NOT NULL, modified INTEGER NOT NULL, stamp INTEGER NOT NULL,
    trusted INTEGER NOT NULL, saved INTEGER NOT NULL, rare TEXT
) WITHOUT ROWID;
CREATE TABLE intents (note BLOB PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE conflicts (note BLOB PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID;
-- The sessions and blobs that a note's history names.
CREATE TABLE mentions (note BLOB NOT NULL, name TEXT NOT NULL, PRIMARY KEY (note, name)) WITHOUT ROWID;
CREATE TABLE agent_views (
    path TEXT NOT NULL, session TEXT NOT NULL, time INTEGER NOT NULL, json TEXT NOT NULL,
    PRIMARY KEY (path, session)
);
