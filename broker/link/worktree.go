package link

// ReadChanges compares a session's worktree with its merge base.
var ReadChanges = Query[string, Changes]{"changes"}

// Checkout gives a session a worktree of its own.
type Checkout struct {
	Repository string `json:"repository"`     // absolute, or from the home folder
	Base       string `json:"base,omitempty"` // what the branch starts from, if not the repository's HEAD
	Branch     string `json:"branch"`
}

// Changes is all that a worktree has beyond its merge base, committed or not.
type Changes struct {
	Worktree  string        `json:"worktree"`
	Base      string        `json:"base"`
	MergeBase string        `json:"merge_base"`
	Files     []ChangedFile `json:"files"`
	Patch     []byte        `json:"patch"`
	Truncated bool          `json:"truncated,omitzero"`
}

// ChangedFile counts one file's lines.
type ChangedFile struct {
	Path    string `json:"path"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	Binary  bool   `json:"binary,omitzero"`
}

// Forgotten is the reply to Forget.
type Forgotten struct {
	Kept string `json:"kept,omitempty"` // where its worktree stays, and why
}
