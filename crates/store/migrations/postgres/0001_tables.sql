CREATE TABLE settings (name text COLLATE "C" PRIMARY KEY, value bytea NOT NULL);

CREATE TABLE shards (shard bigint PRIMARY KEY, epoch bigint NOT NULL DEFAULT 0, address text)
    WITH (fillfactor = 50);
INSERT INTO shards (shard) SELECT generate_series(0, 255);

-- How many of each shard's batches are in the tables below. Apart from `shards`, whose rows
-- every commit locks.
CREATE TABLE folds (shard bigint PRIMARY KEY, position bigint NOT NULL DEFAULT 0) WITH (fillfactor = 25);
INSERT INTO folds (shard) SELECT shard FROM shards;

-- Rows live for seconds. Truncating the table's empty end would lock commits out.
CREATE TABLE journal (shard bigint NOT NULL, position bigint NOT NULL, batches bytea NOT NULL)
    WITH (toast_tuple_target = 8160, vacuum_truncate = false, autovacuum_vacuum_scale_factor = 0);
ALTER TABLE journal ALTER batches SET STORAGE EXTERNAL;
CREATE INDEX journal_position ON journal (shard, position);

CREATE TABLE tenants (
    id         bigint PRIMARY KEY,
    name       text COLLATE "C" UNIQUE, -- NULL while the tenant is being deleted
    created_at bigint NOT NULL,
    last_seq   bigint NOT NULL,
    last_at    bigint NOT NULL,
    wake_at    bigint,
    postings   bytea NOT NULL -- the newest part of the term index, too small yet for rows of its own
) WITH (fillfactor = 50);
CREATE INDEX tenants_wake_at ON tenants (wake_at) WHERE wake_at IS NOT NULL;

CREATE TABLE records (
    tenant     bigint NOT NULL,
    key        bytea NOT NULL,
    expires_at bigint,
    value      bytea NOT NULL,
    PRIMARY KEY (tenant, key)
);
CREATE INDEX records_expires_at ON records (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE log (
    tenant   bigint NOT NULL,
    last_seq bigint NOT NULL,
    last_at  bigint NOT NULL,
    details  bigint NOT NULL, -- how many entries still have a detail
    size     bigint NOT NULL, -- bytes before compression
    block    bytea NOT NULL,
    PRIMARY KEY (tenant, last_seq)
) WITH (toast_tuple_target = 8160);
ALTER TABLE log ALTER block SET STORAGE EXTERNAL; -- already compressed

CREATE TABLE terms (
    tenant   bigint NOT NULL,
    term     bigint NOT NULL,
    last_seq bigint NOT NULL,
    seqs     bytea NOT NULL,
    PRIMARY KEY (tenant, term, last_seq)
);
