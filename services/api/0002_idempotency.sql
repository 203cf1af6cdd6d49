CREATE TABLE idempotency_keys (
    key     bytea PRIMARY KEY, -- a hash of the caller and their key
    reply   bytea NOT NULL,    -- sealed, and bound to the request
    used_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON idempotency_keys (used_at);
