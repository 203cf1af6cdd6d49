CREATE TABLE machines (
    id            text PRIMARY KEY,
    name          text COLLATE "C" NOT NULL UNIQUE,
    key_id        text NOT NULL UNIQUE, -- the fingerprint of the key that may link as it
    enrolled_at   timestamptz NOT NULL DEFAULT now(),
    revoked_at    timestamptz,
    labels        jsonb NOT NULL DEFAULT '{}',
    drained       boolean NOT NULL DEFAULT false,
    offline_since timestamptz,
    cpus          integer NOT NULL DEFAULT 0
);
