package api

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/go-playground/form/v4"
)

const (
	maxBody = 1 << 20
	// maxPublicBody bounds what a flood of strangers can make a main hold.
	maxPublicBody = 64 << 10
	maxDepth      = 32
	bodyTimeout   = 30 * time.Second
)

var pathParam = regexp.MustCompile(`\{(\w+)\}`)

var params = func() *form.Decoder {
	decoder := form.NewDecoder()
	decoder.SetTagName("param")
	decoder.RegisterCustomTypeFunc(func(values []string) (any, error) { return NewName(values[0]), nil }, Name(""))
	return decoder
}()

// decode fills and validates in. Its errors name fields and never quote values,
// which may be secret.
func (x *exchange) decode(in any) error {
	if x.route.Mutates() {
		if err := x.readBody(); err != nil {
			return err
		}
		if err := decodeBody(x.body, in); err != nil {
			return err
		}
	}
	if err := x.decodeParams(in); err != nil {
		return err
	}
	return Validate(in)
}

// readBody gives up when the caller's credential ends, or a request that was
// held open could act in their name long after.
func (x *exchange) readBody() (err error) {
	control := http.NewResponseController(x.w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout))
	limit, inWords := int64(maxBody), "1 MiB"
	if x.route.Access == Public {
		limit, inWords = maxPublicBody, "64 KiB"
	}
	interrupted := make(chan struct{})
	stop := context.AfterFunc(x.r.Context(), func() {
		defer close(interrupted)
		_ = control.SetReadDeadline(time.Now())
	})
	x.body, err = io.ReadAll(http.MaxBytesReader(x.w, x.r.Body, limit))
	if !stop() {
		<-interrupted // control must not outlive the handler
		err = x.r.Context().Err()
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return Errorf(http.StatusRequestEntityTooLarge, "the body must be at most %s", inWords)
	} else if err != nil {
		return Errorf(http.StatusBadRequest, "the body did not arrive whole")
	}
	return control.SetReadDeadline(time.Time{})
}

func (x *exchange) decodeParams(in any) error {
	values, err := url.ParseQuery(x.r.URL.RawQuery)
	if err != nil {
		return Invalid("the query is not URL-encoded")
	}
	for _, match := range pathParam.FindAllStringSubmatch(x.route.Pattern, -1) {
		values.Set(match[1], x.r.PathValue(match[1]))
	}
	for name, texts := range values {
		// A misspelt filter must not quietly list everything.
		if !slices.ContainsFunc(paramFields(x.route.in), func(f reflect.StructField) bool { return f.Tag.Get("param") == name }) {
			return Invalid("%.64q is not a parameter of this route", name)
		}
		if text := strings.Join(texts, " "); !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return Invalid("%s must be UTF-8 text without NUL", name)
		}
	}
	err = params.Decode(in, values)
	if wrong, ok := errors.AsType[form.DecodeErrors](err); ok {
		return Invalid("%s has the wrong type; /api/v1/openapi.json gives the right one", slices.Sorted(maps.Keys(wrong))[0])
	}
	return err
}

func paramFields(in reflect.Type) []reflect.StructField {
	return slices.DeleteFunc(reflect.VisibleFields(in), func(f reflect.StructField) bool { return f.Anonymous || f.Tag.Get("param") == "" })
}

func decodeBody(body []byte, in any) error {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
	if len(body) == 0 {
		return nil
	}
	if err := checkJSON(body); err != nil {
		return err
	}
	err := json.Unmarshal(body, in, json.RejectUnknownMembers(true))
	if err == nil {
		return nil
	}
	wrong, ok := errors.AsType[*json.SemanticError](err)
	if !ok || wrong.JSONPointer == "" {
		return Invalid("the body must be one JSON object")
	}
	field := strings.ReplaceAll(string(wrong.JSONPointer[1:]), "/", ".")
	if errors.Is(err, json.ErrUnknownName) {
		return Invalid("%.64q is not a field of this request", field)
	}
	return Invalid("%.64s has the wrong type or form; /api/v1/openapi.json gives the right one", field)
}

// checkJSON refuses what is not JSON, and what PostgreSQL or a process's
// arguments could not hold.
func checkJSON(body []byte) error {
	tokens := jsontext.NewDecoder(bytes.NewBuffer(body))
	for {
		token, err := tokens.ReadToken()
		switch syntax, _ := errors.AsType[*jsontext.SyntacticError](err); {
		case errors.Is(err, jsontext.ErrDuplicateName):
			return Invalid("the body repeats a field at byte %d", syntax.ByteOffset)
		case syntax != nil:
			return Invalid("the body is not valid JSON in UTF-8, at byte %d", syntax.ByteOffset)
		case err != nil:
			return nil //nolint:nilerr // from memory, the only other error is the end
		case tokens.StackDepth() > maxDepth:
			return Invalid("the body must nest at most %d deep", maxDepth)
		case token.Kind() == '"' && strings.ContainsRune(token.String(), 0):
			return Invalid("the body must not hold NUL, found before byte %d", tokens.InputOffset())
		}
	}
}
