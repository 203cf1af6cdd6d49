package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/regent/regent/broker/redact"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/vault"
	"github.com/regent/regent/services/vault/dotenv"
)

func (a *app) secretSet() *cobra.Command {
	var setting vault.Setting
	var projects []string
	var exact bool
	cmd := &cobra.Command{
		Use: "set NAME", Short: "Create or replace a secret", ValidArgsFunction: completeSecret,
		Long: `Create or replace a secret. Its value comes from a hidden prompt, or from
standard input without a byte order mark and one final line ending.`,
		Example: "  regent secret set API_KEY --project web\n  regent secret set deploy-key --variable SSH_KEY < id_ed25519",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 || strings.Contains(optional(args), "=") {
				return errors.New("other users and your shell's history can see arguments; give only NAME, and the value at the prompt or on standard input")
			}
			return takes("NAME")(cmd, args)
		},
		RunE: a.call(func(ctx context.Context, c *client.Client, args []string) (err error) {
			if setting.Value, err = a.secretValue(ctx, exact); err != nil {
				return err
			}
			for _, project := range projects {
				setting.Projects = append(setting.Projects, api.Name(project))
			}
			secret, err := client.Send[vault.Secret](ctx, c, http.MethodPut, client.Path("secrets", args[0]), setting)
			if err != nil {
				return err
			}
			a.noteShort(vault.New{Name: secret.Name, Setting: setting})
			return a.print(secret, func() { a.secretTable(secret) })
		}),
	}
	cmd.Flags().StringSliceVar(&projects, "project", nil, "grant it to this project too")
	cmd.Flags().StringVar(&setting.Variable, "variable", "", "the variable that sessions see (default: NAME in capitals)")
	cmd.Flags().BoolVar(&exact, "exact", false, "keep standard input byte for byte")
	_ = cmd.RegisterFlagCompletionFunc("project", completeProject)
	return cmd
}

func (a *app) secretValue(ctx context.Context, exact bool) (string, error) {
	data, err := a.readHidden(ctx, "Value", 2*vault.MaxValue)
	value := string(data)
	switch {
	case err != nil:
		return "", err
	case len(data) >= 2*vault.MaxValue:
		return "", errors.New("the value must be at most 64 KiB")
	case !utf8.Valid(data) || strings.ContainsRune(value, 0): // JSON would quietly alter it
		return "", errors.New("the value must be UTF-8 text without NUL; save it as UTF-8, or encode it with base64")
	case exact:
		return value, nil
	}
	return strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(value, "\uFEFF"), "\n"), "\r"), nil
}

func (a *app) secretImport() *cobra.Command {
	var project string
	var literal bool
	cmd := &cobra.Command{
		Use: "import FILE", Short: "Create or replace secrets from a .env file", Args: takes("FILE"),
		Long: `Create or replace secrets from a .env file, or from standard input for -.
Either all are imported or none. With --project they are named PROJECT.VARIABLE
and granted to it, so two projects can each have their own DATABASE_URL.`,
		Example: "  regent secret import .env --project web",
		RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
			in, err := a.readImport(args[0], api.NewName(project), literal)
			if err != nil {
				return fmt.Errorf("nothing was imported from %s: %w", args[0], err)
			}
			list, err := client.Send[api.List[vault.Secret]](ctx, c, http.MethodPut, client.Path("secrets"), in)
			if err != nil {
				return err
			}
			a.noteShort(in.Secrets...)
			return a.print(list, func() { a.secretTable(list.Items...) })
		}),
	}
	cmd.Flags().StringVar(&project, "project", "", "name them after this project, and grant them to it")
	cmd.Flags().BoolVar(&literal, "literal", false, "keep a $NAME in a value as text, instead of refusing it")
	_ = cmd.RegisterFlagCompletionFunc("project", completeProject)
	return cmd
}

func (a *app) readImport(path string, project api.Name, literal bool) (in vault.Import, err error) {
	file, err := openInput(path)
	if err != nil {
		return in, err
	}
	defer file.Close()
	variables, err := dotenv.Parse(file, literal)
	if err != nil {
		return in, err
	}
	in, empty := vault.NewImport(variables, project)
	for _, name := range empty {
		a.note(name + " is empty, and is left out")
	}
	if len(in.Secrets) == 0 {
		return in, errors.New("it gives no variable a value")
	}
	return in, nil
}

func (a *app) noteShort(secrets ...vault.New) {
	var short []string
	for _, s := range secrets {
		if len(strings.TrimSpace(s.Value)) < redact.MinLength {
			short = append(short, s.Name)
		}
	}
	if len(short) > 0 {
		a.note(fmt.Sprintf("values under %d bytes are not redacted from output: %s", redact.MinLength, strings.Join(short, ", ")))
	}
}
