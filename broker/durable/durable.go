// Package durable puts what a broker or a runner has written beyond a power cut.
package durable

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Sync waits for a file's contents, or a folder's names, to be on disk.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// WriteFile replaces a private file whole.
func WriteFile(folder, name string, data []byte) error {
	if err := renameio.WriteFile(filepath.Join(folder, name), data, 0o600, renameio.WithTempDir(folder)); err != nil {
		return err
	}
	return Sync(folder)
}
