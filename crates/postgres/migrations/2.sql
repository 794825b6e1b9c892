ALTER TABLE consort_threads
    ADD COLUMN team text,           -- of the latest run
    ADD COLUMN context_terms text,  -- a hash of each key and value of the context
    ADD COLUMN format_token bigint; -- a copy of `token`, which format 1 does not write

-- The metrics of the model calls and tool calls in one commit.
CREATE TABLE consort_calls (
    thread  bigint NOT NULL,
    index   bigint NOT NULL, -- that of the commit's first record
    metrics bytea  NOT NULL,
    PRIMARY KEY (thread, index)
);

-- An owner is alive while it has a row here. Any process deletes the rows that have expired.
DROP VIEW consort_owners;
CREATE TABLE consort_owners (
    owner      integer PRIMARY KEY,
    expires    timestamptz NOT NULL,
    machine    text, -- its kernel's boot id and its PID namespace, so that a neighbour can tell at once that it has died
    process_id integer NOT NULL
) WITH (fillfactor = 10);

CREATE SEQUENCE consort_inbox_sequence;

CREATE TABLE consort_inbox (
    sequence      bigint NOT NULL,
    thread        text COLLATE "C" NOT NULL, -- its id, because it may have no row yet
    kind          text NOT NULL,
    key           text COLLATE "C" NOT NULL,
    wake_time     timestamptz,
    attempt_count integer NOT NULL DEFAULT 0,
    body          bytea NOT NULL,
    PRIMARY KEY (thread, kind, key)
);

CREATE INDEX consort_due ON consort_inbox (coalesce(wake_time, '-infinity')) WHERE kind <> 'moved';

-- The lock makes a thread's entries commit in the order of their numbers. It also orders an insertion and a move, so that
-- the move copies the entry or the entry is refused.
CREATE FUNCTION consort_admit_entry() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(1131311989, hashtext(NEW.thread));
    IF NEW.kind <> 'moved' AND EXISTS (SELECT FROM consort_inbox WHERE thread = NEW.thread AND kind = 'moved') THEN
        RETURN NULL;
    END IF;
    NEW.sequence = nextval('consort_inbox_sequence');
    RETURN NEW;
END $$;

CREATE TRIGGER admit_entry BEFORE INSERT ON consort_inbox FOR EACH ROW EXECUTE FUNCTION consort_admit_entry();

-- A process that connected in format 1 may still be running, and would not keep the above up to date.
-- Each of its claims, appends and removals writes the thread's row.
CREATE FUNCTION consort_reject_format_1() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'this store is now in format 2, which this Consort cannot write; upgrade Consort';
END $$;

CREATE TRIGGER reject_format_1_write BEFORE INSERT OR UPDATE OF token, status ON consort_threads FOR EACH ROW
WHEN (NEW.token IS NOT NULL AND NEW.token IS DISTINCT FROM NEW.format_token) EXECUTE FUNCTION consort_reject_format_1();

CREATE TRIGGER reject_format_1_removal BEFORE DELETE ON consort_threads FOR EACH ROW
WHEN (OLD.token IS NOT NULL AND OLD.token IS DISTINCT FROM OLD.format_token) EXECUTE FUNCTION consort_reject_format_1();

-- So that a page of the latest threads takes the same time in any store.
CREATE INDEX consort_latest ON consort_threads (updated, key);
CREATE INDEX consort_latest_by_status ON consort_threads (status, updated, key);
