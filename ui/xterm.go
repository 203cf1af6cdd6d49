//go:build xterm

package ui

import "embed"

// xterm is what `make build` has fetched from npm.
//
//go:embed node_modules/@xterm/xterm/lib/xterm.mjs node_modules/@xterm/xterm/css/xterm.css node_modules/@xterm/addon-fit/lib/addon-fit.mjs
var xterm embed.FS
