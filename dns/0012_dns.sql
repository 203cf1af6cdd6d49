CREATE TABLE dns_zones (
    name         text COLLATE "C" PRIMARY KEY,
    provider     text NOT NULL,
    settings     jsonb NOT NULL, -- to show; those that are used come from the vault
    revision     text NOT NULL,  -- changes with the credentials
    scanned_at   timestamptz,
    next_scan    timestamptz NOT NULL,
    paused_until timestamptz,    -- while the provider throttles
    last_error   text NOT NULL DEFAULT '',
    failures     integer NOT NULL DEFAULT 0
);

CREATE TABLE dns_records (
    name         text COLLATE "C" NOT NULL,
    type         text COLLATE "C" NOT NULL,
    text         text COLLATE "C" NOT NULL, -- the value, for TXT, whose sets are shared
    zone         text COLLATE "C" NOT NULL CONSTRAINT dns_records_zone REFERENCES dns_zones,
    holder       text NOT NULL,
    term         text NOT NULL,             -- if it is wanted only for one leader's term
    ttl          integer NOT NULL,
    wanted       text[] NOT NULL,           -- empty once its deletion is wanted
    held         text[] NOT NULL,           -- read back as Regent's own
    sent         text[] NOT NULL,           -- the aim of the write begun at sent_at
    sent_at      timestamptz,
    may_appear   text[] NOT NULL,           -- by writes that were never seen to land
    may_vanish   text[] NOT NULL,
    doubt_until  timestamptz,
    stamp        bytea NOT NULL,            -- proves that a main wrote the claims above
    seen         text[] NOT NULL,
    state        text NOT NULL,
    failure      text NOT NULL,
    last_error   text NOT NULL,
    attempts     integer NOT NULL,
    next_attempt timestamptz,
    wanted_at    timestamptz NOT NULL,
    PRIMARY KEY (name, type, text)
);

CREATE INDEX ON dns_records (zone);
CREATE INDEX ON dns_records (next_attempt) WHERE next_attempt IS NOT NULL;
CREATE INDEX ON dns_records (term) WHERE term <> '';
