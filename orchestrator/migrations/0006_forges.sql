-- What devices have yet to do on forges.
CREATE TABLE errands (
    -- What it is for. Asking for the same again adds no row.
    purpose TEXT PRIMARY KEY,
    -- Errands in one lane are done one at a time.
    lane TEXT NOT NULL,
    -- JSON: what a device needs in order to take it.
    place TEXT NOT NULL,
    wish TEXT NOT NULL,
    -- 1 for one that is asked for again after each time, and so is never given up.
    recurs BIGINT NOT NULL,
    asked_at BIGINT NOT NULL,
    -- Null while it is out with a device, unless it has been asked for again since.
    due_at BIGINT,
    failures BIGINT NOT NULL DEFAULT 0,
    -- The device that has it, or had it last.
    device TEXT,
    -- These two are set while it is out.
    id TEXT,
    taken_at BIGINT
);
CREATE INDEX errands_due ON errands (due_at) WHERE id IS NULL;
CREATE UNIQUE INDEX errands_out ON errands (id) WHERE id IS NOT NULL;
CREATE UNIQUE INDEX errands_out_by_lane ON errands (lane) WHERE id IS NOT NULL;

-- What is known of a run's branch on its forge. The lineage's lock covers its row.
CREATE TABLE branches (
    lineage TEXT PRIMARY KEY REFERENCES runs (id),
    -- Without a final `.git`.
    repository TEXT NOT NULL,
    pull_request BIGINT,
    is_open BIGINT NOT NULL,
    facts TEXT NOT NULL,
    -- The checks that have failed on its last commit, and the ends of their logs.
    failure TEXT
);
CREATE INDEX branches_by_pull_request ON branches (repository, pull_request);

-- The follow-ups that repair red CI or a conflict.
CREATE TABLE repairs (
    run TEXT PRIMARY KEY REFERENCES runs (id),
    lineage TEXT NOT NULL,
    cause TEXT NOT NULL,
    repaired_commit TEXT NOT NULL,
    UNIQUE (lineage, cause, repaired_commit)
);

-- JSON: the forge's users whom the run's commits credit.
ALTER TABLE runs ADD COLUMN asked_by TEXT NOT NULL DEFAULT '[]';

-- When a person asked for it on a forge. That is long before created_at if it was caught up on.
ALTER TABLE runs ADD COLUMN asked_at BIGINT;

-- When a thread was last stopped or closed. What was asked for before that starts nothing.
CREATE TABLE halts (
    thread TEXT PRIMARY KEY,
    halted_at BIGINT NOT NULL
);

-- The branch's failed checks when this follow-up started.
ALTER TABLE runs ADD COLUMN failure TEXT;

-- The answers, messages and requests of people on a branch, for its follow-ups.
CREATE TABLE decisions (
    lineage TEXT NOT NULL REFERENCES runs (id),
    number BIGINT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (lineage, number)
);

-- When each [[intake]] rule came into force. What people did before that is not caught up on.
CREATE TABLE intake_rules (
    name TEXT PRIMARY KEY,
    since BIGINT NOT NULL
);

-- When the addition of a rule's label to an issue was last dealt with.
CREATE TABLE labellings (
    issue TEXT NOT NULL,
    label TEXT NOT NULL,
    handled_at BIGINT NOT NULL,
    -- When the label was added, by the forge's clock, if it was caught up on.
    caught_up_at BIGINT,
    PRIMARY KEY (issue, label)
);
