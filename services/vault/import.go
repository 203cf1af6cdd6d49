package vault

import (
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/vault/dotenv"
)

// NewImport makes secrets of a .env file's variables, and names those that it
// leaves out for being empty. With a project, they are named after it and granted to it.
func NewImport(variables []dotenv.Variable, project api.Name) (in Import, empty []string) {
	for _, v := range variables {
		secret := New{Name: v.Name, Setting: Setting{Value: v.Value, Variable: v.Name}}
		if project != "" {
			secret.Name, secret.Projects = string(project)+"."+v.Name, []api.Name{project}
		}
		if v.Value == "" {
			empty = append(empty, v.Name)
		} else {
			in.Secrets = append(in.Secrets, secret)
		}
	}
	return in, empty
}
