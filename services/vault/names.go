package vault

import (
	"regexp"
	"strings"

	"github.com/regent/regent/services/api"
)

// secretName is wider than api.Name, so that PROJECT.VARIABLE always fits.
var secretName = regexp.MustCompile(`^\w([\w.-]*\w)?$`)

// check quotes a name only once it is known to be one, and not NAME=VALUE.
func (in New) check() error {
	switch {
	case !secretName.MatchString(in.Name):
		return api.Invalid("name must be letters, digits and underscores, with dots or dashes between them")
	case in.Value == "":
		return api.Invalid("value is required, and secret %s has none", in.Name)
	case len(in.Value) > MaxValue:
		return api.Invalid("value must be at most 64 KiB, and that of secret %s is longer", in.Name)
	}
	return nil
}

func defaultVariable(name string) string {
	variable := strings.ToUpper(strings.ReplaceAll(name[strings.LastIndex(name, ".")+1:], "-", "_"))
	if variable[0] <= '9' { // a shell could not read it
		return "_" + variable
	}
	return variable
}
