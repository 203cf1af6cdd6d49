// Package soak holds the checks that are too long for CI. Run them with `make soak`.
package soak
