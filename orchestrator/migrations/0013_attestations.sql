-- The public half of the key that signs a device's attestations, as PEM. Null until it has said.
ALTER TABLE devices ADD COLUMN signing_key TEXT;

-- The signed statement of each attempt that pushed or checked a commit. It is kept as long as its run.
CREATE TABLE attestations (
    attempt TEXT PRIMARY KEY REFERENCES attempts (id),
    -- The commit that the attempt's result names, in lower case.
    commit_hash TEXT NOT NULL,
    stored_at BIGINT NOT NULL,
    -- The Sigstore bundle, as JSON.
    bundle TEXT NOT NULL
);
CREATE INDEX attestations_by_commit ON attestations (commit_hash, stored_at, attempt);
