// Package cluster decides which main leads, and gives each leader an epoch
// that no other has held or will hold.
//
// The mains replicate a small state with Raft: the roster, the epoch, and the
// identity and high-water mark of their database. Everything else is in
// PostgreSQL, where package authority enforces the epoch. Nothing here has to
// be right about time: a mistaken suspicion costs an election, never a write.
//
// A main is its key. Its ID is the key's fingerprint, and peers admit only the
// IDs on the roster, so neither a wiped main nor a removed one that kept the
// CA can pass for a member.
//
// Beside Raft, each main streams a pulse to every other. When a majority finds
// the leader's pulse closed or silent, the survivor with the newest log stands
// for election at once. Raft's own timers remain as the backstop.
//
// A quorum that is lost for good is rebuilt from a Survivor, in a generation that
// outranks whatever the lost mains may yet do.
package cluster
