-- IF NOT EXISTS, because two processes may create a store at once.
PRAGMA application_id = 0x436e7374;

CREATE TABLE IF NOT EXISTS threads (
    key        INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    status     TEXT,    -- of the latest run; null until the thread has records
    updated_ms INTEGER, -- when the status was set
    owner      TEXT,    -- the name of the owner's lock file
    token      INTEGER  -- which of that owner's claims this is
) STRICT;

-- Servers keep looking for these.
CREATE INDEX IF NOT EXISTS unfinished ON threads (key) WHERE status = 'running';

-- Rows lie in the order of their arrival, so that many threads' commits fill the same few pages.
CREATE TABLE IF NOT EXISTS records (
    position INTEGER NOT NULL UNIQUE, -- threads.key * 2^32, plus the record's index in its thread
    checksum INTEGER NOT NULL,        -- XXH3-64 of the body, seeded with the position
    body     BLOB NOT NULL
) STRICT;
