// Regent runs terminal sessions on your machines, and survives the loss of any
// one of its mains.
package main

import (
	"os"

	"github.com/regent/regent/ops/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
