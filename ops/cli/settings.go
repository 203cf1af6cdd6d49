package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A daemon's flags are the one definition of its settings. One that is not on the
// command line is taken from its REGENT_ variable, or else from the config file.

// maxConfig is far above any real file, and keeps a wrong path from being read whole.
const maxConfig = 64 << 10

// settingsOf returns those of the daemon whose folder cmd works on.
func settingsOf(cmd *cobra.Command) (flags []*pflag.Flag) {
	name := "main"
	if strings.HasPrefix(cmd.CommandPath(), "regent broker") {
		name = "broker"
	}
	daemon, _, _ := cmd.Root().Find([]string{name})
	daemon.InheritedFlags() // which also makes them its own
	daemon.Flags().VisitAll(func(f *pflag.Flag) {
		if f.Name != "help" && f.Name != "config" {
			flags = append(flags, f)
		}
	})
	return flags
}

func variableOf(setting string) string {
	return "REGENT_" + strings.ToUpper(strings.ReplaceAll(setting, "-", "_"))
}

func settle(cmd *cobra.Command, path string) error {
	var names []string
	for _, setting := range settingsOf(cmd) {
		names = append(names, setting.Name)
	}
	file, err := readConfig(path, names)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, name := range names {
		flag := cmd.Flags().Lookup(name)
		// A daemon's json is the form of its log, and not of another command's result.
		if flag == nil || flag.Changed || name == "json" && cmd.GroupID != groupDaemons {
			continue
		}
		source, values := path+": "+name, file[name]
		if value := strings.TrimSpace(os.Getenv(variableOf(name))); value != "" {
			source, values = variableOf(name), []string{value}
		}
		if len(values) > 1 && slices.Contains([]string{"string", "bool", "uint16"}, flag.Value.Type()) {
			return fmt.Errorf("%s takes one value", source)
		}
		for _, value := range values {
			if err := flag.Value.Set(value); err != nil {
				return fmt.Errorf("%s: %w", source, err)
			}
		}
	}
	return nil
}

// readConfig returns each setting's values as a flag would be given them. Its
// errors quote no value, since some are secret.
func readConfig(path string, names []string) (map[string][]string, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxConfig+1))
	if err != nil {
		return nil, errors.Unwrap(err)
	} else if len(text) > maxConfig {
		return nil, errors.New("a config file is at most 64 KiB")
	}
	var written map[string]any
	if err := toml.Unmarshal(text, &written); err != nil {
		if syntax, ok := errors.AsType[toml.ParseError](err); ok {
			return nil, fmt.Errorf(`line %d is not TOML in UTF-8; write each setting once, as name = "value"`, syntax.Position.Line)
		}
		return nil, err
	}
	settings := map[string][]string{}
	for _, key := range slices.Sorted(maps.Keys(written)) {
		name := strings.ToLower(strings.ReplaceAll(strings.TrimSpace(key), "_", "-"))
		if _, twice := settings[name]; twice {
			return nil, fmt.Errorf("%s is set twice", name)
		} else if !slices.Contains(names, name) {
			return nil, fmt.Errorf("unknown setting %.64q%s", key, suggestion(name, names))
		}
		values, err := settingValues(written[key])
		if settings[name] = values; err != nil {
			return nil, fmt.Errorf("%s %w", name, err)
		}
	}
	return settings, nil
}

func settingValues(written any) (values []string, _ error) {
	list, isList := written.([]any)
	if !isList {
		list = []any{written}
	}
	for _, item := range list {
		switch item.(type) {
		case string, int64, bool:
			values = append(values, strings.TrimSpace(fmt.Sprint(item)))
		default:
			return nil, errors.New("must be text, a whole number, true, false or a list of those")
		}
	}
	if len(values) == 0 || slices.Contains(values, "") { // an unfilled template would else found a cluster, or lift a limit
		return nil, errors.New("is empty; give it a value or remove it")
	}
	return values, nil
}

// suggestion ends an error about a name that is none of names.
func suggestion(typed string, names []string) string {
	known := &cobra.Command{SuggestionsMinimumDistance: 2}
	for _, name := range names {
		known.AddCommand(&cobra.Command{Use: name, Run: func(*cobra.Command, []string) {}})
	}
	if near := known.SuggestionsFor(typed); len(near) > 0 {
		return "; did you mean " + strings.Join(near, " or ") + "?"
	}
	return "; there are " + strings.Join(names, ", ")
}

// explainFlag adds a suggestion to the error about an unknown flag.
func explainFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	return fmt.Errorf("%w%s", err, suggestion("--"+unknown.GetSpecifiedName(), names))
}

// refuseEmpty catches an unset shell variable, which would else found a cluster.
func refuseEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flag(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
			return usagef("--%s is empty", name)
		}
	}
	return nil
}

func flagOrEnv(flag, variable string) string {
	return strings.TrimSpace(cmp.Or(flag, os.Getenv(variable)))
}
