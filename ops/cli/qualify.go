package cli

import "github.com/spf13/cobra"

func (a *app) qualify() *cobra.Command {
	return noun("qualify", "Prove that Regent works where you mean to run it",
		a.qualifyCluster(),
		a.qualifyDNS(),
		a.qualifyMain(),
	)
}
