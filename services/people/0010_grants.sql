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

-- Whether a person may run work on a machine, in a project or in none.
CREATE FUNCTION may_run(who text, in_project text, on_machine text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM people WHERE id = who AND removed_at IS NULL AND (role = 'owner' OR role = 'operator'
        AND EXISTS (SELECT FROM machine_grants WHERE person_id = who AND machine_id = on_machine)
        AND (in_project IS NULL OR EXISTS (SELECT FROM project_grants WHERE person_id = who AND project = in_project COLLATE "C"))));
END $$;
