CREATE TABLE agent_messages (
    id         text PRIMARY KEY,
    serial     bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    session_id text NOT NULL REFERENCES sessions ON DELETE CASCADE,
    person_id  text NOT NULL REFERENCES people,
    sealed     bytea NOT NULL, -- its text, since people put secrets there
    state      text NOT NULL DEFAULT 'queued' CHECK (state IN ('queued', 'typed', 'confirmed', 'unconfirmed')),
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON agent_messages (session_id, serial);
CREATE INDEX ON agent_messages (session_id, serial) WHERE state = 'queued';
