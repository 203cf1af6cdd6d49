//go:build !controls

package clustertrial

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"
)

// A release has no negative controls.

func without() string { return "" }

func controlEnv() []string { return nil }

func applyControl(context.Context, *pgxpool.Pool) error { return nil }
