package runner

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/regent/regent/broker/durable"
)

// Output is kept in files that each cover a fixed range of offsets, so the
// newest 12 to 16 MiB are there at any time.
const (
	segmentSize  = 4 << 20
	keptSegments = 4
	segmentName  = "output."
	maxRead      = 512 << 10 // fits a link frame once encoded
)

func (f Folder) segment(index int64) string {
	return f.path(segmentName + strconv.FormatInt(index, 10))
}

// ReadOutput returns output from offset on, or from the oldest that is kept,
// and says where it starts. It returns no data only at the end.
func (f Folder) ReadOutput(offset int64) (int64, []byte, error) {
	for {
		file, err := os.Open(f.segment(offset / segmentSize))
		if errors.Is(err, fs.ErrNotExist) {
			oldest, _, err := f.segments()
			if err != nil || oldest*segmentSize <= offset {
				return offset, nil, err
			}
			offset = oldest * segmentSize
			continue
		} else if err != nil {
			return offset, nil, err
		}
		data, err := io.ReadAll(io.NewSectionReader(file, offset%segmentSize, maxRead))
		return offset, data, errors.Join(err, file.Close())
	}
}

// OutputEnd returns the offset that follows the output, or 0 if none can be found.
func (f Folder) OutputEnd() int64 {
	_, newest, _ := f.segments()
	file, err := os.Stat(f.segment(newest))
	if err != nil {
		return 0
	}
	return newest*segmentSize + file.Size()
}

func (f Folder) segments() (oldest, newest int64, _ error) {
	entries, err := os.ReadDir(string(f))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, 0, err
	}
	var indexes []int64
	for _, entry := range entries {
		if index, err := strconv.ParseInt(strings.TrimPrefix(entry.Name(), segmentName), 10, 64); err == nil {
			indexes = append(indexes, index)
		}
	}
	if len(indexes) == 0 {
		return 0, 0, nil
	}
	return slices.Min(indexes), slices.Max(indexes), nil
}

// outputLog appends to a folder's output.
type outputLog struct {
	folder Folder
	file   *os.File

	mu   sync.Mutex
	size int64
	grew chan struct{}
}

// resume makes the log go on from where an earlier attempt left it in folder.
func (l *outputLog) resume(folder Folder) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.folder = folder
	_, newest, err := folder.segments()
	if err != nil {
		return err
	}
	info, err := os.Stat(folder.segment(newest))
	if err == nil {
		l.size = newest*segmentSize + info.Size()
	} else if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// sync puts the log on disk, as far as the disk allows.
func (l *outputLog) sync() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for index := l.size / segmentSize; index >= max(0, l.size/segmentSize-keptSegments); index-- {
		_ = durable.Sync(l.folder.segment(index))
	}
}

// Write never fails: a full disk costs the log, and must not cost the command.
func (l *outputLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for rest := p; len(rest) > 0 && l.open() == nil; {
		n, err := l.file.Write(rest[:min(int64(len(rest)), segmentSize-l.size%segmentSize)])
		rest, l.size = rest[n:], l.size+int64(n)
		if err != nil {
			break
		}
		if l.size%segmentSize == 0 {
			l.file.Close()
			l.file = nil
		}
	}
	if l.grew != nil {
		close(l.grew)
		l.grew = nil
	}
	return len(p), nil
}

func (l *outputLog) open() (err error) {
	if l.file == nil {
		index := l.size / segmentSize
		_ = os.Remove(l.folder.segment(index - keptSegments))
		l.file, err = os.OpenFile(l.folder.segment(index), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	}
	return err
}

// beyond returns a channel that closes at the next write, or nil if the log is
// already longer than offset.
func (l *outputLog) beyond(offset int64) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.size > offset {
		return nil
	}
	if l.grew == nil {
		l.grew = make(chan struct{})
	}
	return l.grew
}
