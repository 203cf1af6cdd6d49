-- The URL is as secret as the key, for many receivers. Both are in the vault.
CREATE TABLE webhooks (
    name       text COLLATE "C" PRIMARY KEY,
    origin     text NOT NULL,
    kinds      text[] NOT NULL, -- empty for all
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE webhook_deliveries (
    id           text PRIMARY KEY DEFAULT 'msg_' || replace(gen_random_uuid()::text, '-', ''),
    serial       bigint GENERATED ALWAYS AS IDENTITY,
    webhook      text COLLATE "C" NOT NULL REFERENCES webhooks ON DELETE CASCADE,
    type         text NOT NULL,
    data         jsonb NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT now(),
    state        text NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'delivered', 'failed')),
    attempts     integer NOT NULL DEFAULT 0, -- counted before each is made
    next_attempt timestamptz DEFAULT now(),
    last_error   text NOT NULL DEFAULT '',
    finished_at  timestamptz,
    CHECK ((state = 'pending') = (next_attempt IS NOT NULL))
);
CREATE INDEX ON webhook_deliveries (webhook, serial);
CREATE INDEX ON webhook_deliveries (webhook, next_attempt, serial) WHERE state = 'pending';
CREATE INDEX ON webhook_deliveries (webhook, serial) WHERE state = 'delivered';
CREATE INDEX ON webhook_deliveries (created_at);

-- A trigger, so that an item and its deliveries are committed together. The lock
-- passes over a webhook that is being removed, which would else fail the item.
CREATE FUNCTION regent_announce() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO webhook_deliveries (webhook, type, data)
    SELECT name, TG_ARGV[0], jsonb_build_object('id', NEW.id, 'kind', NEW.kind, 'subject', NEW.subject, 'message', NEW.message,
        'approval', NEW.approval, 'decision', NEW.decision, 'answered_by', NEW.answered_by)
    FROM webhooks WHERE kinds = '{}' OR kinds && ARRAY[NEW.kind, split_part(NEW.kind, '.', 1)] FOR KEY SHARE;
    RETURN NULL;
END $$;

CREATE TRIGGER raised AFTER INSERT ON inbox FOR EACH ROW EXECUTE FUNCTION regent_announce('inbox.raised');
CREATE TRIGGER answered AFTER UPDATE OF decision ON inbox FOR EACH ROW
    WHEN (OLD.decision <> NEW.decision) EXECUTE FUNCTION regent_announce('inbox.answered');
CREATE TRIGGER cleared AFTER UPDATE OF cleared_at ON inbox FOR EACH ROW
    WHEN (OLD.cleared_at IS NULL AND NEW.cleared_at IS NOT NULL) EXECUTE FUNCTION regent_announce('inbox.cleared');
