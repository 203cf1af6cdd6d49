package standin

import (
	"os"
	"path/filepath"

	"al.essio.dev/pkg/shellescape"
	"github.com/google/renameio/v2"
)

// Install makes the stand-in of a regent binary the `claude` in dir.
func Install(dir, regent string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	script := "#!/bin/sh\n# Regent's stand-in agent, not Claude Code.\nexec " + shellescape.Quote(regent) + " stand-in-agent \"$@\"\n"
	return renameio.WriteFile(filepath.Join(dir, "claude"), []byte(script), 0o755)
}
