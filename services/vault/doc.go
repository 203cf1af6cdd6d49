// Package vault keeps values that can be written and never read back.
//
// A secret is granted to projects, and reaches their sessions as an environment
// value. A credential is for Regent's own use, and lives in a table that no
// grant can refer to. Each is sealed under the master key and bound to its row,
// so a value copied to another row does not open.
//
// A rotation is first a row. The leader then puts a new key in use, and re-seals
// what the older ones hold, in every table, a batch at a time:
//
//	requested -> resealing -> finished
//
// Each step finds its work in the database, so any leader can carry on.
package vault

import "embed"

// Migrations holds the tables of secrets, grants, credentials and rotations.
//
//go:embed *.sql
var Migrations embed.FS
