//go:build controls

package clustertrial

import (
	"context"
	"fmt"
	"os"

	"github.com/jackc/pgx/v5/pgxpool"
)

// without names the guard that is taken out, to show that a trial can fail.
func without() string { return os.Getenv("REGENT_WITHOUT") }

// controlEnv passes that on to the broker's journal and the DNS ledger.
func controlEnv() []string { return []string{"REGENT_WITHOUT=" + without()} }

// applyControl takes out the fence, which lives in the database.
func applyControl(ctx context.Context, db *pgxpool.Pool) error {
	switch without() {
	case "", "journal", "ledger":
		return nil
	case "fence":
		_, err := db.Exec(ctx, `DO $$ BEGIN EXECUTE format(
			'CREATE OR REPLACE PROCEDURE regent_fence(%s) LANGUAGE sql AS ''SELECT regent_admit()''',
			pg_get_function_arguments('regent_fence'::regproc)); END $$`)
		return err
	}
	return fmt.Errorf("REGENT_WITHOUT is %q, and must be fence, journal or ledger", without())
}
