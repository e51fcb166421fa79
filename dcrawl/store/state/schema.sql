-- Times are seconds since the epoch. This format is private to dcrawl.
-- A migration adds what an earlier format lacks, so a new column of an old table needs a default, or may be null.
-- A cluster makes its PostgreSQL tables from this too. A `writer` is one of its workers, and otherwise 0.

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    job TEXT NOT NULL,                  -- JSON, secrets masked
    sources TEXT NOT NULL,              -- JSON: the names of those it was asked to collect
    started_at REAL NOT NULL,
    seconds REAL NOT NULL DEFAULT 0,    -- spent collecting, over all starts
    starts INTEGER NOT NULL DEFAULT 0,
    sealed INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX runs_by_seal ON runs (sealed, id);

-- One source's part in one run.
CREATE TABLE source_runs (
    run TEXT NOT NULL,
    source TEXT NOT NULL,
    pass INTEGER NOT NULL,
    ended INTEGER NOT NULL DEFAULT 0,
    cut_by TEXT,                        -- the limit that left work pending
    put_off TEXT NOT NULL DEFAULT '{}', -- JSON: host to reason
    PRIMARY KEY (run, source)
);
CREATE INDEX source_runs_by_pass ON source_runs (source, pass);

CREATE TABLE counts (
    run TEXT NOT NULL,
    source TEXT NOT NULL,
    name TEXT NOT NULL,
    writer INTEGER NOT NULL,
    value INTEGER NOT NULL,
    PRIMARY KEY (run, source, name, writer)
) WITHOUT ROWID;

CREATE TABLE samples (run TEXT NOT NULL, second REAL NOT NULL, done INTEGER, blocked INTEGER, pending INTEGER);

CREATE TABLE sources (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    shape TEXT NOT NULL,                -- JSON: kind, key and fields
    columns TEXT NOT NULL,              -- JSON: those of its records table, or null if it has none
    pass INTEGER NOT NULL DEFAULT 0,
    only_put_off INTEGER NOT NULL DEFAULT 0
);

-- Every URL met in each source's current pass.
CREATE TABLE frontier (
    id INTEGER PRIMARY KEY,
    source INTEGER NOT NULL,
    key TEXT NOT NULL,
    url TEXT,                           -- null where it equals the key
    host TEXT NOT NULL,
    role INTEGER NOT NULL,
    state INTEGER NOT NULL,
    rank INTEGER NOT NULL,
    depth INTEGER NOT NULL,
    found_on TEXT,
    reason TEXT,
    data TEXT,                          -- JSON
    charged INTEGER NOT NULL DEFAULT 0, -- already counted against the page limits
    attempts INTEGER NOT NULL DEFAULT 0,
    not_before REAL NOT NULL DEFAULT 0,
    returns INTEGER NOT NULL DEFAULT 0, -- times that redirects led back to it
    target INTEGER,                     -- where it redirected
    result TEXT,                        -- JSON: of a redirect's last request
    children BLOB,                      -- so that a lower depth can be passed down
    reported INTEGER NOT NULL DEFAULT 0,
    input TEXT,
    writer INTEGER NOT NULL DEFAULT 0,  -- who leased it
    UNIQUE (source, key)
);
CREATE INDEX frontier_queue ON frontier (source, host, rank, id) WHERE state = 0;
CREATE INDEX frontier_leases ON frontier (source) WHERE state = 1;
CREATE INDEX frontier_held ON frontier (source, id) WHERE state IN (2, 3) AND reported = 0;
CREATE INDEX frontier_too_deep ON frontier (source, depth) WHERE reason = 'too_deep';

-- How often each source has met each hash, such as that of a listing's record, in its current pass.
CREATE TABLE fingerprints (
    source INTEGER NOT NULL,
    fingerprint INTEGER NOT NULL,
    seen INTEGER NOT NULL,
    PRIMARY KEY (source, fingerprint)
) WITHOUT ROWID;

-- What a source carries from pass to pass, such as how far an incremental listing has been read.
CREATE TABLE source_state (
    source INTEGER NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (source, name)
) WITHOUT ROWID;

