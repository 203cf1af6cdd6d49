// Package bench measures Regent beside its peers in one run, and fails when a
// ratio misses its target. Run it with `make bench` on an otherwise idle machine.
package bench
