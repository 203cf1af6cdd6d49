CREATE TABLE repositories (
    project    text COLLATE "C" NOT NULL REFERENCES projects ON DELETE CASCADE,
    machine_id text NOT NULL REFERENCES machines ON DELETE CASCADE,
    path       text NOT NULL,
    base       text NOT NULL, -- empty for its HEAD
    PRIMARY KEY (project, machine_id)
);
