package redact

import (
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSecretsAreMaskedWhereverTheStreamIsCut(t *testing.T) {
	key := "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG\nshort\n-----END KEY-----\n"
	secrets := New([]string{"hunter2", "hunter2-longer", "er2000x", key, "true", "one\r\ntwo"})
	for in, want := range map[string]string{
		"a hunter2 b":                         "a [redacted] b",
		"hunter2hunter2":                      "[redacted][redacted]",
		"hunter2-longer!":                     "[redacted]!",
		"hunter2-long":                        "[redacted]-long",
		"hunter2000x.":                        "[redacted].",
		"hunhunter2 hunter":                   "hun[redacted] hunter",
		"it is true\xff":                      "it is true\xff",
		"one\r\r\ntwo":                        "[redacted]",
		key:                                   "[redacted]\n",
		strings.ReplaceAll(key, "\n", "\r\n"): "[redacted]\r\n",
		"  | MIIEvQIBADANBgkqhkiG\r\n":        "  | [redacted]\r\n",
	} {
		for cut := range len(in) {
			var out strings.Builder
			w := secrets.Writer(&out)
			write(t, w, in[:cut], in[cut:])
			require.NoError(t, w.Flush())
			require.Equal(t, want, out.String(), "%q cut at %d", in, cut)
		}
	}
}

func TestOnlyThePossibleStartOfASecretWaits(t *testing.T) {
	var out strings.Builder
	w := New([]string{"hunter2"}).Writer(&out)
	for _, step := range [][2]string{{"Name: ", "Name: "}, {"the hun", "the "}, {"t is on", "hunt is on"}, {" hunter2", " [redacted]"}} {
		out.Reset()
		write(t, w, step[0])
		require.Equal(t, step[1], out.String())
	}
}

func TestTheRestOfASecretIsMaskedAfterAFlush(t *testing.T) {
	var out strings.Builder
	w := New([]string{"hunter2"}).Writer(&out)
	write(t, w, "hun")
	require.NoError(t, w.Flush())
	write(t, w, "ter2!")
	require.Equal(t, "hun[redacted]!", out.String())
}

func TestAgreesWithAPlainSearch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(n int) string {
		b := make([]byte, n)
		for i := range b {
			b[i] = "ab"[random.IntN(2)]
		}
		return string(b)
	}
	for range 2000 {
		values, in := []string{text(6), text(7), text(6 + random.IntN(6))}, text(120)
		var want, got strings.Builder
		for i, hiddenTo := 0, 0; i < len(in); i++ {
			wasHidden := i < hiddenTo
			for _, value := range values {
				if strings.HasPrefix(in[i:], value) {
					hiddenTo = max(hiddenTo, i+len(value))
				}
			}
			if i >= hiddenTo {
				want.WriteByte(in[i])
			} else if !wasHidden {
				want.WriteString(Mask)
			}
		}
		w := New(values).Writer(&got)
		for rest := in; rest != ""; {
			n := min(1+random.IntN(9), len(rest))
			write(t, w, rest[:n])
			rest = rest[n:]
		}
		require.NoError(t, w.Flush())
		require.Equal(t, want.String(), got.String(), "%q in %q", values, in)
	}
}

func write(t *testing.T, w io.Writer, parts ...string) {
	t.Helper()
	for _, part := range parts {
		_, err := io.WriteString(w, part)
		require.NoError(t, err)
	}
}
