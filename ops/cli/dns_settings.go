package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/regent/regent/dns/provider"
)

const maxProviderSecret = 4096

// providerFlags is --provider, and a flag for each setting that is not secret.
type providerFlags struct {
	provider string
	settings map[string]*string
}

func settingFlag(name string) string { return strings.ReplaceAll(name, "_", "-") }

func newProviderFlags(cmd *cobra.Command) *providerFlags {
	f := &providerFlags{settings: map[string]*string{}}
	var kinds []string
	for _, kind := range provider.Kinds {
		kinds = append(kinds, string(kind))
		for _, field := range kind.Fields() {
			if !field.Secret {
				f.settings[field.Name] = cmd.Flags().String(settingFlag(field.Name), "", fmt.Sprintf("for %s: %s", kind, field.Form))
			}
		}
	}
	cmd.Flags().StringVar(&f.provider, "provider", "", strings.Join(kinds, ", "))
	_ = cmd.RegisterFlagCompletionFunc("provider", oneOf(kinds...))
	return f
}

// kind returns the provider, and refuses another one's flags.
func (f *providerFlags) kind() (provider.Kind, error) {
	kind, err := provider.ParseKind(f.provider)
	if err != nil {
		return "", usagef("--provider: %w", err)
	}
	for name, value := range f.settings {
		if *value != "" && !slices.ContainsFunc(kind.Fields(), func(field provider.Field) bool { return field.Name == name }) {
			return "", usagef("--%s is not a setting of %s", settingFlag(name), kind)
		}
	}
	return kind, nil
}

// providerSettings asks for the secret, and at a terminal for what no flag gave.
func (a *app) providerSettings(ctx context.Context, kind provider.Kind, flags *providerFlags) (provider.Settings, error) {
	settings := provider.Settings{}
	for _, field := range kind.Fields() {
		if field.Secret {
			typed, err := a.readHidden(ctx, field.Name, maxProviderSecret)
			if err != nil {
				return nil, err
			}
			settings[field.Name] = string(typed)
			continue
		}
		text, err := a.askUnlessGiven(ctx, *flags.settings[field.Name], field.Default == "", field.Name)
		if err != nil {
			return nil, err
		}
		if settings[field.Name], err = field.Parse(text); err != nil {
			return nil, usagef("--%s must be %s", settingFlag(field.Name), field.Form)
		}
	}
	return kind.Parse(settings)
}
