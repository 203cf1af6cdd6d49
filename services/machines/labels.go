package machines

import (
	"fmt"
	"strings"

	"github.com/regent/regent/services/api"
)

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
