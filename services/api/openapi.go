package api

import (
	"cmp"
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/invopop/jsonschema"
)

type object = map[string]any

// withOpenAPI adds the route that describes all routes.
func withOpenAPI(routes []Route) []Route {
	document := sync.OnceValues(func() ([]byte, error) { return json.Marshal(describe(routes)) })
	spec := Spec{Pattern: "GET /api/v1/openapi.json", Summary: "Describe this API", Access: Public}
	routes = append(slices.Clip(routes), Raw(spec, func(w http.ResponseWriter, _ *http.Request, _ *Call) error {
		body, err := document()
		if err == nil {
			send(w, http.StatusOK, "application/json", body)
		}
		return err
	}))
	return routes
}

func describe(routes []Route) object {
	paths := map[string]object{}
	for _, route := range routes {
		if paths[route.Path()] == nil {
			paths[route.Path()] = object{}
		}
		paths[route.Path()][strings.ToLower(route.Method())] = operation(route)
	}
	return object{
		"openapi": "3.1.0",
		"info":    object{"title": "Regent", "version": "1"},
		"paths":   paths,
		"components": object{
			"schemas":         object{"Problem": schemaOf(reflect.TypeFor[Problem]())},
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}, "certificate": object{"type": "mutualTLS"}},
		},
	}
}

func operation(route Route) object {
	status := cmp.Or(route.Status, http.StatusOK)
	success := object{"description": http.StatusText(status)}
	problem := object{"application/problem+json": object{"schema": object{"$ref": "#/components/schemas/Problem"}}}
	op := object{
		"summary":     route.Summary,
		"x-access":    route.Access,
		"x-sensitive": route.Sensitive,
		"x-mutates":   route.Mutates(),
		"parameters":  parameters(route),
		"responses":   object{strconv.Itoa(status): success, "default": object{"description": "A problem", "content": problem}},
	}
	switch route.Access {
	case Public:
	case Host, Machine:
		op["security"] = []object{{"certificate": []string{}}}
	default:
		op["security"] = []object{{"token": []string{}}}
	}
	if route.out != nil {
		success["content"] = object{"application/json": object{"schema": schemaOf(route.out)}}
	}
	if route.Mutates() {
		if body := schemaOf(route.in); body.Properties.Len() > 0 {
			op["requestBody"] = object{"required": len(body.Required) > 0, "content": object{"application/json": object{"schema": body}}}
		}
	}
	return op
}

func parameters(route Route) []object {
	text := object{"type": "string"}
	list := []object{}
	for _, match := range pathParam.FindAllStringSubmatch(route.Pattern, -1) {
		list = append(list, object{"name": match[1], "in": "path", "required": true, "schema": text})
	}
	if route.in != nil {
		for _, field := range paramFields(route.in) {
			if name := field.Tag.Get("param"); !strings.Contains(route.Pattern, "{"+name+"}") {
				list = append(list, object{"name": name, "in": "query", "schema": schemaOf(field.Type)})
			}
		}
	}
	if route.Mutates() {
		list = append(list, object{"name": "Idempotency-Key", "in": "header", "schema": text})
	}
	return list
}

// schemaOf takes a field as required unless it is tagged omitempty, and as
// possibly null if it is tagged `jsonschema:"nullable"`.
func schemaOf(t reflect.Type) *jsonschema.Schema {
	schema := (&jsonschema.Reflector{Anonymous: true, DoNotReference: true, AllowAdditionalProperties: true}).ReflectFromType(t)
	schema.Version = ""
	return schema
}
