package dnssim

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/regent/regent/dns/record"
)

// Entry is one value in a zone.
type Entry struct {
	Name  record.Name
	Type  record.Type
	TTL   int
	Value string // as in a zone file, so TXT is quoted

	Proxied bool   // Cloudflare's
	Alias   bool   // Route 53's, to Value
	SetID   string // Route 53's, for a weighted set

	id, order string
}

// zone keeps its entries in Route 53's order: by name from the right, then type.
type zone struct {
	name    record.Name
	entries []Entry
}

func zoneID(name record.Name) string { return fmt.Sprintf("Z%.10X", sha256.Sum256([]byte(name))) }

func orderOf(name record.Name) string {
	labels := strings.Split(string(name), ".")
	slices.Reverse(labels)
	return strings.Join(labels, ".") + "."
}

// from returns where a set is, or would be.
func (z *zone) from(name record.Name, t record.Type, setID string) int {
	i, _ := slices.BinarySearchFunc(z.entries, orderOf(name), func(e Entry, order string) int {
		return cmp.Or(cmp.Compare(e.order, order), cmp.Compare(e.Type, t), cmp.Compare(e.SetID, setID))
	})
	return i
}

// at returns a copy of the entries at a name.
func (z *zone) at(name record.Name) (entries []Entry) {
	for i := z.from(name, "", ""); i < len(z.entries) && z.entries[i].Name == name; i++ {
		entries = append(entries, z.entries[i])
	}
	return entries
}

// put makes entries all that there is at a name.
func (z *zone) put(name record.Name, entries []Entry) {
	for i := range entries {
		entries[i].id, entries[i].order = cmp.Or(entries[i].id, rand.Text()), orderOf(name)
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.SetID, b.SetID)) })
	start := z.from(name, "", "")
	z.entries = slices.Replace(z.entries, start, start+len(z.at(name)), entries...)
}

func where(entries []Entry, keep func(Entry) bool) []Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return !keep(e) })
}

func ofType(t record.Type) func(Entry) bool { return func(e Entry) bool { return e.Type == t } }

// clashes reports whether a new set of type t would share its name with a CNAME.
func clashes(entries []Entry, t record.Type) bool {
	return slices.ContainsFunc(entries, func(e Entry) bool { return (e.Type == record.CNAME) != (t == record.CNAME) })
}

// AddZone adds an empty zone.
func (s *Simulator) AddZone(name record.Name) {
	s.mu.Lock()
	defer s.mu.Unlock()
	z := &zone{name: name}
	z.put(name, []Entry{
		{Name: name, Type: "SOA", TTL: 900, Value: "ns.invalid. hostmaster.invalid. 1 7200 900 1209600 60"},
		{Name: name, Type: "NS", TTL: 900, Value: "ns.invalid."},
	})
	s.zones = append(s.zones, z)
}

func (s *Simulator) find(match func(*zone) bool) *zone {
	s.mu.Lock()
	defer s.mu.Unlock()
	var longest *zone
	for _, z := range s.zones {
		if match(z) && (longest == nil || len(z.name) > len(longest.name)) {
			longest = z
		}
	}
	return longest
}

func (s *Simulator) zoneOf(name record.Name) *zone {
	return s.find(func(z *zone) bool { return name.In(z.name) })
}

func (s *Simulator) zoneByID(id string) *zone {
	return s.find(func(z *zone) bool { return zoneID(z.name) == id })
}

// Add writes an entry as a person would by hand. Its zone must exist.
func (s *Simulator) Add(e Entry) {
	z := s.zoneOf(e.Name)
	s.mu.Lock()
	defer s.mu.Unlock()
	z.put(e.Name, append(z.at(e.Name), e))
}

// Remove deletes a set by hand.
func (s *Simulator) Remove(name record.Name, t record.Type) {
	z := s.zoneOf(name)
	s.mu.Lock()
	defer s.mu.Unlock()
	z.put(name, slices.DeleteFunc(z.at(name), ofType(t)))
}

// Entries returns all of a zone below its apex.
func (s *Simulator) Entries(zone record.Name) []Entry {
	z := s.zoneOf(zone)
	s.mu.Lock()
	defer s.mu.Unlock()
	return where(z.entries, func(e Entry) bool { return e.Name != zone })
}