-- Values from an earlier source's rows, until they have been collected.
CREATE TABLE pending_inputs (
    id INTEGER PRIMARY KEY,
    source INTEGER NOT NULL,
    value TEXT NOT NULL,
    input TEXT,                         -- the batch that it is part of in this pass
    again INTEGER NOT NULL DEFAULT 0,   -- the next pass asks for it too
    UNIQUE (source, value)
);
CREATE INDEX pending_inputs_by_input ON pending_inputs (source, input);

-- Those values again, for as long as a source carries cells from their rows or refreshes them by age.
CREATE TABLE known_inputs (
    source INTEGER NOT NULL,
    fingerprint INTEGER NOT NULL,       -- of the value or, where that leads to a page, of the page's key
    value TEXT NOT NULL,
    page TEXT NOT NULL,                 -- the key of the URL that gave its row
    carried TEXT,                       -- JSON, or empty; null once no current row has the value
    asked_at REAL NOT NULL,
    PRIMARY KEY (source, fingerprint)
) WITHOUT ROWID;

-- The captures in a source's archive files, for resolving revisits and choosing among a URL's captures.
CREATE TABLE captures (
    source INTEGER NOT NULL,
    place TEXT NOT NULL,                -- JSON
    name TEXT NOT NULL,                 -- the URL, as archives compare it
    timestamp TEXT NOT NULL,
    record_id TEXT NOT NULL,
    digest TEXT NOT NULL,
    is_revisit INTEGER NOT NULL,
    is_success INTEGER NOT NULL,
    UNIQUE (source, name, timestamp, place)
);
CREATE INDEX captures_by_digest ON captures (source, digest) WHERE is_revisit = 0;
CREATE INDEX captures_by_id ON captures (source, record_id) WHERE is_revisit = 0;

-- What the add-on keeps for a spider until its pass is done: cookies, shared values, and how far each feed is.
CREATE TABLE spider_state (
    source TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,                -- JSON
    UNIQUE (source, kind, name)
);

-- Likewise its items, from which its feed exports can be written again.
CREATE TABLE feed_items (
    id INTEGER PRIMARY KEY,
    source TEXT NOT NULL,
    number INTEGER NOT NULL,
    origin TEXT NOT NULL,               -- the key of the URL that gave them; for an item from none, a name
    items TEXT NOT NULL,                -- JSON
    UNIQUE (source, number)
);
CREATE INDEX feed_items_by_origin ON feed_items (origin);

CREATE TABLE crashes (mark INTEGER PRIMARY KEY, seen INTEGER NOT NULL);

CREATE TABLE hosts (
    name TEXT PRIMARY KEY,
    last_sent REAL NOT NULL,
    paused_until REAL NOT NULL,
    asked_delay REAL NOT NULL,
    crawl_delay REAL NOT NULL,
    slowdown REAL NOT NULL,
    credentials TEXT NOT NULL DEFAULT '',
    is_silent INTEGER NOT NULL DEFAULT 0,
    timeouts INTEGER NOT NULL DEFAULT 0,
    served_in TEXT NOT NULL DEFAULT ''
) WITHOUT ROWID;

CREATE TABLE policies (origin TEXT PRIMARY KEY, read_at REAL NOT NULL, summary TEXT NOT NULL, robots BLOB, tdm BLOB);

-- The current version of each document and record.
CREATE TABLE versions (
    source TEXT NOT NULL,
    kind TEXT NOT NULL,
    identity TEXT NOT NULL,
    version INTEGER NOT NULL,
    digest TEXT,                        -- null once deleted
    pass INTEGER NOT NULL,
    listing TEXT,                       -- the API listing that last had the record
    seen INTEGER NOT NULL DEFAULT 0,    -- and in which pass
    extraction TEXT,                    -- of a document, or a page's or feed's record: its body, and how that was read
    PRIMARY KEY (source, kind, identity)
) WITHOUT ROWID;

-- What a source needs to tell that a page or feed is unchanged, and to go on from it without reading it again.
CREATE TABLE recrawl_cache (
    source INTEGER NOT NULL,
    key TEXT NOT NULL,
    url TEXT NOT NULL,
    rules TEXT,                         -- a hash of how it was read; null if it must be read each time
    reply TEXT,                         -- a hash of its body and of the headers that matter
    etag TEXT,
    modified TEXT,
    lastmod TEXT,                       -- as its sitemap gave it
    outlinks BLOB,                      -- its links and fingerprints
    input TEXT,
    missed INTEGER NOT NULL DEFAULT 0,  -- minus the first counted pass with no link to it; above 0, such passes in format 1
    records BLOB,                       -- what its records came to; null if it had none
    UNIQUE (source, key)
);

