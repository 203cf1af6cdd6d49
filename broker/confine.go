package broker

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/broker/runner"
)

// All that a session gets of the broker's environment, beside LC_*.
var (
	inherited = []string{"LANG", "PATH", "TZ"}
	personal  = []string{"HOME", "LOGNAME", "SHELL", "TMPDIR", "USER", "XDG_RUNTIME_DIR"} // only under the broker's own account
)

// Confine makes sessions start only within roots, if there are any, and run as
// the named account, if there is one. Call it before Run.
func (b *Broker) Confine(roots []string, account string) (err error) {
	for _, root := range roots {
		// Resolved now, so that no session can move a root by changing a link.
		resolved, err := resolveFolder(root)
		if err != nil {
			return fmt.Errorf("cannot allow the root %q: %w", root, err)
		}
		b.rules.Roots = append(b.rules.Roots, resolved)
	}
	if account != "" {
		if b.rules.Account, err = findAccount(account); err != nil {
			return fmt.Errorf("cannot run sessions as %s: %w", account, err)
		}
	}
	return nil
}

func resolveFolder(path string) (string, error) {
	if info, err := os.Stat(path); err != nil {
		return "", err
	} else if !info.IsDir() {
		return "", errors.New("it is not a folder")
	}
	if !filepath.IsAbs(path) {
		here, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = here + "/" + path // joining would take link/.. for nothing
	}
	return filepath.EvalSymlinks(path)
}

func findAccount(name string) (*runner.Account, error) {
	found, err := user.Lookup(name)
	if err != nil {
		return nil, err
	}
	if os.Geteuid() != 0 {
		return nil, errors.New("only a broker that runs as root can")
	}
	groups, err := found.GroupIds()
	if err != nil {
		return nil, err
	}
	var ids []uint32
	for _, text := range append([]string{found.Uid, found.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return nil, err
		}
		ids = append(ids, uint32(id))
	}
	return &runner.Account{Name: found.Username, Home: found.HomeDir, UID: ids[0], GID: ids[1], Groups: ids[2:]}, nil
}

// environment returns the variables of a session's command.
func environment(session link.Session, account *runner.Account) map[string]string {
	env := accountEnv(account)
	maps.Copy(env, session.Secrets)
	maps.Copy(env, session.Env)
	env["REGENT_SESSION"], env["REGENT_ATTEMPT"] = session.ID, strconv.Itoa(session.Attempt)
	return env
}

func accountEnv(account *runner.Account) map[string]string {
	env := inheritedEnv()
	if account != nil {
		maps.DeleteFunc(env, func(name, _ string) bool { return slices.Contains(personal, name) })
		env["HOME"], env["LOGNAME"], env["USER"] = account.Home, account.Name, account.Name
	}
	return env
}

func inheritedEnv() map[string]string {
	env := map[string]string{}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		if slices.Contains(inherited, name) || slices.Contains(personal, name) || strings.HasPrefix(name, "LC_") {
			env[name] = value
		}
	}
	return env
}
