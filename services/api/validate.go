package api

import (
	"cmp"
	"errors"
	"reflect"
	"regexp"
	"strings"
	"sync"

	"github.com/go-playground/validator/v10"
)

// patterns are Regent's own validation tags.
var patterns = map[string]*regexp.Regexp{
	"name":     regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`),
	"variable": regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`),
}

// rules says in words what each tag demands. {} stands for its parameter.
var rules = map[string]string{
	"required": "is required",
	"name":     "must be 1 to 63 letters, digits, dots, dashes or underscores, and start with a letter or digit",
	"variable": "must be named with letters, digits and underscores, and not start with a digit",
	"min":      "must be at least {}",
	"max":      "must be at most {}",
	"oneof":    "must be one of: {}",
}

var validate = sync.OnceValue(func() *validator.Validate {
	v := validator.New(validator.WithRequiredStructEnabled())
	v.RegisterTagNameFunc(func(f reflect.StructField) string {
		name, _, _ := strings.Cut(cmp.Or(f.Tag.Get("param"), f.Tag.Get("json")), ",")
		return name
	})
	for tag, pattern := range patterns {
		_ = v.RegisterValidation(tag, func(f validator.FieldLevel) bool { return pattern.MatchString(f.Field().String()) }) // fails only for an empty tag
	}
	return v
})

// Validate checks a struct's `validate` tags, and explains the first failure.
func Validate(in any) error {
	err := validate().Struct(in)
	failures, ok := errors.AsType[validator.ValidationErrors](err)
	if !ok {
		return err
	}
	failure := failures[0]
	rule := strings.ReplaceAll(cmp.Or(rules[failure.Tag()], "is not valid"), "{}", failure.Param())
	if tag := failure.Tag(); tag == "min" || tag == "max" {
		rule += map[reflect.Kind]string{reflect.String: " characters long", reflect.Slice: " in number", reflect.Map: " in number"}[failure.Kind()]
	}
	return Invalid("%.80s %s", failure.Field(), rule)
}
