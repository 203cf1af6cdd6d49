-- Whose database this is, who may write to it, and how far it has come.
CREATE TABLE authority (
    only_row       boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    cluster        text    NOT NULL,
    database       uuid    NOT NULL DEFAULT gen_random_uuid(),
    generation     bigint  NOT NULL,
    generation_id  text    NOT NULL,
    epoch          bigint  NOT NULL DEFAULT 0,
    mark           bigint  NOT NULL DEFAULT 0,
    marked_at      timestamptz NOT NULL DEFAULT now(),
    accepted       bigint  NOT NULL DEFAULT 0, -- Raft's mark when lost commits were last accepted
    schema_version integer NOT NULL DEFAULT 1,
    -- What a writer shows to the fence: its authority, and the mark that it knows of.
    pass           text GENERATED ALWAYS AS (generation::text || '/' || generation_id || '/' || epoch::text || ' ' || mark::text) STORED
);

CREATE TABLE audit (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at         timestamptz NOT NULL DEFAULT now(),
    generation bigint NOT NULL,
    epoch      bigint NOT NULL,
    actor      text   NOT NULL,
    address    text   NOT NULL,
    action     text   NOT NULL,
    subject    text   NOT NULL,
    refusal    text   NOT NULL DEFAULT '', -- why, if it was refused
    count      bigint NOT NULL DEFAULT 1   -- like refusals share a row
);
CREATE INDEX ON audit (actor, id);
CREATE INDEX ON audit (action, id);
CREATE INDEX ON audit (lower(subject), id);
CREATE INDEX ON audit (id) WHERE refusal <> '';
CREATE INDEX ON audit (at);

-- The hash of the pass that the fence last found in the authority row, or null. A sequence
-- is read without a query, which is the largest part of the fence that can be spared.
-- A pass stays good while the mark rises, and whoever changes the row in any other way
-- calls regent_admit first, which forgets it. The log has both in that order, so no
-- crash or standby knows a pass that its row would refuse.
CREATE SEQUENCE known_pass MINVALUE -9223372036854775808;

-- A dump's sequences are newer than its rows, so a copy hashes in another way. This
-- is as good as immutable, and then costs nothing: no plan outlives either part.
CREATE FUNCTION regent_pass_seed() RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
    SELECT (extract(epoch FROM pg_postmaster_start_time()) * 1e6)::bigint + 'known_pass'::regclass::bigint
$$;

-- The advisory lock's key, here and below, is 'regent' read as a number.
-- This is a procedure, since a CALL needs no planning. Each argument and expression
-- is set up anew in each transaction, so the usual case has as few as can be.
CREATE PROCEDURE regent_fence(my_pass text) LANGUAGE plpgsql AS $$
DECLARE
    -- An assignment skips the executor, which PERFORM would start.
    locked boolean := pg_advisory_xact_lock_shared(125779851964020) IS NOT NULL;
    stored record;
BEGIN
    IF pg_sequence_last_value('known_pass') = hashtextextended(my_pass, regent_pass_seed())
        AND current_setting('transaction_isolation') = 'read committed'
        AND current_setting('synchronous_commit') = 'on' AND current_setting('client_min_messages') <> 'error'
        AND set_config('regent.fenced', 'on', true) IS NOT NULL
    THEN
        RETURN; -- as all that follows would
    END IF;

    -- At a stricter level the snapshot predates the lock, and shows a stale epoch.
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE 'the fence needs READ COMMITTED' USING ERRCODE = 'RG000';
    END IF;
    SELECT epoch, mark, pass INTO STRICT stored FROM authority;
    IF stored.mark < split_part(my_pass, ' ', 2)::bigint THEN
        RAISE 'the database is at %, behind %', stored.pass, my_pass USING ERRCODE = 'RG002';
    END IF;
    IF split_part(stored.pass, ' ', 1) IS DISTINCT FROM split_part(my_pass, ' ', 1) THEN
        RAISE 'this term is fenced out by epoch %', stored.epoch USING ERRCODE = 'RG001';
    END IF;
    PERFORM regent_admit();
    IF stored.pass = my_pass THEN -- no takeover can come between, for the lock is held
        PERFORM setval('known_pass', hashtextextended(my_pass, regent_pass_seed()));
    END IF;
