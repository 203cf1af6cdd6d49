package cluster

import (
	"errors"
	"io/fs"
)

// Remember keeps a value in this main's data folder, for what it must know
// after a restart without the database.
func (n *Node) Remember(name string, value any) error { return n.folder.write(name+".json", value) }

// Recall returns what was last remembered under name, or the zero value.
func Recall[T any](n *Node, name string) (T, error) {
	value, err := read[T](n.folder.dir, name+".json")
	if errors.Is(err, fs.ErrNotExist) {
		return value, nil
	}
	return value, err
}
