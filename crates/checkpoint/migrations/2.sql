ALTER TABLE threads ADD COLUMN team TEXT;            -- of the latest run
ALTER TABLE threads ADD COLUMN context_terms TEXT;   -- a hash of each key and value of the context
ALTER TABLE threads ADD COLUMN format_token INTEGER; -- a copy of `token`, which format 1 does not write

-- So that a page of the latest threads takes the same time in any store.
CREATE INDEX latest ON threads (updated_ms);
CREATE INDEX latest_by_status ON threads (status, updated_ms);
DROP INDEX unfinished;

-- The metrics of the model calls and tool calls in one commit.
CREATE TABLE calls (
    position INTEGER PRIMARY KEY, -- that of the commit's first record
    metrics  BLOB NOT NULL
) STRICT;

CREATE TABLE inbox (
    sequence      INTEGER PRIMARY KEY AUTOINCREMENT,
    thread        TEXT NOT NULL, -- its id, because it may have no row yet
    kind          TEXT NOT NULL,
    key           TEXT NOT NULL,
    wake_ms       INTEGER,
    attempt_count INTEGER NOT NULL DEFAULT 0,
    body          BLOB NOT NULL,
    UNIQUE (thread, kind, key)
) STRICT;

CREATE INDEX due ON inbox (coalesce(wake_ms, 0)) WHERE kind <> 'moved';

-- What processes tell each other. A row is deleted after a few seconds.
CREATE TABLE notifications (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    time_ms  INTEGER NOT NULL,
    payload  TEXT NOT NULL
) STRICT;

-- A process that opened the store in format 1 may still be running, and would not keep the above up to date.
CREATE TRIGGER reject_format_1_claim BEFORE INSERT ON threads WHEN NEW.token IS NOT NEW.format_token
BEGIN SELECT RAISE(ABORT, 'this store is now in format 2, which this Consort cannot write; upgrade Consort'); END;

CREATE TRIGGER reject_format_1_append BEFORE INSERT ON records
WHEN (SELECT token NOT NULL AND token IS NOT format_token FROM threads WHERE key = NEW.position >> 32)
BEGIN SELECT RAISE(ABORT, 'this store is now in format 2, which this Consort cannot write; upgrade Consort'); END;

CREATE TRIGGER reject_format_1_removal BEFORE DELETE ON threads WHEN OLD.token NOT NULL AND OLD.token IS NOT OLD.format_token
BEGIN SELECT RAISE(ABORT, 'this store is now in format 2, which this Consort cannot write; upgrade Consort'); END;