END $$;

-- Lets the rest of this transaction write, even to the authority row, and makes its commit durable.
CREATE FUNCTION regent_admit() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('regent.fenced', 'on', true), setval('known_pass', 0, false);
    IF current_setting('synchronous_commit') IN ('off', 'local') THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    -- Only a warning tells that a commit gave up waiting for its standby.
    IF current_setting('client_min_messages') = 'error' THEN
        PERFORM set_config('client_min_messages', 'warning', true);
    END IF;
END $$;

-- Raises the stored authority, unless it is as high already. Runs wholly in the
-- server, so a leader that freezes cannot be left holding the exclusive lock.
CREATE FUNCTION regent_take_over(my_generation bigint, my_generation_id text, my_epoch bigint, my_mark bigint)
RETURNS authority LANGUAGE plpgsql
-- Long enough for a handed-over leader's last writes to finish by themselves.
SET lock_timeout = '20ms' AS $$
DECLARE
    stored authority;
    locked boolean := false;
    evict  boolean := false;
BEGIN
    LOOP
        SELECT * INTO STRICT stored FROM authority;
        IF stored.mark < my_mark THEN
            RAISE 'the database is at mark %, behind %', stored.mark, my_mark USING ERRCODE = 'RG002';
        END IF;
        IF stored.generation > my_generation THEN
            RAISE 'generation % is fenced out by generation %: the cluster was recovered or restored without this main', my_generation, stored.generation
                USING ERRCODE = 'RG001';
        END IF;
        IF (stored.generation, stored.epoch) >= (my_generation, my_epoch)
            OR (stored.generation = my_generation AND stored.generation_id <> my_generation_id) THEN
            RAISE 'epoch % is fenced out by epoch %', my_epoch, stored.epoch USING ERRCODE = 'RG001';
        END IF;
        EXIT WHEN locked;
        IF evict THEN
            PERFORM pg_terminate_backend(pid) FROM pg_locks
            WHERE locktype = 'advisory' AND granted AND objsubid = 1
                AND (classid::bigint << 32 | objid::bigint) = 125779851964020
                AND database = (SELECT oid FROM pg_database WHERE datname = current_database());
        END IF;
        BEGIN
            PERFORM pg_advisory_xact_lock(125779851964020);
            locked := true;
        EXCEPTION WHEN lock_not_available THEN
            evict := true; -- and again each time, since an old leader can slip in between
        END;
    END LOOP;
    PERFORM regent_admit();
    UPDATE authority SET generation = my_generation, generation_id = my_generation_id, epoch = my_epoch
    RETURNING * INTO stored;
    RETURN stored;
END $$;

CREATE FUNCTION regent_require_fence() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('regent.fenced', true) IS DISTINCT FROM 'on' THEN
        RAISE 'a write to % did not enter through the fence', TG_TABLE_NAME
            USING ERRCODE = 'RG000', HINT = 'Only the leading main may write. Use the API.';
    END IF;
    RETURN NEW; -- it is null here, and unlike NULL no expression to set up
END $$;

-- Called after every migration, so that no table can be forgotten.
CREATE FUNCTION regent_fence_tables() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    unfenced regclass;
BEGIN
    FOR unfenced IN
        SELECT c.oid FROM pg_class c
        WHERE c.relkind IN ('r', 'p')
            AND c.relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'authority'::regclass)
            AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgname = 'fence')
    LOOP
        EXECUTE format('CREATE TRIGGER fence BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %s
            FOR EACH STATEMENT EXECUTE FUNCTION regent_require_fence()', unfenced);
    END LOOP;
END $$;
