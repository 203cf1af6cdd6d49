package cluster

// Database is the database's part of a Status, as one main last found it.
// Package authority fills it in. All but State is known only while that is ok.
type Database struct {
	State string `json:"state" jsonschema:"enum=ok,enum=unavailable,enum=behind,enum=foreign"`
	Host  string `json:"host,omitempty"` // the one in use, of a multi-host URL

	Standbys             int      `json:"standbys"`
	Synchronous          bool     `json:"synchronous"` // a commit waits for a standby
	SinglePointOfFailure bool     `json:"single_point_of_failure"`
	CouldLoseCommits     bool     `json:"could_lose_commits"`
	Warnings             []string `json:"warnings"` // the reasons for those two
}
