package client

import (
	"slices"
	"strings"
	"sync"
)

// mains is the order in which to try the known mains.
type mains struct {
	// pinned says that only the cluster's CA is trusted. Then a hint may name a
	// main that was not known, since nothing else could complete a handshake.
	pinned bool

	mu   sync.Mutex
	urls []string
}

func newMains(urls []string, pinned bool) *mains {
	return &mains{pinned: pinned, urls: slices.Clone(urls)}
}

func (m *mains) all() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.urls)
}

func (m *mains) first() string { return m.all()[0] }

func (m *mains) count() int { return len(m.all()) }

// leave puts failed last, and hint first if it can be trusted.
func (m *mains) leave(failed, hint string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.urls = append(without(m.urls, failed), failed)
	if slices.Contains(m.urls, hint) || m.pinned && strings.HasPrefix(hint, "https://") {
		m.urls = append([]string{hint}, without(m.urls, hint)...)
	}
}

func without(urls []string, url string) []string {
	return slices.DeleteFunc(urls, func(u string) bool { return u == url })
}
