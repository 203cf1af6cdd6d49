CREATE TABLE sites (
    hostname        text COLLATE "C" PRIMARY KEY,
    zone            text COLLATE "C" NOT NULL,
    person_id       text NOT NULL REFERENCES people,
    created_at      timestamptz NOT NULL DEFAULT now(),
    revision        text NOT NULL,    -- changes with each person's change, so the worker overwrites none

    requested       jsonb,            -- the target that awaits an owner
    requested_by    text REFERENCES people,
    wanted          jsonb,            -- the target that an owner chose or approved
    serving         jsonb,            -- the one that visitors reach
    recorded        boolean NOT NULL, -- its DNS records are wanted

    state           text NOT NULL,
    problem         text NOT NULL,
    attempts        integer NOT NULL,
    next_attempt    timestamptz,
    probed_at       timestamptz
);
CREATE UNIQUE INDEX sites_front_door ON sites ((true)) WHERE (wanted -> 'front_door')::boolean;

-- Machines whose brokers may have been told of a port.
CREATE TABLE site_machines (machine_id text PRIMARY KEY);

-- The mains that have an edge.
CREATE TABLE edges (
    main_id    text PRIMARY KEY,
    name       text NOT NULL,
    addresses  text[] NOT NULL,  -- IP:PORT, as visitors reach it
    listed     boolean NOT NULL, -- in DNS
    changed_at timestamptz NOT NULL,
    flaps      integer NOT NULL  -- withdrawals in quick succession
);

-- Rises whenever what an edge serves changes, so a main can watch one row. It
-- follows the clock, so that it does not repeat itself after lost commits.
CREATE TABLE edge_version (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    version  bigint NOT NULL
);

CREATE FUNCTION regent_edge_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO edge_version AS v (version) VALUES (extract(epoch FROM clock_timestamp()) * 1000000)
        ON CONFLICT (only_row) DO UPDATE SET version = greatest(v.version + 1, excluded.version);
    RETURN NULL;
END $$;

-- Deferred, so that the row is every transaction's last lock and cannot deadlock.
CREATE CONSTRAINT TRIGGER edge_added AFTER INSERT ON sites
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION regent_edge_changed();
CREATE CONSTRAINT TRIGGER edge_changed AFTER UPDATE ON sites
    INITIALLY DEFERRED FOR EACH ROW WHEN ((OLD.wanted, OLD.serving) IS DISTINCT FROM (NEW.wanted, NEW.serving)) EXECUTE FUNCTION regent_edge_changed();
CREATE CONSTRAINT TRIGGER edge_changed AFTER UPDATE OF chain OR DELETE ON certificates
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION regent_edge_changed();
