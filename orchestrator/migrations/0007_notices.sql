-- Calls of the [notify] webhook that are still owed. Each is about a run, a device or an environment.
CREATE TABLE new_notices (
    id TEXT PRIMARY KEY,
    event TEXT NOT NULL,
    run TEXT REFERENCES runs (id),
    -- A device's id or an environment's name, if it is not about a run.
    subject TEXT,
    reason TEXT NOT NULL,
    tries BIGINT NOT NULL DEFAULT 0,
    due_at BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);
INSERT INTO new_notices (id, event, run, reason, tries, due_at, created_at)
    SELECT id, 'needs_input', run, reason, tries, due_at, created_at FROM notices WHERE channel = 'webhook';
DROP TABLE notices;
ALTER TABLE new_notices RENAME TO notices;
CREATE INDEX notices_by_run ON notices (run);

-- The runs that are held for want of a device. The rows follow from the runs' states.
CREATE TABLE device_waits (
    run TEXT PRIMARY KEY REFERENCES runs (id),
    -- The attempt that no device took.
    attempt TEXT NOT NULL REFERENCES attempts (id),
    repository TEXT NOT NULL,
    needs TEXT NOT NULL,
    -- away, back or paused.
    state TEXT NOT NULL
);

-- The value of seen_at whose silence has been dealt with. Devices that are long gone are no news.
ALTER TABLE devices ADD COLUMN lost_after BIGINT NOT NULL DEFAULT 0;
UPDATE devices SET lost_after = seen_at WHERE seen_at IS NOT NULL;

-- The budget that was last announced as nearly spent.
ALTER TABLE runs ADD COLUMN announced_budget TEXT NOT NULL DEFAULT '';
ALTER TABLE spending ADD COLUMN announced_budget TEXT NOT NULL DEFAULT '';
