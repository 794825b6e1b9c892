CREATE TABLE consort_threads (
    key     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id      text COLLATE "C" NOT NULL UNIQUE,
    status  text,        -- of the latest run; null until the thread has records
    updated timestamptz, -- when the status was set
    owner   integer,     -- the advisory lock that the owner's session holds
    token   bigint       -- which claim this is; every write checks it
) WITH (fillfactor = 70);

-- Servers keep looking for these.
CREATE INDEX consort_unfinished ON consort_threads (key) WHERE status = 'running';

CREATE TABLE consort_records (
    thread bigint  NOT NULL,
    index  bigint  NOT NULL,
    body   bytea   NOT NULL,
    PRIMARY KEY (thread, index)
);

-- The server drops a session's locks the moment that its process dies.
CREATE VIEW consort_owners AS
SELECT objid::bigint AS owner FROM pg_locks WHERE locktype = 'advisory' AND classid = 1131311988 AND objsubid = 2;
