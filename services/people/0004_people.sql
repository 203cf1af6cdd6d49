-- Rows stay after a removal, so that past work keeps its author.
CREATE TABLE people (
    id         text PRIMARY KEY,
    name       text COLLATE "C" NOT NULL,
    role       text NOT NULL CHECK (role IN ('owner', 'operator', 'viewer')),
    created_at timestamptz NOT NULL DEFAULT now(),
    joined_at  timestamptz, -- null while only invited
    removed_at timestamptz,
    password   bytea,       -- an argon2id hash
    totp_seed  bytea,       -- sealed
    totp_step  bigint NOT NULL DEFAULT 0 -- of the last code taken
);
CREATE UNIQUE INDEX people_name ON people (name) WHERE removed_at IS NULL;

-- Logins and API tokens. Revoking one deletes it.
CREATE TABLE tokens (
    id          text COLLATE "C" PRIMARY KEY,
    hash        bytea NOT NULL UNIQUE,
    person_id   text NOT NULL REFERENCES people,
    kind        text NOT NULL CHECK (kind IN ('login', 'token')),
    name        text NOT NULL,
    scope       text NOT NULL CHECK (scope IN ('read', 'run', 'full')),
    address     text NOT NULL, -- that it was made from
    created_at  timestamptz NOT NULL DEFAULT now(),
    verified_at timestamptz NOT NULL DEFAULT now(),
    expires_at  timestamptz NOT NULL
);
CREATE INDEX ON tokens (person_id);
CREATE UNIQUE INDEX token_name ON tokens (person_id, name) WHERE kind = 'token';

-- Single-use links, by which a person chooses how they sign in.
CREATE TABLE links (
    person_id  text PRIMARY KEY REFERENCES people,
    hash       bytea NOT NULL UNIQUE,
    purpose    text NOT NULL CHECK (purpose IN ('setup', 'invitation', 'recovery')),
    made_by    text NOT NULL, -- a caller's ID, or empty for the one that a new cluster prints
    expires_at timestamptz NOT NULL
);

CREATE TABLE recovery_codes (
    person_id text NOT NULL REFERENCES people,
    hash      bytea NOT NULL,
    PRIMARY KEY (person_id, hash)
);

CREATE TABLE passkeys (
    id            text PRIMARY KEY,
    credential_id bytea NOT NULL UNIQUE,
    person_id     text NOT NULL REFERENCES people,
    name          text NOT NULL,
    origin        text NOT NULL,  -- the only one at which it signs in
    record        jsonb NOT NULL, -- its public key, flags and counter
    created_at    timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON passkeys (person_id);

-- Passkey challenges that were answered, until they would have expired.
CREATE TABLE spent_challenges (
    hash       bytea PRIMARY KEY,
    expires_at timestamptz NOT NULL
);

CREATE TABLE throttles (
    key        bytea PRIMARY KEY, -- a keyed hash, since passwords get typed as names
    attempts   integer NOT NULL,
    expires_at timestamptz NOT NULL
);

-- CLIs that wait to be approved.
CREATE TABLE pairings (
    id          text PRIMARY KEY,
    hash        bytea NOT NULL UNIQUE, -- of the CLI's secret
    code_hash   bytea NOT NULL UNIQUE, -- keyed, since the code is short
    name        text NOT NULL,
    scope       text NOT NULL,
    days        integer NOT NULL,
    address     text NOT NULL,
    approved_by text COLLATE "C" REFERENCES tokens ON DELETE CASCADE,
    expires_at  timestamptz NOT NULL
);
