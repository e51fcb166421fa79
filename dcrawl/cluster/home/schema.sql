-- What a state needs in order to stay here between runs. It is made after the state's rows have been copied in.

-- The one folder whose state this is. That has `token` or, if it was stopped before it could note that, `previous`.
CREATE TABLE owner (
    folder TEXT NOT NULL,
    machine TEXT NOT NULL,              -- empty for a folder at a URL
    inode TEXT NOT NULL,                -- likewise
    token TEXT NOT NULL,
    previous TEXT NOT NULL,
    step BIGINT NOT NULL
);

-- How many entries of each host are pending or leased, but for `queue_changes`. A host that is served goes to the end.
CREATE TABLE queues (
    source BIGINT NOT NULL,
    host TEXT COLLATE "C" NOT NULL,
    pending BIGINT NOT NULL,
    turn BIGINT NOT NULL,
    PRIMARY KEY (source, host)
) WITH (fillfactor = 70);
INSERT INTO queues SELECT source, host, count(*), min(id) FROM frontier WHERE state < 2 GROUP BY source, host;

-- A row for each statement, so that no writer waits for another's.
CREATE TABLE queue_changes (source BIGINT NOT NULL, hosts TEXT[] COLLATE "C" NOT NULL, amounts BIGINT[] NOT NULL);
ALTER TABLE queue_changes ALTER hosts SET STORAGE EXTERNAL, ALTER amounts SET STORAGE EXTERNAL;

CREATE FUNCTION note_queue_changes() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        INSERT INTO queue_changes SELECT source, array_agg(host ORDER BY first), array_agg(amount ORDER BY first) FROM (
            SELECT source, host, count(*) AS amount, min(id) AS first FROM new_rows WHERE state < 2 GROUP BY source, host
        ) AS by_host GROUP BY source;
    ELSIF TG_OP = 'DELETE' THEN
        INSERT INTO queue_changes SELECT source, array_agg(host), array_agg(amount) FROM (
            SELECT source, host, -count(*) AS amount FROM old_rows WHERE state < 2 GROUP BY source, host
        ) AS by_host GROUP BY source;
    ELSE
        INSERT INTO queue_changes SELECT source, array_agg(host), array_agg(amount) FROM (
            SELECT source, host, sum(amount) AS amount FROM (
                SELECT source, host, 1 AS amount FROM new_rows WHERE state < 2
                UNION ALL SELECT source, host, -1 FROM old_rows WHERE state < 2
            ) AS both_ways GROUP BY source, host HAVING sum(amount) != 0
        ) AS by_host GROUP BY source;
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER inserted AFTER INSERT ON frontier REFERENCING NEW TABLE AS new_rows
    FOR EACH STATEMENT EXECUTE FUNCTION note_queue_changes();
CREATE TRIGGER deleted AFTER DELETE ON frontier REFERENCING OLD TABLE AS old_rows
    FOR EACH STATEMENT EXECUTE FUNCTION note_queue_changes();
CREATE TRIGGER updated AFTER UPDATE ON frontier REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
    FOR EACH STATEMENT EXECUTE FUNCTION note_queue_changes();

CREATE VIEW queue_lengths AS
SELECT source, host, sum(pending)::bigint AS pending, min(turn) AS turn FROM (
    SELECT source, host, pending, turn FROM queues
    UNION ALL SELECT source, unnest(hosts), unnest(amounts), NULL FROM queue_changes
) AS all_known GROUP BY source, host HAVING sum(pending) > 0;

-- Only the process that holds the folder calls this.
CREATE FUNCTION add_up_queue_changes() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    WITH taken AS (DELETE FROM queue_changes RETURNING *),
    changes AS (
        SELECT source, host, amount, row_number() OVER () AS place
        FROM taken, unnest(hosts, amounts) AS change (host, amount)
    )
    INSERT INTO queues
    SELECT source, host, sum(amount), nextval('frontier_id_seq') FROM changes GROUP BY source, host ORDER BY min(place)
    ON CONFLICT (source, host) DO UPDATE SET
        pending = queues.pending + excluded.pending,
        turn = CASE WHEN excluded.pending > 0 THEN queues.turn ELSE excluded.turn END;
    IF FOUND THEN
        DELETE FROM queues WHERE pending = 0;
    END IF;
END $$;
