package api

import (
	"cmp"
	"math"
	"strconv"
)

const defaultLimit = 100

// Page is the part of a list's input that chooses a page. Embed it.
type Page struct {
	Cursor string `param:"cursor" json:"-"`
	Limit  int    `param:"limit" json:"-" validate:"min=0,max=1000"`
}

// Fetch is how many rows to read: one more than fit, to learn if more follow.
func (p Page) Fetch() int { return cmp.Or(p.Limit, defaultLimit) + 1 }

// Before reads the cursor of a list that runs down a serial number.
func (p Page) Before() (int64, error) {
	if p.Cursor == "" {
		return math.MaxInt64, nil
	}
	serial, err := strconv.ParseInt(p.Cursor, 10, 64)
	if err != nil {
		return 0, Invalid("cursor must be the next_cursor of an earlier page")
	}
	return serial, nil
}

// Search is Page for a list by name, which can be narrowed to the names that contain a text.
type Search struct {
	Page
	Contains Name `param:"contains" json:"-"`
}

// List is one page. Next is the cursor of the following one, if there is one.
type List[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next_cursor,omitempty"`
}

// NewList makes a page of the rows that were fetched for it.
func NewList[T any](rows []T, page Page, cursor func(T) string) List[T] {
	if len(rows) < page.Fetch() {
		return List[T]{Items: rows}
	}
	rows = rows[:len(rows)-1]
	return List[T]{Items: rows, Next: cursor(rows[len(rows)-1])}
}
