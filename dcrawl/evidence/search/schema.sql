-- The parts that have been read, each with the hash that its run gave it.
CREATE TABLE IF NOT EXISTS parts (name TEXT PRIMARY KEY, sha256 TEXT) WITHOUT ROWID;

-- Every row of those parts. The columns from `digest` on are filled only while `is_searched`.
CREATE TABLE IF NOT EXISTS versions (
    id INTEGER PRIMARY KEY,
    home TEXT, lineage TEXT, version INTEGER, change TEXT, part TEXT, row_number INTEGER,
    original TEXT, original_version INTEGER,  -- what it is a duplicate of
    is_current INTEGER DEFAULT 0, is_searched INTEGER DEFAULT 0, is_read INTEGER DEFAULT 0,
    edited INTEGER,  -- the version since which its content is the same
    digest TEXT, doc_id TEXT, url TEXT, host TEXT, title TEXT, source TEXT, published TEXT, captured TEXT, language TEXT,
    UNIQUE (home, lineage, version)
);
CREATE INDEX IF NOT EXISTS by_part ON versions (part);
CREATE INDEX IF NOT EXISTS unread ON versions (part, row_number) WHERE is_searched AND NOT is_read;
CREATE INDEX IF NOT EXISTS by_source ON versions (source) WHERE is_searched;

-- The duplicates that were stored before their canonical page.
CREATE TABLE IF NOT EXISTS outranked (doc_id TEXT, original INTEGER, PRIMARY KEY (doc_id, original)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_original ON outranked (original);

CREATE TABLE IF NOT EXISTS passages (id INTEGER PRIMARY KEY, owner INTEGER, start INTEGER, text TEXT, hash TEXT);
CREATE INDEX IF NOT EXISTS by_owner ON passages (owner);
CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5 (title, body, accented, tokenize = 'porter ascii');

CREATE TABLE IF NOT EXISTS shared.vectors (hash TEXT, model TEXT, vector BLOB, PRIMARY KEY (hash, model));
