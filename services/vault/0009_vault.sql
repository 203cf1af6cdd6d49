-- What sessions may be given.
CREATE TABLE secrets (
    id         text COLLATE "C" PRIMARY KEY, -- the name in lower case
    name       text    NOT NULL CHECK (lower(name COLLATE "C") = id),
    variable   text    NOT NULL,
    value      bytea   NOT NULL, -- sealed
    version    integer NOT NULL DEFAULT 1,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (id, variable)
);

-- The variable is repeated here so that a project cannot have two values for it.
CREATE TABLE secret_grants (
    secret   text COLLATE "C" NOT NULL,
    variable text NOT NULL,
    project  text COLLATE "C" NOT NULL REFERENCES projects ON DELETE CASCADE,
    PRIMARY KEY (secret, project),
    CONSTRAINT one_value_per_variable UNIQUE (project, variable),
    FOREIGN KEY (secret, variable) REFERENCES secrets (id, variable) ON UPDATE CASCADE ON DELETE CASCADE
);

-- What Regent itself uses. No grant can refer to this table.
CREATE TABLE credentials (
    name       text COLLATE "C" PRIMARY KEY,
    value      bytea NOT NULL, -- sealed
    updated_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE key_rotations (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    requested_at timestamptz NOT NULL DEFAULT now(),
    key          text, -- the ID of the new key, once it is in use
    resealed     bigint NOT NULL DEFAULT 0,
    problem      text   NOT NULL DEFAULT '', -- why the last attempt stopped
    finished_at  timestamptz
);
