CREATE TABLE inbox (
    id            text PRIMARY KEY,
    serial        bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    kind          text NOT NULL,
    key           text NOT NULL, -- names the cause, among those of its kind
    subject       text NOT NULL,
    message       text NOT NULL,
    detail        text NOT NULL DEFAULT '',
    approval      boolean NOT NULL,

    person_id     text NOT NULL, -- whose it is, or empty for the owners'
    requester     text NOT NULL DEFAULT '',
    machine_id    text NOT NULL DEFAULT '',
    private       boolean NOT NULL DEFAULT false,

    raised_at     timestamptz NOT NULL DEFAULT now(),
    snoozed_until timestamptz,
    decision      text NOT NULL DEFAULT '',
    answered_by   text NOT NULL DEFAULT '',
    answered_at   timestamptz,
    cleared_at    timestamptz,
    state         text NOT NULL GENERATED ALWAYS AS (CASE WHEN decision <> '' THEN 'answered' WHEN cleared_at IS NOT NULL THEN 'cleared'
        WHEN snoozed_until IS NOT NULL THEN 'snoozed' ELSE 'open' END) STORED
);
CREATE UNIQUE INDEX ON inbox (kind, key) WHERE cleared_at IS NULL;
CREATE INDEX ON inbox (state, serial);
CREATE INDEX ON inbox (subject, serial);
CREATE INDEX ON inbox (cleared_at);
