//go:build !xterm

package ui

import "embed"

// xterm is empty after a plain `go install`, so a session shows its text view.
var xterm embed.FS
