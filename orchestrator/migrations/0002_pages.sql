-- People's tokens and what a browser holds in their place. Only hashes of secrets are kept.

-- A revoked token keeps its row, so that a name in the history means one token for good.
CREATE TABLE tokens (
    name TEXT PRIMARY KEY,
    role TEXT NOT NULL,
    token_sha256 TEXT NOT NULL UNIQUE,
    made_by TEXT NOT NULL,
    made_at BIGINT NOT NULL,
    revoked_at BIGINT
);

-- Each is worth what its token is worth at the time of use.
CREATE TABLE passes (
    secret_sha256 TEXT PRIMARY KEY,
    -- session, or link: spent on one session.
    kind TEXT NOT NULL,
    token_sha256 TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX passes_by_expiry ON passes (expires_at);

CREATE INDEX attempts_by_end ON attempts (finished_at) WHERE finished_at IS NOT NULL;
