package client

import "slices"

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
