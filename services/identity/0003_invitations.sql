CREATE TABLE invitations (
    secret_hash bytea PRIMARY KEY,
    role        text  NOT NULL CHECK (role IN ('main', 'machine')),
    name        text  NOT NULL, -- that the newcomer will have, or empty
    made_by     text  NOT NULL, -- a person's ID
    expires_at  timestamptz NOT NULL,
    used_by     text            -- the ID of the one key that redeemed it
);
