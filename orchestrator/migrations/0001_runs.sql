-- SQLite and PostgreSQL both take this. Times are milliseconds since 1970, dollars are decimal text.

-- What all replicas must agree on.
CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

-- One row: when a replica last checked the leases.
CREATE TABLE pulse (beat_at BIGINT NOT NULL);
INSERT INTO pulse (beat_at) VALUES (0);

-- What each address has lately tried without a token.
CREATE TABLE tries (
    address TEXT PRIMARY KEY,
    since BIGINT NOT NULL,
    tries BIGINT NOT NULL
);

CREATE TABLE devices (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    state TEXT NOT NULL,
    token_sha256 TEXT NOT NULL UNIQUE,
    approved_by TEXT NOT NULL,
    paired_at BIGINT NOT NULL,
    seen_at BIGINT,
    profile TEXT,
    rotated_at BIGINT
);

-- A device's tokens beside its present one: those that it has not used yet, and the one that it has just left.
CREATE TABLE spare_tokens (
    sha256 TEXT PRIMARY KEY,
    device TEXT NOT NULL REFERENCES devices (id),
    issued_at BIGINT NOT NULL,
    -- Null for one that is not used yet.
    ends_at BIGINT
);
CREATE INDEX spare_tokens_by_device ON spare_tokens (device);

CREATE TABLE enrolments (
    token_sha256 TEXT PRIMARY KEY,
    made_by TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE pairings (
    code_sha256 TEXT PRIMARY KEY,
    user_code TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    address TEXT NOT NULL,
    state TEXT NOT NULL,
    decided_by TEXT,
    polled_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE designs (
    name TEXT NOT NULL,
    version BIGINT NOT NULL,
    source TEXT NOT NULL,
    definition TEXT NOT NULL,
    saved_by TEXT NOT NULL,
    saved_at BIGINT NOT NULL,
    PRIMARY KEY (name, version)
);

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    -- The first run on this branch. Its row is the lock for all of them.
    lineage TEXT NOT NULL,
    follows TEXT,
    design TEXT NOT NULL,
    version BIGINT NOT NULL,
    repository TEXT NOT NULL,
    environment TEXT,
    title TEXT NOT NULL,
    issue BIGINT,
    reviewers TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- These three follow from the history.
    status TEXT NOT NULL,
    pull_request TEXT,
    state TEXT NOT NULL,
    task TEXT NOT NULL
);
CREATE INDEX runs_by_age ON runs (created_at, id);
CREATE INDEX runs_by_lineage ON runs (lineage);
CREATE INDEX runs_by_status ON runs (status, created_at, id);
CREATE INDEX runs_by_issue ON runs (issue) WHERE issue IS NOT NULL;
CREATE INDEX runs_by_pull_request ON runs (pull_request) WHERE pull_request IS NOT NULL;

CREATE TABLE history (
    run TEXT NOT NULL REFERENCES runs (id),
    number BIGINT NOT NULL,
    happened_at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    event TEXT NOT NULL,
    PRIMARY KEY (run, number)
);

CREATE TABLE attempts (
    id TEXT PRIMARY KEY,
    run TEXT NOT NULL REFERENCES runs (id),
    lineage TEXT NOT NULL,
    number BIGINT NOT NULL,
    phase TEXT NOT NULL,
    -- queued, running, finished, lost; or withdrawn before it ever ran.
    state TEXT NOT NULL,
    needs TEXT NOT NULL,
    queued_at BIGINT NOT NULL,
    stranded_at BIGINT,
    device TEXT REFERENCES devices (id),
    claim_key TEXT,
    claimed_at BIGINT,
    lease_until BIGINT,
    -- Set by the first upload, after which the device cannot hand the attempt back.
    uploading BIGINT NOT NULL DEFAULT 0,
    cancelled BIGINT NOT NULL DEFAULT 0,
    environment TEXT,
    month TEXT,
    cap TEXT,
    -- Why the cap is less than the phase wanted, if it is.
    shortfall TEXT,
    -- The cap, until what was really spent is known.
    reserved TEXT,
    finished_at BIGINT,
    inputs TEXT NOT NULL,
    result TEXT,
    receipt TEXT,
    log_length BIGINT NOT NULL DEFAULT 0,
    -- This much of the log is in objects, and the rest in log_pieces.
    log_sealed BIGINT NOT NULL DEFAULT 0,
    -- Set once all of a finished log is sealed. No index names the two above, so that an append writes none.
    log_stored BIGINT NOT NULL DEFAULT 0,
    -- kept; past retention, expiring until its objects are deleted, then expired.
    files TEXT NOT NULL DEFAULT 'kept'
);
CREATE UNIQUE INDEX attempts_by_run ON attempts (run, number);
CREATE INDEX attempts_by_lineage ON attempts (lineage);
CREATE INDEX attempts_queued ON attempts (queued_at, id) WHERE state = 'queued';
CREATE INDEX attempts_running ON attempts (device) WHERE state = 'running';
CREATE INDEX attempts_reserving ON attempts (environment, month) WHERE reserved IS NOT NULL;
CREATE INDEX attempts_cancelled ON attempts (id) WHERE state = 'running' AND cancelled = 1;
CREATE INDEX attempts_unsealed ON attempts (finished_at) WHERE finished_at IS NOT NULL AND log_stored = 0;
CREATE INDEX attempts_with_files ON attempts (files, queued_at);
CREATE INDEX attempts_with_receipts ON attempts (queued_at) WHERE receipt IS NOT NULL;

-- The end of a log. No piece crosses from one block into the next.
CREATE TABLE log_pieces (
    attempt TEXT NOT NULL REFERENCES attempts (id),
    -- The offset just past its last byte.
    ends_at BIGINT NOT NULL,
    bytes BYTEA NOT NULL,
    PRIMARY KEY (attempt, ends_at)
);

-- An attempt's artefacts lie end to end in one object, in the order of the manifest.
CREATE TABLE uploads (
    attempt TEXT PRIMARY KEY REFERENCES attempts (id),
    object TEXT NOT NULL,
    manifest TEXT NOT NULL
);

CREATE TABLE declines (
    attempt TEXT NOT NULL REFERENCES attempts (id),
    device TEXT NOT NULL REFERENCES devices (id),
    reason TEXT NOT NULL,
    PRIMARY KEY (attempt, device)
);

-- The devices that have fetched a repository.
CREATE TABLE mirrors (
    repository TEXT NOT NULL,
    device TEXT NOT NULL REFERENCES devices (id),
    PRIMARY KEY (repository, device)
);

CREATE TABLE spending (
    environment TEXT NOT NULL,
    month TEXT NOT NULL,
    spent TEXT NOT NULL,
    PRIMARY KEY (environment, month)
);

-- Comments and outgoing webhooks that are still owed.
CREATE TABLE notices (
    id TEXT PRIMARY KEY,
    channel TEXT NOT NULL,
    run TEXT NOT NULL REFERENCES runs (id),
    reason TEXT NOT NULL,
    taken_by TEXT,
    tries BIGINT NOT NULL DEFAULT 0,
    due_at BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);

-- Webhooks that started a run, by the hash of their signed body.
CREATE TABLE deliveries (
    sha256 TEXT PRIMARY KEY,
    received_at BIGINT NOT NULL
);

-- For forges that say which labels an issue has, but not which are new.
CREATE TABLE issue_labels (
    issue TEXT PRIMARY KEY,
    labels TEXT NOT NULL
);
