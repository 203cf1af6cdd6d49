package runner

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Rules are set by whoever runs the broker, and no main can change them.
type Rules struct {
	Roots   []string `json:"roots,omitempty"` // absolute and free of links; none allows any folder
	Account *Account `json:"account,omitempty"`
}

// Account is a Unix user other than the broker's.
type Account struct {
	Name   string   `json:"name"`
	Home   string   `json:"home"`
	UID    uint32   `json:"uid"`
	GID    uint32   `json:"gid"`
	Groups []uint32 `json:"groups"`
}

// enter moves this process to a session's folder, and returns where that
// really is. It judges the place after arriving, so no link or ".." on the way
// can mislead it.
func (r Rules) enter(dir string) (string, error) {
	if !filepath.IsAbs(dir) {
		home, err := os.UserHomeDir()
		if r.Account != nil {
			home = r.Account.Home
		} else if err != nil {
			return "", fmt.Errorf("cannot find the home folder: %w", err)
		}
		dir = strings.TrimRight(home+"/"+strings.TrimPrefix(dir+"/", "~/"), "/")
		dir = cmp.Or(dir, "/")
	}
	if err := os.Chdir(dir); err != nil {
		return "", fmt.Errorf("cannot enter the folder %s: %w", dir, cause(err))
	}
	here, err := syscall.Getwd()
	if err != nil {
		return "", fmt.Errorf("cannot enter the folder %s: %w", dir, err)
	}
	within := func(root string) bool { return strings.HasPrefix(here+"/", strings.TrimSuffix(root, "/")+"/") }
	if len(r.Roots) > 0 && !slices.ContainsFunc(r.Roots, within) {
		if here != dir {
			dir += ", which is " + here + ","
		}
		return "", fmt.Errorf("the folder %s is outside the roots that this machine allows: %s", dir, strings.Join(r.Roots, ", "))
	}
	return here, nil
}

// findProgram looks a program up as a shell in the present folder, here, would
// with the given PATH. It returns an absolute path.
func findProgram(name, here, path string) (string, error) {
	defer os.Setenv("PATH", os.Getenv("PATH"))
	if err := os.Setenv("PATH", path); err != nil {
		return "", err
	}
	found, err := exec.LookPath(name)
	if errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("cannot run %s: no executable of that name is in PATH (%s)", name, path)
	}
	if found = cmp.Or(found, name); !filepath.IsAbs(found) {
		found = strings.TrimSuffix(here, "/") + "/" + strings.TrimPrefix(found, "./")
	}
	if err != nil && !errors.Is(err, exec.ErrDot) { // the session's PATH may name a relative folder
		return "", fmt.Errorf("cannot run %s: %w", found, cause(errors.Unwrap(err)))
	}
	return found, nil
}

func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
