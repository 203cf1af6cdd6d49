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
	"path"
	"strings"
	"sync"
)

//go:embed static
var static embed.FS

type asset struct {
	version        string // in its URL, so that a browser can keep it for good
	plain, gzipped []byte
}

// assets is prepared on first use, since the binary is also the CLI. Nothing in
// it can fail: it reads from and writes to memory.
var assets = sync.OnceValue(func() map[string]asset {
	all := map[string]asset{}
	entries, _ := fs.ReadDir(static, "static")
	for _, entry := range entries {
		plain, _ := static.ReadFile("static/" + entry.Name())
		var gzipped bytes.Buffer
		zip, _ := gzip.NewWriterLevel(&gzipped, gzip.BestCompression)
		_, _ = zip.Write(plain)
		_ = zip.Close()
		sum := sha256.Sum256(plain)
		all[entry.Name()] = asset{hex.EncodeToString(sum[:6]), plain, gzipped.Bytes()}
	}
	return all
})

func assetURL(name string) string { return "/static/" + assets()[name].version + "/" + name }

func serveAsset(w http.ResponseWriter, r *http.Request) {
	a, ok := assets()[r.PathValue("name")]
	if !ok {
		http.NotFound(w, r)
		return
	}
	header, body := w.Header(), a.plain
	header.Set("Content-Type", mime.TypeByExtension(path.Ext(r.PathValue("name"))))
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Vary", "Accept-Encoding")
	header.Set("Cache-Control", "no-store") // during an upgrade, a page may ask for another main's version
	if r.PathValue("version") == a.version {
		header.Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		header.Set("Content-Encoding", "gzip")
		body = a.gzipped
	}
	_, _ = w.Write(body) // the visitor has gone
}
