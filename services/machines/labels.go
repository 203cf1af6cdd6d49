package machines

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/regent/regent/services/api"
)

// Labels describe a machine. Letter case and surrounding space are not part of them.
type Labels map[api.Name]api.Name

func (l Labels) String() string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(l)) {
		pairs = append(pairs, string(key+"="+l[key]))
	}
	return strings.Join(pairs, ",")
}

// ParseLabels reads KEY=VALUE pairs with commas between, as they were typed.
func ParseLabels(text string) (Labels, error) {
	labels := Labels{}
	for pair := range strings.FieldsFuncSeq(strings.TrimSpace(text), func(r rune) bool { return r == ',' }) {
		left, right, _ := strings.Cut(pair, "=")
		key, value := api.NewName(left), api.NewName(right)
		if key == "" || value == "" {
			return nil, fmt.Errorf("the label %q must be KEY=VALUE", pair)
		} else if other, given := labels[key]; given && other != value {
			return nil, fmt.Errorf("the label %s is given as both %s and %s", key, other, value)
		}
		labels[key] = value
	}
	return labels, nil
}
