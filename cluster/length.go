package cluster

// LogLength returns how many entries this main's Raft log holds.
func (n *Node) LogLength() uint64 {
	first, err := n.store.FirstIndex()
	if last := n.raft.LastIndex(); err == nil && first > 0 && last >= first {
		return last - first + 1
	}
	return 0
}
