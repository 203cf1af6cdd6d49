package screen

import "bytes"

// Search finds a text in output as a person would read it: across reads, and
// whatever escape sequences and carriage returns lie within it.
type Search struct {
	text    []byte
	scanner scanner
	recent  []byte // the end of what has been read, without those
	taken   int64
}

// NewSearch returns a search for text.
func NewSearch(text string) *Search {
	return &Search{text: bytes.ReplaceAll([]byte(text), []byte("\r"), nil)}
}

// Feed reads on. Once the text is found, it returns how many bytes of all that
// it was fed reach to the text's end.
func (s *Search) Feed(output []byte) (length int64, found bool) {
	s.scanner.scan(output, func(piece []byte, isSequence bool) {
		for run := range bytes.SplitAfterSeq(piece, []byte("\r")) {
			if !isSequence && !found {
				before := len(s.recent)
				s.recent = append(s.recent, bytes.TrimSuffix(run, []byte("\r"))...)
				if at := bytes.Index(s.recent, s.text); at >= 0 {
					length, found = s.taken+int64(at+len(s.text)-before), true
				}
				s.recent = append(s.recent[:0], s.recent[max(0, len(s.recent)-len(s.text)):]...)
			}
			s.taken += int64(len(run))
		}
	})
	return length, found
}
