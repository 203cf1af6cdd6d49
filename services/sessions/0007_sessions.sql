CREATE TABLE sessions (
    id                 text PRIMARY KEY,
    serial             bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    person_id          text NOT NULL REFERENCES people,
    machine_id         text NOT NULL REFERENCES machines,
    project            text COLLATE "C" REFERENCES projects,
    command            text[] NOT NULL,
    dir                text NOT NULL,
    env                bytea, -- sealed, since people put secrets there
    restart            text NOT NULL CHECK (restart IN ('never', 'on-failure', 'always')),
    max_restarts       integer NOT NULL, -- 0 is no limit
    time_limit_seconds integer NOT NULL, -- 0 is no limit
    grace_seconds      integer NOT NULL,

    repository         text NOT NULL DEFAULT '', -- of which it has a worktree
    base               text NOT NULL DEFAULT '',
    worktree_kept      text NOT NULL DEFAULT '', -- where that outlasts its archiving, and why

    agent              text NOT NULL DEFAULT '',
    prompt             text NOT NULL DEFAULT '',
    until_idle         boolean NOT NULL DEFAULT false,
    answer_within_seconds integer NOT NULL DEFAULT 0,
    agent_state        text NOT NULL DEFAULT '',
    doing              text NOT NULL DEFAULT '',
    conversation       text NOT NULL DEFAULT '',

    state              text NOT NULL DEFAULT 'pending'
        CHECK (state IN ('pending', 'running', 'exited', 'failed', 'cancelled', 'lost')),
    attempt            integer NOT NULL DEFAULT 1,
    short_runs         integer NOT NULL DEFAULT 0, -- in a row; sets the backoff
    exit_code          integer, -- of the last attempt that ended
    error              text NOT NULL DEFAULT '',
    created_at         timestamptz NOT NULL DEFAULT now(),
    start_by           timestamptz, -- after which its first attempt is no longer wanted
    started_at         timestamptz,
    restart_at         timestamptz, -- set while it backs off
    stop_requested_at  timestamptz,
    ended_at           timestamptz,
    archived_at        timestamptz,
    forgotten          boolean NOT NULL DEFAULT false, -- its machine has deleted its files

    -- The round of dispatch that last sent its order. Empty asks for it to be
    -- sent; NULL also says that this attempt has never left the mains.
    sent_in            text,
    held               boolean NOT NULL DEFAULT false, -- after a replacement, until an owner lets it be launched
    -- Whether its broker has yet to do something about it.
    outstanding        boolean NOT NULL GENERATED ALWAYS AS (
        (state = 'pending' AND restart_at IS NULL AND (NOT held OR stop_requested_at IS NOT NULL))
        OR (state = 'running' AND stop_requested_at IS NOT NULL)
        OR (archived_at IS NOT NULL AND NOT forgotten)) STORED
);
CREATE INDEX ON sessions (machine_id, serial) WHERE outstanding;
CREATE INDEX ON sessions (machine_id, serial);
CREATE INDEX ON sessions (machine_id) WHERE ended_at IS NULL;
CREATE INDEX ON sessions (person_id, serial);
CREATE INDEX ON sessions (project, serial);
CREATE INDEX ON sessions (state, serial);
CREATE INDEX sessions_agents ON sessions (serial) WHERE agent <> '' AND (ended_at IS NULL OR agent_state = 'recovery_needed');
CREATE INDEX ON sessions (restart_at) WHERE restart_at IS NOT NULL;
CREATE INDEX ON sessions (archived_at) WHERE archived_at IS NOT NULL;

-- How far each broker's spool of events has been committed.
CREATE TABLE spools (
    machine_id text PRIMARY KEY REFERENCES machines,
    committed  bigint NOT NULL
);
