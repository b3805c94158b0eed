-- The second file. It has a writer of its own, so a fold does not hold up commits.

-- No index: commits only append, and the table is short.
CREATE TABLE IF NOT EXISTS journal (shard INTEGER NOT NULL, position INTEGER NOT NULL, batches BLOB NOT NULL);

CREATE TABLE IF NOT EXISTS pairing (token INTEGER NOT NULL, takes INTEGER NOT NULL);
INSERT INTO pairing SELECT 0, 0 WHERE NOT EXISTS (SELECT 1 FROM pairing);
