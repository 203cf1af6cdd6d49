package redact

import "encoding/binary"

// automaton is Aho and Corasick's, so the cost of a byte does not grow with the
// number of secrets. Unlike the libraries', it tells how much of the input's
// tail could still become a match, which is what a stream must hold back.
type automaton struct {
	nodes []node
	first [256]int32 // the root's children
	// starts marks the hash of each pattern's first four bytes, so that most
	// output is passed over without a step.
	starts []bool
}

const root = 0

// node stands for a prefix of some pattern.
type node struct {
	child, sibling int32
	fallback       int32 // the longest proper suffix that is also a prefix
	match          int32 // the length of the longest pattern that ends here
	open           int32 // the length of the longest suffix that a pattern continues
	last           byte
}

func newAutomaton(patterns []string) automaton {
	a := automaton{nodes: make([]node, 1), starts: make([]bool, 1<<16)}
	for _, pattern := range patterns {
		a.starts[hash([]byte(pattern))] = true
		at := int32(root)
		for depth, b := range []byte(pattern) {
			next := a.child(at, b)
			if next == root {
				next = int32(len(a.nodes))
				a.nodes = append(a.nodes, node{sibling: a.nodes[at].child, last: b})
				a.nodes[at].child, a.nodes[at].open = next, int32(depth)
				if at == root {
					a.first[b] = next
				}
			}
			at = next
		}
		a.nodes[at].match = int32(len(pattern))
	}
	// Breadth first, since a fallback is always shorter.
	for queue := []int32{root}; len(queue) > 0; queue = queue[1:] {
		parent := queue[0]
		for i := a.nodes[parent].child; i != root; i = a.nodes[i].sibling {
			n := &a.nodes[i]
			if parent != root {
				n.fallback = a.step(a.nodes[parent].fallback, n.last)
			}
			n.match, n.open = max(n.match, a.nodes[n.fallback].match), max(n.open, a.nodes[n.fallback].open)
			queue = append(queue, i)
		}
	}
	return a
}

func hash(start []byte) uint16 { return uint16(binary.LittleEndian.Uint32(start) * 0x9e3779b1 >> 16) }

// mayStart is false only if no pattern starts as text does.
func (a *automaton) mayStart(text []byte) bool { return len(text) < 4 || a.starts[hash(text)] }

// child returns root if there is none.
func (a *automaton) child(parent int32, b byte) int32 {
	if parent == root {
		return a.first[b]
	}
	i := a.nodes[parent].child
	for i != root && a.nodes[i].last != b {
		i = a.nodes[i].sibling
	}
	return i
}

func (a *automaton) step(state int32, b byte) int32 {
	for {
		if next := a.child(state, b); next != root || state == root {
			return next
		}
		state = a.nodes[state].fallback
	}
}
