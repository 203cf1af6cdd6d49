package ui

import (
	"fmt"
	"image/color"
	"net/url"
	"slices"
	"strings"

	"github.com/boombuler/barcode/qr"

	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people/signin"
)

// quietZone is the margin, in modules, that a QR code needs.
const quietZone = 4

// enrolment offers a seed to an authenticator app.
type enrolment struct {
	Seed, URL     string
	ViewBox, Path string // the URL as a QR code, in SVG
}

func (v *visit) enrolment(name api.Name, seed string) (enrolment, error) {
	host := (&url.URL{Host: v.r.Host}).Hostname()
	u := url.URL{Scheme: "otpauth", Host: "totp", Path: "/Regent:" + string(name) + "@" + host, RawQuery: url.Values{"secret": {seed}, "issuer": {"Regent"}}.Encode()}
	code, err := qr.Encode(u.String(), qr.M, qr.Unicode)
	if err != nil {
		return enrolment{}, api.Invalid("the authenticator's key is too long; open the page again")
	}
	size := code.Bounds().Dx()
	var path strings.Builder
	for y := range size {
		for x := range size {
			if color.GrayModel.Convert(code.At(x, y)).(color.Gray).Y == 0 {
				fmt.Fprintf(&path, "M%d %dh1v1h-1z", x+quietZone, y+quietZone)
			}
		}
	}
	return enrolment{seed, u.String(), fmt.Sprintf("0 0 %d %[1]d", size+2*quietZone), path.String()}, nil
}

// spaced returns the seed in fours, for typing.
func (e enrolment) spaced() string {
	var groups []string
	for group := range slices.Chunk([]rune(e.Seed), 4) {
		groups = append(groups, string(group))
	}
	return strings.Join(groups, " ")
}

func (v *visit) authenticator() signin.Authenticator {
	return signin.Authenticator{Seed: v.field("totp_seed"), Code: v.field("code")}
}
