package cluster

// Epoch rises with each new leader and is never reused.
type Epoch uint64

// Generation rises when a restore or recovery replaces the cluster. Its random
// ID tells apart two replacements that chose the same counter.
type Generation struct {
	Counter uint64 `json:"counter"`
	ID      string `json:"id"`
}

// Authority is what a leader shows to PostgreSQL and to brokers. It is ordered
// by generation, then by epoch.
type Authority struct {
	Generation Generation `json:"generation"`
	Epoch      Epoch      `json:"epoch"`
}
