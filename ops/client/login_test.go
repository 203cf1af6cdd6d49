package client

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASavedTokenGoesOnlyToItsOwnMains(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	require.NoError(t, Login{Mains: []string{"https://a:1", "https://b:1"}, Token: "saved"}.Save())
	for urls, want := range map[string]string{"": "saved", "B:1/": "saved", "c:1": "", "a:1,c:1": ""} {
		login, err := Resolve(urls, "")
		require.NoError(t, err)
		assert.Equal(t, want, login.Token, urls)
	}
}
