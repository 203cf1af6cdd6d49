-- A key and its chain change together, or not at all.
CREATE TABLE certificates (
    name       text COLLATE "C" PRIMARY KEY, -- the first of its names
    chain      bytea,                        -- PEM; NULL until the first order succeeds
    key        bytea,                        -- sealed PEM
    not_after  timestamptz,
    order_id   text NOT NULL,                -- of the latest order, stored before it is placed
    attempts   integer NOT NULL,             -- orders since the last success
    next_order timestamptz NOT NULL,
    last_error text NOT NULL DEFAULT '',
    CHECK ((chain IS NULL) = (key IS NULL))
);

-- certmagic's own files, which are the ACME accounts.
CREATE TABLE acme_files (
    path     text COLLATE "C" PRIMARY KEY,
    content  bytea NOT NULL, -- sealed
    size     bigint NOT NULL,
    modified timestamptz NOT NULL DEFAULT now()
);
