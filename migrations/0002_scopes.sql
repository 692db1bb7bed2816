-- Each row belongs to a scope, which is loaded as a whole when it is first used: a project's id,
-- `gs://BUCKET`, or `/outbox`. The emulator converts `rows` into this table in the same transaction.
CREATE TABLE records (
    scope TEXT NOT NULL,
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (scope, kind, key)
) STRICT;

-- What start-up reads.
CREATE INDEX overview ON records (kind) WHERE kind IN ('projects', 'buckets', 'bucket_uses', 'exports');

CREATE INDEX blob_users ON records (key) WHERE kind = 'blobs';

-- A large commit is written here in slices, and counts from the moment that it is in `accepted`.
-- A null `kind` clears the scope, and a null `json` removes the record.
CREATE TABLE staged (
    position INTEGER PRIMARY KEY,
    commit_id INTEGER NOT NULL,
    scope TEXT NOT NULL,
    kind TEXT,
    key TEXT NOT NULL,
    json TEXT
) STRICT;

CREATE INDEX staged_by_commit ON staged (commit_id);

CREATE TABLE accepted (commit_id INTEGER PRIMARY KEY) STRICT;
