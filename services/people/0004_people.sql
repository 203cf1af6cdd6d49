CREATE TABLE owner_token (
    only_row   boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    hash       bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
