package server

import (
	"fmt"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/people"
)

// welcome prints no token, since a service's output is often kept for good.
func welcome(config Config, node *cluster.Node, setup people.Link) {
	dir, _ := filepath.Abs(config.DataDir)
	fmt.Fprintf(config.Stdout, `The cluster is ready. To become its owner, open this link. It works once, within 72 hours:

  %s

Or, without a browser, run this on this host:

  export REGENT_URL=%s
  export REGENT_CA_FILE=%s
  export REGENT_TOKEN=$(regent token reset --data-dir %s)

Next, add a machine with: regent machine invite
`, setup.URL, strings.Join(node.Roster().URLs(), ","), shellescape.Quote(filepath.Join(dir, cluster.CAFile)), shellescape.Quote(dir))
}
