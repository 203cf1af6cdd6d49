//go:build controls

package dns

import "os"

// withoutOwnership is a negative control of `regent qualify cluster`.
var withoutOwnership = os.Getenv("REGENT_WITHOUT") == "ledger"
