-- What a cluster needs besides the state's own tables. Times here are all by the database's clock.

-- SQLite's `min` of two values.
CREATE FUNCTION min(bigint, bigint) RETURNS bigint IMMUTABLE LANGUAGE sql AS 'SELECT least($1, $2)';

CREATE TABLE long_texts (name TEXT NOT NULL, whole BYTEA NOT NULL);
CREATE INDEX long_texts_by_name ON long_texts (name);

CREATE SEQUENCE file_numbers MINVALUE 0;

-- These are compressed already, or cannot be.
ALTER TABLE spool ALTER piece SET STORAGE EXTERNAL;
ALTER TABLE staged ALTER lines SET STORAGE EXTERNAL;
ALTER TABLE recrawl_cache ALTER outlinks SET STORAGE EXTERNAL;
ALTER TABLE dedup_index ALTER sample SET STORAGE EXTERNAL, SET (toast_tuple_target = 8000);

-- The source run that workers may join, while there is one.
CREATE TABLE shift (
    name TEXT,
    source BIGINT,
    cut_by TEXT,
    is_seeding BIGINT NOT NULL DEFAULT 0, -- the driver has seeds left to queue
    share BIGINT NOT NULL DEFAULT 1       -- how many leases each worker should have
);
INSERT INTO shift DEFAULT VALUES;

-- A row for each session. Its token is never given out again.
CREATE TABLE workers (
    token BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    host TEXT NOT NULL,
    pid BIGINT NOT NULL,
    is_driver BIGINT NOT NULL,
    is_busy BIGINT NOT NULL DEFAULT 0,
    expires TIMESTAMPTZ NOT NULL,
    allowance BIGINT NOT NULL DEFAULT 0,  -- the pages under a limit that it may take before its next commit
    awaits BIGINT[] NOT NULL DEFAULT '{}', -- the reservations that its units wait for
    flying BIGINT[] NOT NULL DEFAULT '{}'  -- its open requests, while it has a host on which another has died
);

-- The row's lock keeps a token from being taken away between this check and the commit.
CREATE FUNCTION fence(bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM workers WHERE token = $1 FOR KEY SHARE;
    IF NOT FOUND THEN
        RAISE 'the lease of worker % has run out', $1 USING ERRCODE = 'object_not_in_prerequisite_state';
    END IF;
END $$;

CREATE TABLE leases (
    host TEXT COLLATE "C" PRIMARY KEY,
    worker BIGINT,
    wanted_by BIGINT,                   -- for a request that does not come from its queue
    has_work BIGINT NOT NULL DEFAULT 1, -- always, while it is held
    has_news BIGINT NOT NULL DEFAULT 1, -- its holder has yet to look at this row
    last_sent TIMESTAMPTZ,
    careful_until TIMESTAMPTZ,          -- since a worker has died with it
    put_off TEXT
);
CREATE INDEX leases_with_work ON leases (worker, has_news) WHERE has_work = 1;
CREATE INDEX leases_put_off ON leases (host) WHERE put_off IS NOT NULL;

-- What each worker's uncommitted units are compared by. See batches/reservations.py.
CREATE UNLOGGED TABLE reservations (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    worker BIGINT NOT NULL,
    fingerprints BYTEA NOT NULL
);
ALTER TABLE reservations ALTER fingerprints SET STORAGE EXTERNAL;

-- Encrypted. See batches/cookies.py.
CREATE TABLE cookies (lease TEXT COLLATE "C" PRIMARY KEY, jar BYTEA NOT NULL);

-- The requests to a host that several workers share, and its clock in seconds since the epoch. See turns.py.
CREATE TABLE request_turns (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    host TEXT COLLATE "C" NOT NULL,
    worker BIGINT NOT NULL,
    is_sent BIGINT NOT NULL DEFAULT 0
);
CREATE TABLE paces (host TEXT COLLATE "C" PRIMARY KEY, last_sent FLOAT NOT NULL, due FLOAT NOT NULL);
