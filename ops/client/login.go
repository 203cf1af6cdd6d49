package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
)

const loginFormat = 1

// ErrNoLogin says that `regent login` has saved nothing.
var ErrNoLogin = errors.New("no login is saved")

// Login is how to reach one cluster, as whom.
type Login struct {
	Format int      `json:"format"`
	Mains  []string `json:"mains"`
	CA     string   `json:"ca,omitempty"` // PEM; without it, the system's roots are trusted
	Token  string   `json:"token"`
}

// Client returns a client that acts with the login.
func (l Login) Client() *Client {
	config := Config{Mains: l.Mains, Token: l.Token}
	if l.CA != "" {
		config.TLS = trust(l.CA)
	}
	return New(config)
}

func loginPath() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "regent", "login.json"), err
}

// SavedLogin returns the login that this user last saved.
func SavedLogin() (l Login, _ error) {
	path, err := loginPath()
	if err != nil {
		return l, ErrNoLogin // without a home, none can have been saved
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return l, ErrNoLogin
	} else if err != nil {
		return l, err
	}
	if json.Unmarshal(data, &l) != nil || l.Format != loginFormat || len(l.Mains) == 0 {
		return Login{}, fmt.Errorf("%s is damaged, or from a newer Regent; run `regent login URL` again", path)
	}
	return l, nil
}

// Save replaces the saved login, in a file that only this user can read.
func (l Login) Save() error {
	path, err := loginPath()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	l.Format = loginFormat
	data, _ := json.MarshalIndent(l, "", "  ") // strings always encode
	return renameio.WriteFile(path, data, 0o600, renameio.WithStaticPermissions(0o600))
}

// ForgetLogin deletes the saved login.
func ForgetLogin() error {
	path, err := loginPath()
	if err != nil {
		return err
	}
	return os.Remove(path)
}

// maxSavedMains leaves room for the old and new addresses of the largest cluster.
const maxSavedMains = 18

// KeepLogin adds to the saved login the mains that this client was led to, and
// those given, so that it outlives every main that it began with. It does
// nothing for a client that acts with another token, or without the cluster's CA.
func (c *Client) KeepLogin(urls ...string) {
	login, err := SavedLogin()
	if err != nil || login.CA == "" || !c.mains.pinned || login.Token != c.token {
		return
	}
	known := login.Mains
	for _, url := range slices.Concat(c.mains.all(), urls) {
		if !slices.Contains(login.Mains, url) {
			login.Mains = slices.Concat([]string{url}, login.Mains[:min(len(login.Mains), maxSavedMains-1)])
		}
	}
	if !slices.Equal(login.Mains, known) {
		_ = login.Save() // it is learned again next time
	}
}