-- The last body that the WARC has for each request, so that the same one again is only a revisit.
CREATE TABLE revisit_index (
    request INTEGER PRIMARY KEY,        -- a hash
    body TEXT NOT NULL,                 -- a hash of it and of its framing
    warc_file TEXT NOT NULL,
    warc_offset INTEGER NOT NULL,
    record_id TEXT NOT NULL,
    date TEXT NOT NULL,
    digest TEXT NOT NULL
);

-- URLs that are never to be fetched again.
CREATE TABLE redactions (key TEXT PRIMARY KEY, url TEXT NOT NULL, reason TEXT NOT NULL, run TEXT NOT NULL);

-- Current documents that are no duplicates, with their MinHash bands; and duplicates of a page with a better standing.
CREATE TABLE dedup_index (
    id INTEGER PRIMARY KEY,
    lineage TEXT NOT NULL UNIQUE,       -- the same for all versions of a document
    doc_id TEXT NOT NULL,
    content_hash BLOB NOT NULL,
    bands BLOB NOT NULL,
    sample BLOB NOT NULL,
    standing INTEGER NOT NULL DEFAULT 4,
    outranked_by TEXT,                  -- that page's lineage
    body INTEGER,                       -- a hash of its body and `extract` keys
    build TEXT                          -- that made its text
);
CREATE INDEX dedup_index_by_body ON dedup_index (body);
CREATE INDEX dedup_index_by_better ON dedup_index (outranked_by) WHERE outranked_by IS NOT NULL;
CREATE INDEX dedup_index_by_hash ON dedup_index (content_hash);
CREATE TABLE bands (band INTEGER NOT NULL, original INTEGER NOT NULL, PRIMARY KEY (band, original)) WITHOUT ROWID;

-- Rows that `versions` and `fingerprints` have yet to take, as a JSON list.
CREATE TABLE write_buffer (id INTEGER PRIMARY KEY, table_name TEXT NOT NULL, rows BLOB NOT NULL);

-- Rows that wait to be published as a Parquet part: JSON Lines of `size` bytes, in an LZ4 frame.
CREATE TABLE staged (
    id INTEGER PRIMARY KEY,
    writer INTEGER NOT NULL,
    table_name TEXT NOT NULL,
    size INTEGER NOT NULL,
    lines BLOB NOT NULL
);
CREATE INDEX staged_by_table ON staged (table_name, writer, id);

-- Where a file cannot be appended to, its pieces wait here until it is whole.
CREATE TABLE spool (id INTEGER PRIMARY KEY, path TEXT NOT NULL, piece BLOB NOT NULL);
CREATE INDEX spool_by_path ON spool (path, id);

-- Where the state lives, if that is a cluster's database. JSON; see store/state_file/pointer.py.
CREATE TABLE pointer (facts TEXT NOT NULL);

-- The schema in which a killed cluster of format 1 has left the state.
CREATE TABLE loans (name TEXT NOT NULL);

-- The format that this state had, from when it is migrated until the run that migrates the tables has begun.
CREATE TABLE pending_migration (from_version INTEGER NOT NULL);

-- With a key: an HMAC of each unsealed run, of each row of `files` and `staged`, and of the pointer.
CREATE TABLE signatures (subject TEXT PRIMARY KEY, signature BLOB NOT NULL) WITHOUT ROWID;

-- WARC files and Parquet parts. Until a WARC is closed it has no hash, and `size` is its committed length.
CREATE TABLE files (path TEXT PRIMARY KEY, run TEXT NOT NULL, size INTEGER NOT NULL, sha256 TEXT);
CREATE INDEX files_by_run ON files (run);

-- Four bytes for each row of a part, by which a row is found without reading the table. See store/index/.
CREATE TABLE part_keys (
    key TEXT NOT NULL,
    path TEXT NOT NULL,
    sha256 TEXT NOT NULL,               -- of the part
    signer TEXT NOT NULL,               -- tells apart the keys that may have signed it
    signature BLOB NOT NULL,
    size INTEGER NOT NULL,
    digests BLOB NOT NULL,              -- LZ4
    PRIMARY KEY (key, path)
);
