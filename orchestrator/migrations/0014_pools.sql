-- How many more machines a pairing token may pair, and what it makes of them.
ALTER TABLE enrolments ADD COLUMN uses_left BIGINT NOT NULL DEFAULT 1;
ALTER TABLE enrolments ADD COLUMN ephemeral BIGINT NOT NULL DEFAULT 0;
-- JSON. Null lets each device say its own labels.
ALTER TABLE enrolments ADD COLUMN labels TEXT;

-- What last let the device in, as the audit trail names it.
ALTER TABLE devices ADD COLUMN paired_through TEXT;
-- JSON. Null lets the device say its own labels.
ALTER TABLE devices ADD COLUMN labels TEXT;
-- A name in [pools], or else the ephemeral pairing token as the audit trail names it. Null for a lasting device.
ALTER TABLE devices ADD COLUMN pool TEXT;
-- When it left the list. Only a pool's device ever does.
ALTER TABLE devices ADD COLUMN left_at BIGINT;
CREATE INDEX devices_listed ON devices (paired_at, id) WHERE left_at IS NULL;

-- The pool whose daily budget pays for the attempt.
ALTER TABLE attempts ADD COLUMN pool TEXT;
CREATE INDEX attempts_reserving_in_pools ON attempts (pool) WHERE reserved IS NOT NULL AND pool IS NOT NULL;

-- What each pool has spent on the last day on which it was used.
CREATE TABLE pool_spending (
    pool TEXT PRIMARY KEY,
    -- The start of that day, in UTC.
    day BIGINT NOT NULL,
    spent TEXT NOT NULL
);
