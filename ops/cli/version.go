package cli

import (
	"context"
	"errors"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// build is what the compiler recorded.
type build struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Time     string `json:"commit_time,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
	Tags     string `json:"tags,omitempty"`
}

func (a *app) version() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Say what was built", Args: takes(), Example: "  regent version",
		RunE: a.do(func(context.Context, []string) error {
			info, ok := debug.ReadBuildInfo()
			if !ok {
				return errors.New("this program was not built as a Go module")
			}
			recorded := map[string]string{}
			for _, setting := range info.Settings {
				recorded[setting.Key] = setting.Value
			}
			b := build{info.Main.Version, recorded["vcs.revision"], recorded["vcs.time"], info.GoVersion, runtime.GOOS + "/" + runtime.GOARCH, recorded["-tags"]}
			return a.print(b, func() {
				a.rows([]string{"Version", b.Version}, []string{"Commit", b.Commit}, []string{"Committed", b.Time},
					[]string{"Go", b.Go}, []string{"Platform", b.Platform}, []string{"Build tags", b.Tags})
			})
		}),
	}
}
