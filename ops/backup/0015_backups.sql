-- The public half of the recovery kit. It is sealed so that no edit of this row
-- can have backups encrypted to somebody else.
CREATE TABLE backup_kit (
    only_row   boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    recipient  bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE backup_targets (
    address       text COLLATE "C" PRIMARY KEY,
    every_seconds integer NOT NULL,
    keep_hourly   integer NOT NULL,
    keep_daily    integer NOT NULL,
    keep_monthly  integer NOT NULL,
    created_at    timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE backups (
    id           text COLLATE "C" PRIMARY KEY,
    target       text COLLATE "C" NOT NULL REFERENCES backup_targets ON DELETE CASCADE,
    generation   text NOT NULL, -- its ID
    scheduled    boolean NOT NULL,
    state        text NOT NULL DEFAULT 'requested' CHECK (state IN ('requested', 'running', 'good', 'failed', 'interrupted', 'expired')),
    bytes        bigint NOT NULL DEFAULT 0,
    error        text NOT NULL DEFAULT '',
    requested_at timestamptz NOT NULL DEFAULT now(),
    taken_at     timestamptz,
    finished_at  timestamptz
);
CREATE INDEX ON backups (target, state);

-- Trust that was taken away, and work that was ended. A backup holds this table too, so an entry of a
-- target's record came after the backup exactly if its ID is missing here.
CREATE TABLE revocations (
    id     text PRIMARY KEY DEFAULT gen_random_uuid(),
    at     timestamptz NOT NULL DEFAULT clock_timestamp(),
    kind   text NOT NULL,
    key    text[] NOT NULL,
    unsent text[] NOT NULL -- the targets that lack it
);
CREATE INDEX ON revocations (at);
CREATE INDEX ON revocations (at) WHERE unsent <> '{}';

-- Its arguments are the kind, and then the columns of the key.
CREATE FUNCTION regent_revoked() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    changed jsonb := to_jsonb(CASE TG_OP WHEN 'DELETE' THEN OLD ELSE NEW END);
    key     text[] := ARRAY(SELECT changed ->> name FROM unnest(TG_ARGV[1:]) name);
    back    boolean := false;
BEGIN
    IF current_setting('regent.restoring', true) = 'on' THEN
        RETURN NULL;
    END IF;
    IF TG_OP = 'DELETE' AND TG_NARGS = 3 THEN -- grants are changed by deleting them all and adding some back
        EXECUTE format('SELECT EXISTS (SELECT FROM %I WHERE %I = $1 AND %I = $2)', TG_TABLE_NAME, TG_ARGV[1], TG_ARGV[2]) INTO back USING key[1], key[2];
    ELSIF TG_TABLE_NAME = 'dns_records' THEN -- and so is a DNS record
        back := EXISTS (SELECT FROM dns_records r WHERE (r.name, r.type, r.text) = (key[1], key[2], key[3]) AND r.wanted <> '{}');
    END IF;
    IF NOT back THEN
        INSERT INTO revocations (kind, key, unsent) VALUES (TG_ARGV[0], key, ARRAY(SELECT address FROM backup_targets));
    END IF;
    RETURN NULL;
END $$;

-- Triggers, so that no way of revoking can forget the record.
CREATE TRIGGER revoked AFTER UPDATE OF revoked_at ON machines FOR EACH ROW
    WHEN (OLD.revoked_at IS NULL AND NEW.revoked_at IS NOT NULL) EXECUTE FUNCTION regent_revoked('machine', 'id');
CREATE TRIGGER revoked AFTER UPDATE OF removed_at ON people FOR EACH ROW
    WHEN (OLD.removed_at IS NULL AND NEW.removed_at IS NOT NULL) EXECUTE FUNCTION regent_revoked('person', 'id');
CREATE TRIGGER demoted AFTER UPDATE OF role ON people FOR EACH ROW
    WHEN (OLD.role <> NEW.role AND (OLD.role = 'owner' OR NEW.role = 'viewer')) EXECUTE FUNCTION regent_revoked('role', 'id', 'role');
CREATE TRIGGER changed_sign_in AFTER UPDATE OF password, totp_seed ON people FOR EACH ROW
    WHEN (NEW.removed_at IS NULL AND (OLD.password IS NOT NULL AND OLD.password IS DISTINCT FROM NEW.password OR OLD.totp_seed IS NOT NULL AND NEW.totp_seed IS NULL))
    EXECUTE FUNCTION regent_revoked('password', 'id');
-- Re-sealing changes a seed too, but does not set the step.
CREATE TRIGGER changed_authenticator AFTER UPDATE OF totp_step ON people FOR EACH ROW
    WHEN (OLD.totp_seed <> NEW.totp_seed) EXECUTE FUNCTION regent_revoked('password', 'id');
CREATE TRIGGER revoked AFTER DELETE ON recovery_codes FOR EACH ROW EXECUTE FUNCTION regent_revoked('recovery code', 'person_id');
CREATE TRIGGER revoked AFTER DELETE ON tokens FOR EACH ROW
    WHEN (OLD.kind = 'token' AND OLD.expires_at > now()) EXECUTE FUNCTION regent_revoked('token', 'id');
CREATE TRIGGER revoked AFTER DELETE ON passkeys FOR EACH ROW EXECUTE FUNCTION regent_revoked('passkey', 'id');
CREATE CONSTRAINT TRIGGER revoked AFTER DELETE ON project_grants INITIALLY DEFERRED FOR EACH ROW
    EXECUTE FUNCTION regent_revoked('project grant', 'person_id', 'project');
CREATE CONSTRAINT TRIGGER revoked AFTER DELETE ON machine_grants INITIALLY DEFERRED FOR EACH ROW
    EXECUTE FUNCTION regent_revoked('machine grant', 'person_id', 'machine_id');
CREATE CONSTRAINT TRIGGER revoked AFTER DELETE ON secret_grants INITIALLY DEFERRED FOR EACH ROW
    EXECUTE FUNCTION regent_revoked('secret grant', 'secret', 'project');
CREATE TRIGGER revoked AFTER DELETE ON credentials FOR EACH ROW WHEN (OLD.name LIKE 'webhook/%') EXECUTE FUNCTION regent_revoked('webhook', 'name');
CREATE TRIGGER revoked AFTER DELETE ON dns_zones FOR EACH ROW EXECUTE FUNCTION regent_revoked('DNS zone', 'name');
CREATE TRIGGER revoked AFTER DELETE ON backup_targets FOR EACH ROW EXECUTE FUNCTION regent_revoked('backup target', 'address');

-- What a person has switched off must not start again by itself.
CREATE TRIGGER revoked AFTER DELETE ON schedules FOR EACH ROW EXECUTE FUNCTION regent_revoked('schedule', 'id', 'name');
CREATE TRIGGER paused AFTER UPDATE OF state ON schedules FOR EACH ROW
    WHEN (OLD.state <> 'paused' AND NEW.state = 'paused') EXECUTE FUNCTION regent_revoked('schedule', 'id', 'name');
CREATE TRIGGER revoked AFTER UPDATE OF wanted ON sites FOR EACH ROW
    WHEN (OLD.wanted IS NOT NULL AND OLD.wanted IS DISTINCT FROM NEW.wanted) EXECUTE FUNCTION regent_revoked('site', 'hostname');
-- Other holders derive their records afresh.
CREATE CONSTRAINT TRIGGER revoked AFTER DELETE ON dns_records INITIALLY DEFERRED FOR EACH ROW
    WHEN (OLD.holder IN ('manual', 'adopted') AND OLD.wanted <> '{}') EXECUTE FUNCTION regent_revoked('DNS record', 'name', 'type', 'text');
-- Of any other session, the journal keeps the one attempt from being made again.
CREATE TRIGGER stopped AFTER UPDATE OF stop_requested_at ON sessions FOR EACH ROW
    WHEN (OLD.stop_requested_at IS NULL AND NEW.stop_requested_at IS NOT NULL AND (OLD.state = 'pending' OR OLD.restart <> 'never'))
    EXECUTE FUNCTION regent_revoked('session', 'id');
