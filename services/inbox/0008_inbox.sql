CREATE TABLE inbox (
    id          text PRIMARY KEY,
    serial      bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    kind        text NOT NULL,
    key         text NOT NULL, -- names the cause, among those of its kind
    subject     text NOT NULL,
    person_id   text NOT NULL, -- whose it is, or empty for the owners'
    message     text NOT NULL,
    detail      text NOT NULL DEFAULT '',
    approval    boolean NOT NULL,
    raised_at   timestamptz NOT NULL DEFAULT now(),
    decision    text NOT NULL DEFAULT '',
    answered_by text NOT NULL DEFAULT '',
    answered_at timestamptz,
    cleared_at  timestamptz,
    state       text NOT NULL GENERATED ALWAYS AS
        (CASE WHEN decision <> '' THEN 'answered' WHEN cleared_at IS NOT NULL THEN 'cleared' ELSE 'open' END) STORED
);
CREATE UNIQUE INDEX ON inbox (kind, key) WHERE cleared_at IS NULL;
CREATE INDEX ON inbox (state, serial);
CREATE INDEX ON inbox (cleared_at);
