CREATE TABLE sessions (
    id                text PRIMARY KEY,
    serial            bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    person_id         text NOT NULL, -- no reference: the record outlives its person
    machine_id        text NOT NULL REFERENCES machines,
    project           text COLLATE "C" REFERENCES projects,
    command           text[] NOT NULL,
    dir               text NOT NULL,
    env               bytea, -- sealed, since people put secrets there
    state             text NOT NULL DEFAULT 'pending'
        CHECK (state IN ('pending', 'running', 'exited', 'failed', 'cancelled', 'lost')),
    exit_code         integer,
    error             text NOT NULL DEFAULT '',
    created_at        timestamptz NOT NULL DEFAULT now(),
    started_at        timestamptz,
    stop_requested_at timestamptz,
    ended_at          timestamptz,
    sent_in           text, -- the round of dispatch that last sent its order
    -- Whether its broker has yet to do something about it.
    outstanding       boolean NOT NULL
        GENERATED ALWAYS AS (state = 'pending' OR (state = 'running' AND stop_requested_at IS NOT NULL)) STORED
);
CREATE INDEX ON sessions (machine_id, serial) WHERE outstanding;
CREATE INDEX ON sessions (machine_id, serial);
CREATE INDEX ON sessions (machine_id) WHERE ended_at IS NULL;
CREATE INDEX ON sessions (project, serial);
CREATE INDEX ON sessions (state, serial);

-- How far each broker's spool of events has been committed.
CREATE TABLE spools (
    machine_id text PRIMARY KEY REFERENCES machines,
    committed  bigint NOT NULL
);
