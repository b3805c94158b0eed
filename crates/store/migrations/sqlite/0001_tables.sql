-- The token of the journal file that may hold batches which this file lacks; 0 after a clean close.
CREATE TABLE pairing (token INTEGER NOT NULL);
INSERT INTO pairing VALUES (0);

CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL);

CREATE TABLE shards (shard INTEGER PRIMARY KEY, epoch INTEGER NOT NULL DEFAULT 0, address TEXT);
WITH RECURSIVE n(shard) AS (SELECT 0 UNION ALL SELECT shard + 1 FROM n WHERE shard < 255)
INSERT INTO shards (shard) SELECT shard FROM n;

-- How many of each shard's batches are in the tables below.
CREATE TABLE folds (shard INTEGER PRIMARY KEY, position INTEGER NOT NULL DEFAULT 0);
INSERT INTO folds (shard) SELECT shard FROM shards;

CREATE TABLE tenants (
    id         INTEGER PRIMARY KEY,
    name       TEXT UNIQUE, -- NULL while the tenant is being deleted
    created_at INTEGER NOT NULL,
    last_seq   INTEGER NOT NULL,
    last_at    INTEGER NOT NULL,
    wake_at    INTEGER,
    postings   BLOB NOT NULL -- the newest part of the term index, too small yet for rows of its own
);
CREATE INDEX tenants_wake_at ON tenants (wake_at) WHERE wake_at IS NOT NULL;

-- A rowid table: WITHOUT ROWID would read a large value whole to compare its key.
-- No NOT NULL: a statement that can abort halfway first copies every page that it changes.
CREATE TABLE records (tenant INTEGER, key BLOB, expires_at INTEGER, value BLOB, UNIQUE (tenant, key));
CREATE INDEX records_expires_at ON records (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE log (
    tenant   INTEGER NOT NULL,
    last_seq INTEGER NOT NULL,
    last_at  INTEGER NOT NULL,
    details  INTEGER NOT NULL, -- how many entries still have a detail
    size     INTEGER NOT NULL, -- bytes before compression
    block    BLOB NOT NULL,
    UNIQUE (tenant, last_seq)
);

CREATE TABLE terms (
    tenant   INTEGER NOT NULL,
    term     INTEGER NOT NULL,
    last_seq INTEGER NOT NULL,
    seqs     BLOB NOT NULL,
    PRIMARY KEY (tenant, term, last_seq)
) WITHOUT ROWID;
