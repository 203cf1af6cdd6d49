package ui

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"mime"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
)

//go:embed static
var static embed.FS

type asset struct {
	plain   []byte
	gzipped func() []byte
}

// assets is prepared on first use, since the binary is also the CLI. Nothing in
// it can fail: it reads from and writes to memory. The version is in their URLs,
// so that a browser can keep them for good; it is one for all, so that scripts
// can import each other.
var assets = sync.OnceValues(func() (all map[string]asset, version string) {
	all = map[string]asset{}
	sum := sha256.New()
	for _, files := range []embed.FS{static, xterm} {
		_ = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, _ error) error {
			if !entry.IsDir() {
				plain, _ := files.ReadFile(name)
				all[entry.Name()] = asset{plain, sync.OnceValue(func() []byte { return compress(plain) })}
				sum.Write(plain)
			}
			return nil
		})
	}
	return all, hex.EncodeToString(sum.Sum(nil)[:6])
})

func compress(plain []byte) []byte {
	var gzipped bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&gzipped, gzip.BestCompression)
	_, _ = zip.Write(plain)
	_ = zip.Close()
	return gzipped.Bytes()
}

func assetURL(name string) string {
	_, version := assets()
	return "/static/" + version + "/" + name
}

// hasTerminal reports whether this binary was built with xterm.js.
func hasTerminal() bool { return xterm != embed.FS{} }

func serveAsset(w http.ResponseWriter, r *http.Request) {
	all, version := assets()
	a, ok := all[r.PathValue("name")]
	if !ok {
		http.NotFound(w, r)
		return
	}
	header, body := w.Header(), a.plain
	header.Set("Content-Type", mime.TypeByExtension(filepath.Ext(r.PathValue("name"))))
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Vary", "Accept-Encoding")
	header.Set("Cache-Control", "no-store") // during an upgrade, a page may ask for another main's version
	if r.PathValue("version") == version {
		header.Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		header.Set("Content-Encoding", "gzip")
		body = a.gzipped()
	}
	_, _ = w.Write(body) // the visitor has gone
}
