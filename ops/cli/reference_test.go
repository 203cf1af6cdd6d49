package cli

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
)

var rewrite = flag.Bool("rewrite", false, "write the reference pages")

const configurationHead = `# Configuration

Generated from the flags by ` + "`make generate`" + `.

Each setting of a daemon is a flag, a variable and a line of its config file, which count in that order.
One that may be repeated takes an array in the file. Commands that work on a daemon's folder, such as
` + "`regent cluster recover`" + `, read its settings too. Those that write there refuse to do so as root
in another account's folder.

` + "```sh" + `
regent main --listen 10.0.0.1:7400
REGENT_LISTEN=10.0.0.1:7400 regent main
echo 'listen = "10.0.0.1:7400"' > main.toml && regent main --config main.toml    # or REGENT_CONFIG
` + "```" + `

The file is TOML of at most 64 KiB, with no sections. An unknown, repeated or empty setting is an error; an
empty or unknown variable is ignored. No file is read unless it is named, and a change needs a restart. The CLI's own
variables are in [API and CLI](api.md).
`

func TestTheReferenceIsCurrent(t *testing.T) {
	for path, want := range map[string]string{"../../docs/cli.md": commandReference(), "../../docs/configuration.md": settingReference()} {
		if *rewrite {
			require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
		}
		got, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, want, string(got), "run `make generate`")
	}
}

func commandReference() string {
	var page strings.Builder
	page.WriteString("# Commands\n\nGenerated from `--help` by `make generate`. Every command takes `--json`.\n")
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		if cmd.HasParent() {
			depth := min(strings.Count(cmd.CommandPath(), " "), 2)
			fmt.Fprintf(&page, "\n#%s %s\n\n%s.\n", strings.Repeat("#", depth), cmd.CommandPath(), cmd.Short)
		}
		if cmd.HasParent() && cmd.Example != "" {
			flags := cmd.LocalNonPersistentFlags().FlagUsages()
			fmt.Fprintf(&page, "\n```\n%s %s\n%s\nExamples:\n%s\n```\n", cmd.Parent().CommandPath(), cmd.Use, flags, cmd.Example)
		}
		for _, verb := range cmd.Commands() {
			if !verb.Hidden {
				walk(verb)
			}
		}
	}
	walk((&app{}).root())
	return page.String()
}

func settingReference() string {
	var page strings.Builder
	page.WriteString(configurationHead)
	for _, name := range []string{"main", "broker"} {
		fmt.Fprintf(&page, "\n## regent %s\n\n| Setting | Variable | Meaning |\n|---|---|---|\n", name)
		daemon, _, _ := (&app{}).root().Find([]string{name})
		for _, setting := range settingsOf(daemon) {
			_, usage := pflag.UnquoteUsage(setting)
			if setting.Name == "json" {
				usage = "log as JSON"
			}
			if value := strings.Trim(setting.DefValue, "[]"); value != "" && value != "false" {
				usage += " (default: " + value + ")"
			}
			fmt.Fprintf(&page, "| `%s` | `%s` | %s |\n", setting.Name, variableOf(setting.Name), usage)
		}
	}
	return page.String()
}
