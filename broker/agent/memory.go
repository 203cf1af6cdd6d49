package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/regent/regent/broker/durable"
)

const (
	memoryFile   = "agent.json"
	memoryFormat = 1
	// rememberedMessages is far more than a leader, even a restored one, offers again.
	rememberedMessages = 1000
)

// memory is what one attempt leaves for the next. It is on disk before it is acted on.
type memory struct {
	Format       int      `json:"format"`
	Begun        bool     `json:"begun"`
	Conversation string   `json:"conversation,omitempty"`
	Typed        []string `json:"typed,omitempty"` // the IDs of messages
}

func recall(folder string) (m memory, _ error) {
	path := filepath.Join(folder, memoryFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	} else if err == nil && (json.Unmarshal(data, &m) != nil || m.Format > memoryFormat) {
		err = fmt.Errorf("%s is damaged, or from a newer regent", path)
	}
	return m, err
}

func (m memory) save(folder string) error {
	m.Format, m.Typed = memoryFormat, m.Typed[max(0, len(m.Typed)-rememberedMessages):]
	data, _ := json.Marshal(m) // plain values
	return durable.WriteFile(folder, memoryFile, data)
}
