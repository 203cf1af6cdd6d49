-- The checks keep out of a batch any value that the worker could not handle.
CREATE TABLE schedules (
    id              text PRIMARY KEY,
    name            text COLLATE "C" NOT NULL UNIQUE,
    person_id       text NOT NULL REFERENCES people,
    cron            text NOT NULL,
    timezone        text NOT NULL,
    launch          jsonb NOT NULL, -- the session to start, without its environment
    env             bytea, -- sealed, since people put secrets there
    env_names       text[] NOT NULL,
    missed          text NOT NULL CHECK (missed IN ('once', 'skip', 'all')),
    overlap         text NOT NULL CHECK (overlap IN ('skip', 'allow')),
    retries         integer NOT NULL CHECK (retries BETWEEN 0 AND 10),
    backoff_seconds integer NOT NULL CHECK (backoff_seconds BETWEEN 1 AND 3600),
    state           text NOT NULL CHECK (state IN ('active', 'paused', 'disabled')),
    reason          text NOT NULL DEFAULT '', -- why it is disabled, or held
    created_at      timestamptz NOT NULL,
    cursor          timestamptz CHECK (cursor BETWEEN 'epoch' AND '9999-12-31T23:59:59Z'), -- the first slot without a record
    planned_at      timestamptz NOT NULL CHECK (planned_at BETWEEN 'epoch' AND '9999-12-31T23:59:59Z'), -- the latest that any leader's clock has shown it
    wake_at         timestamptz CHECK (wake_at BETWEEN 'epoch' AND '9999-12-31T23:59:59Z'),
    held_for        text, -- the same for all that wait for the same machines
    rewinds         integer NOT NULL DEFAULT 0, -- goes into its runs' IDs
    records         bigint NOT NULL DEFAULT 0
);
CREATE INDEX ON schedules (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX ON schedules (held_for) WHERE held_for IS NOT NULL;
CREATE INDEX ON schedules (person_id, name);

CREATE TABLE schedule_runs (
    id          text PRIMARY KEY, -- also its session's, if it has one
    schedule_id text NOT NULL REFERENCES schedules ON DELETE CASCADE,
    number      bigint NOT NULL,
    slot        timestamptz NOT NULL CHECK (slot BETWEEN 'epoch' AND '9999-12-31T23:59:59Z'),
    attempt     integer NOT NULL CHECK (attempt >= 0),
    count       bigint NOT NULL,
    outcome     text NOT NULL CHECK (outcome IN ('waiting', 'running', 'ran', 'failed', 'cancelled', 'skipped', 'missed', 'unknown')),
    exit_code   integer,
    reason      text NOT NULL,
    due_at      timestamptz CHECK (due_at BETWEEN 'epoch' AND '9999-12-31T23:59:59Z'),
    started_at  timestamptz,
    ended_at    timestamptz,
    open        boolean NOT NULL, -- until a plan has taken its end into account
    inherited   boolean NOT NULL DEFAULT false, -- from the cluster before a restore
    CHECK ((attempt > 0) = (due_at IS NOT NULL) AND (attempt > 0 OR NOT open))
);
CREATE INDEX ON schedule_runs (schedule_id, number);
CREATE INDEX ON schedule_runs (schedule_id) WHERE open;
CREATE INDEX schedule_runs_ended ON schedule_runs (schedule_id) WHERE open AND outcome NOT IN ('waiting', 'running');
CREATE INDEX schedule_runs_inherited ON schedule_runs (id) WHERE inherited;
CREATE INDEX schedule_runs_unknown ON schedule_runs (schedule_id) WHERE outcome = 'unknown';

-- The machines that have said, since the last restore, which inherited runs they had.
CREATE TABLE journals_read (machine_id text PRIMARY KEY REFERENCES machines ON DELETE CASCADE);
