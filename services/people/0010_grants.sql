CREATE TABLE project_grants (
    person_id text NOT NULL REFERENCES people,
    project   text COLLATE "C" NOT NULL REFERENCES projects ON DELETE CASCADE,
    PRIMARY KEY (person_id, project)
);

CREATE TABLE machine_grants (
    person_id  text NOT NULL REFERENCES people,
    machine_id text NOT NULL REFERENCES machines ON DELETE CASCADE,
    PRIMARY KEY (person_id, machine_id)
);

-- Whether a person may run work on a machine, in a project or in none. The arguments
-- all take the collation of a project's name, with which no index of IDs could be used.
CREATE FUNCTION may_run(who text, in_project text, on_machine text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
    person  text COLLATE "default" := who;
    machine text COLLATE "default" := on_machine;
BEGIN
    RETURN EXISTS (SELECT FROM people WHERE id = person AND removed_at IS NULL AND (role = 'owner' OR role = 'operator'
        AND EXISTS (SELECT FROM machine_grants WHERE person_id = person AND machine_id = machine)
        AND (in_project IS NULL OR EXISTS (SELECT FROM project_grants WHERE person_id = person AND project = in_project COLLATE "C"))));
END $$;
