// Package target stores named files in a folder or an S3 bucket. A file appears
// whole or not at all.
package target

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
)

// Target is a flat set of files. Every call, and every read, ends with its context.
type Target interface {
	// Put stores all of r, durably. If r fails, nothing is stored.
	Put(ctx context.Context, name string, r io.Reader) error
	// Get returns fs.ErrNotExist for a name that is not there.
	Get(ctx context.Context, name string) (io.ReadCloser, error)
	// List returns the names that begin with prefix, in order.
	List(ctx context.Context, prefix string) ([]string, error)
	// Delete removes a file and any unfinished Put of it, if there is either.
	Delete(ctx context.Context, name string) error
}

// Address is where a target is, in its one canonical spelling. It holds no secret.
type Address string

// Credentials are an S3 access key. Nothing else is ever tried.
type Credentials struct {
	AccessKey string `json:"access_key" validate:"max=256"`
	SecretKey string `json:"secret_key" validate:"max=256"`
}

// Parse reads an absolute path or an s3:// URL.
func Parse(text string) (Address, error) {
	text = strings.TrimSpace(text)
	switch {
	case strings.HasPrefix(strings.ToLower(text), s3Scheme):
		b, err := parseBucket(text)
		return b.address(), err
	case !filepath.IsAbs(text):
		return "", errors.New("a target is a folder's absolute path, or s3://BUCKET/PREFIX")
	}
	return Address(filepath.Clean(text)), nil
}

// IsS3 reports whether the target needs Credentials.
func (a Address) IsS3() bool { return strings.HasPrefix(string(a), s3Scheme) }

// Open returns the target, and contacts nothing.
func (a Address) Open(c Credentials) (Target, error) {
	if !a.IsS3() {
		return detach(folder(a)), nil
	} else if c.AccessKey == "" || c.SecretKey == "" {
		return nil, fmt.Errorf("%s needs an access key; set REGENT_S3_ACCESS_KEY and REGENT_S3_SECRET_KEY for this command", a)
	}
	b, err := parseBucket(string(a))
	if err != nil {
		return nil, err
	}
	return b.open(c)
}

// Read calls fn with one file.
func Read(ctx context.Context, t Target, name string, fn func(io.Reader) error) error {
	file, err := t.Get(ctx, name)
	if err != nil {
		return err
	}
	defer file.Close()
	return fn(file)
}
