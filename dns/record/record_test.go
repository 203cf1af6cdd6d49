package record_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/dns/record"
)

var spellings = map[record.Name][]string{
	"app.example.test":             {"App.Example.TEST.", " app.example.test\r\n", "\uFEFFapp.example.test", "ａｐｐ。example。test。"},
	"xn--bcher-kva.example.test":   {"bücher.example.test", "BÜCHER.example.test.", "bu\u0308cher.example.test", "XN--BCHER-KVA.example.test"},
	"xn--fa-hia.example.test":      {"faß.example.test"},
	"*.example.test":               {"*.EXAMPLE.test."},
	"_acme-challenge.example.test": {"_ACME-challenge.example.test"},
	"ab--c.example.test":           {"ab--c.example.test"},
}

func TestANameHasOneForm(t *testing.T) {
	for want, typed := range spellings {
		for _, text := range typed {
			name, err := record.ParseName(text)
			require.NoError(t, err)
			assert.Equal(t, want, name)
		}
	}
	assert.Equal(t, record.Name("*.example.test"), record.Listed(`\052.Example.test.`))
}

func TestWhatIsNoNameIsRefused(t *testing.T) {
	for _, text := range []string{
		"", ".", "app", "*", "a..test", "a.test..", "a.*.test", "-a.test", "a b.test", "https://a.test", "a.test:443", "a\n.test", "192.0.2.1", "xn--0.test", "a\xff.test",
		strings.Repeat("a", 64) + ".test", strings.Repeat("a.", 126) + "test", strings.Repeat("a", 1<<20),
	} {
		_, err := record.ParseName(text)
		assert.Error(t, err, "%.80q", text)
	}
}

func TestValues(t *testing.T) {
	values, err := record.AAAA.ParseValues([]string{" 2001:DB8:0::2", "2001:db8::1", "2001:db8::2"})
	require.NoError(t, err)
	assert.Equal(t, []string{"2001:db8::1", "2001:db8::2"}, values)
	for kind, wrong := range map[record.Type][][]string{
		record.A:     {{"2001:db8::1"}, {"192.0.2.01"}, {""}, make([]string, record.MaxValues+1)},
		record.AAAA:  {{"192.0.2.1"}, {"::ffff:192.0.2.1"}, {"fe80::1%eth0"}},
		record.CNAME: {{"a.test", "b.test"}, {"*.a.test"}, {"192.0.2.1"}},
		record.TXT:   {{"a", "b"}, {`"a"`}, {`a\b`}, {"a\nb"}, {"é"}, {strings.Repeat("a", 256)}},
	} {
		for _, texts := range wrong {
			_, err := kind.ParseValues(texts)
			assert.Error(t, err, "%s %q", kind, texts)
		}
	}
}

func FuzzParseName(f *testing.F) {
	for _, typed := range spellings {
		f.Add(typed[0])
	}
	f.Fuzz(func(t *testing.T, text string) {
		name, err := record.ParseName(text)
		if err != nil {
			return
		}
		again, err := record.ParseName(strings.ToUpper(name.Absolute()))
		require.NoError(t, err)
		assert.Equal(t, name, again)
		assert.Equal(t, name, record.Listed(name.Absolute()))
	})
}
