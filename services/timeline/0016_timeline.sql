CREATE TABLE leader_changes (
    serial     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at         timestamptz NOT NULL,
    generation bigint NOT NULL,
    epoch      bigint NOT NULL,
    leader     text NOT NULL,
    previous   text NOT NULL,
    cause      text NOT NULL,
    outage_ms  double precision -- NULL if the new leader did not see it begin
);
