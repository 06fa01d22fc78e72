-- People's tokens, of which only hashes are kept.
CREATE TABLE tokens (
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    token_sha256 TEXT PRIMARY KEY,
    made_by TEXT NOT NULL,
    made_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX tokens_by_name ON tokens (LOWER(name));

-- What a browser holds in a token's place. Each is worth what its token is worth at the time of use.
CREATE TABLE passes (
    secret_sha256 TEXT PRIMARY KEY,
    -- session, or link: spent on one session.
    kind TEXT NOT NULL,
    token_sha256 TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX passes_by_token ON passes (token_sha256, kind, expires_at);

-- By the day on which an attempt started. A run with no environment has ''.
CREATE TABLE daily_spending (
    day TEXT NOT NULL,
    environment TEXT NOT NULL,
    design TEXT NOT NULL,
    spent TEXT NOT NULL,
    PRIMARY KEY (day, environment, design)
);
