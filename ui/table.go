package ui

import (
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"github.com/regent/regent/services/api"
)

// pageSize is how many rows a list shows at a time.
const pageSize = 25

// row is one line of a table. Its ID keeps the focus on it as the list changes.
type row struct {
	ID    string
	Cells []templ.Component
}

func cells[T ~string](id T, cells ...templ.Component) row { return row{string(id), cells} }

// table shows items under headings with commas between, or else says none. The
// heading Actions is not shown.
func table[T any](headings string, items []T, none string, line func(T) row) templ.Component {
	if len(items) == 0 {
		return empty(none)
	}
	rows := make([]row, len(items))
	for i, item := range items {
		rows[i] = line(item)
	}
	return grid(strings.Split(headings, ","), rows)
}

// listed loads the page of a list that the visitor's address asks for, passing
// on the named filters.
func listed[T any](v *visit, path string, filters ...string) api.List[T] {
	pairs := []string{"limit", strconv.Itoa(pageSize), "cursor", v.field("cursor")}
	for _, name := range filters {
		pairs = append(pairs, name, strings.TrimSpace(v.field(name)))
	}
	return load[api.List[T]](v, with(path, pairs...))
}

// pager leads to the first page of a list, and to the next.
func (v *visit) pager(next string) templ.Component {
	at := func(cursor string) string {
		query := v.r.URL.Query()
		query.Set("cursor", cursor)
		return v.r.URL.EscapedPath() + "?" + query.Encode()
	}
	later := v.field("cursor") != ""
	return only(later || next != "", actions(action{Label: "First page", Href: at("")}.when(later), action{Label: "Next page", Href: at(next)}.when(next != "")))
}

// none chooses what an empty list says: that it is filtered, or else message.
func (v *visit) none(message string) string {
	for _, values := range v.r.URL.Query() {
		if values[0] != "" {
			return "Nothing matches these filters."
		}
	}
	return message
}
