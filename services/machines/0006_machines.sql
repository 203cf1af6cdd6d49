CREATE TABLE machines (
    id                  text PRIMARY KEY,
    name                text COLLATE "C" NOT NULL UNIQUE,
    enrolled_at         timestamptz NOT NULL DEFAULT now(),
    revoked_at          timestamptz,

    key_id              text NOT NULL UNIQUE, -- the fingerprint of the key that may link as it
    expires_at          timestamptz NOT NULL,
    renew_at            timestamptz NOT NULL,
    -- During a renewal, a second key may.
    next_key_id         text UNIQUE,
    next_expires_at     timestamptz,
    next_delivered_at   timestamptz,

    labels              jsonb NOT NULL DEFAULT '{}',
    drained             boolean NOT NULL DEFAULT false,

    offline_since       timestamptz,
    vitals              jsonb, -- as of when it last came or went
    downtime            jsonb NOT NULL DEFAULT '{}',
    away                boolean NOT NULL DEFAULT false, -- until it is next seen
    alert_after_seconds integer NOT NULL DEFAULT 120
);

-- Changes whenever who may link does, so a main can watch one row. It is random
-- because a counter would repeat itself after lost commits.
CREATE TABLE roll (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    version  text NOT NULL
);

CREATE FUNCTION regent_roll_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO roll (version) VALUES (gen_random_uuid()) ON CONFLICT (only_row) DO UPDATE SET version = excluded.version;
    RETURN NULL;
END $$;

-- Deferred, so that the row is every transaction's last lock and cannot deadlock.
CREATE CONSTRAINT TRIGGER roll AFTER INSERT OR UPDATE OF name, revoked_at, key_id, next_key_id ON machines
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION regent_roll_changed();
