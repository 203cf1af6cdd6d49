package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/regent/regent/broker/link"
)

const (
	spoolFile = "notes.jsonl"
	// A spool grows only while the broker is away. Past crowded it takes only
	// urgent notes, and past full none.
	crowded, full = 8 << 20, 16 << 20
	// routineEvery paces the notes that are not urgent. All runners keep the same
	// beat, so a machine's agents share one commit.
	routineEvery = time.Second
)

// Spool is one attempt's notes that the broker has yet to store. It needs no
// sync: what loses a note ends the agent too, and its memory is kept apart.
type Spool struct {
	mu        sync.Mutex
	file      *os.File
	size      int
	serial    int64
	announced int64
	news      chan struct{} // closed and replaced when announced rises
	pending   bool          // a routine announcement is due
}

// NewSpool returns a spool that takes notes once a Run has opened it.
func NewSpool() *Spool { return &Spool{news: make(chan struct{})} }

// open drops the last attempt's notes, which were stored before its end was reported.
func (s *Spool) open(folder string) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.file, err = os.OpenFile(filepath.Join(folder, spoolFile), os.O_CREATE|os.O_TRUNC|os.O_WRONLY|os.O_APPEND, 0o600)
	return err
}

// add reports whether the note was written.
func (s *Spool) add(note link.Note) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.size > full || s.size > crowded && !note.Urgent {
		return false
	}
	note.Serial = s.serial + 1
	line, _ := json.Marshal(note) // plain values
	if _, err := s.file.Write(append(line, '\n')); err != nil {
		_ = s.file.Truncate(int64(s.size)) // half a line would spoil the next
		return false
	}
	s.size, s.serial = s.size+len(line)+1, note.Serial
	if note.Urgent {
		s.announce()
	} else if !s.pending {
		s.pending = true
		time.AfterFunc(time.Until(time.Now().Truncate(routineEvery).Add(routineEvery)), func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.pending = false
			s.announce()
		})
	}
	return true
}

func (s *Spool) announce() {
	if s.announced < s.serial {
		close(s.news)
		s.announced, s.news = s.serial, make(chan struct{})
	}
}

// Beyond is told how far the broker has stored the notes. It returns a channel
// that closes when there are more, or nil if there are.
func (s *Spool) Beyond(stored int64) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stored < s.announced {
		return nil
	}
	if stored == s.serial && s.size > 0 && s.file.Truncate(0) == nil {
		s.size = 0
	}
	return s.news
}

// Notes returns those of an attempt that follow a serial number, less the ones
// that a later note replaces.
func Notes(folder string, attempt int, after int64) (notes []link.Note, _ error) {
	data, err := os.ReadFile(filepath.Join(folder, spoolFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for line := range bytes.Lines(data) {
		var note link.Note
		if json.Unmarshal(line, &note) != nil || note.Attempt != attempt || note.Serial <= after {
			continue // a line may be half written
		}
		if last := len(notes) - 1; last >= 0 && notes[last].News == (link.News{}) {
			note.Urgent, notes = note.Urgent || notes[last].Urgent, notes[:last]
		}
		notes = append(notes, note)
	}
	return notes, err
}
