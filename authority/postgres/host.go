package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Installed reports whether this host could run a private server.
func Installed() bool {
	_, err := findBinaries("")
	return err == nil
}

// findBinaries returns the folder of the given major version, or of the newest.
// Debian and Red Hat keep the server's programs off the PATH.
func findBinaries(version string) (string, error) {
	for _, pattern := range []string{"/usr/lib/postgresql/%s/bin/initdb", "/usr/pgsql-%s/bin/initdb", "/opt/homebrew/opt/postgresql@%s/bin/initdb"} {
		if found, _ := filepath.Glob(fmt.Sprintf(pattern, cmp.Or(version, "[1-9][0-9]"))); len(found) > 0 {
			return filepath.Dir(slices.Max(found)), nil
		}
	}
	initdb, err := exec.LookPath("initdb")
	if err != nil {
		name := strings.TrimSpace("PostgreSQL " + version)
		return "", fmt.Errorf("%s is not installed; install it (the postgresql package on Debian and Ubuntu), or pass --database-url", name)
	}
	initdb, err = filepath.EvalSymlinks(initdb)
	return filepath.Dir(initdb), err
}

// unprivileged picks an account for the server, which refuses to run as root.
func unprivileged() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	account, err := user.Lookup("postgres")
	if err != nil {
		return nil, fmt.Errorf("PostgreSQL does not run as root and needs an account named postgres: %w", err)
	}
	uid, uidErr := strconv.ParseUint(account.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(account.Gid, 10, 32)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}
