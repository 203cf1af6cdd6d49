package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/publishing/frontdoor"
	"github.com/regent/regent/services/people"
)

// dashboard says localhost, since a passkey cannot belong to an IP address.
func (d *demo) dashboard() string { return fmt.Sprintf("http://localhost:%d", d.BasePort) }

func (d *demo) frontDoor() (*http.Server, error) {
	trust, err := client.Trust(d.rig.CAFile())
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{TLSClientConfig: trust, MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute}
	prober := &frontdoor.Prober{Transport: transport}
	for _, m := range d.rig.Mains {
		prober.Mains = append(prober.Mains, m.Listen)
	}
	return &http.Server{Handler: &frontdoor.Door{Locate: prober.Locate, Transport: transport}, ReadHeaderTimeout: 10 * time.Second}, nil
}

// offerSetup makes a setup link, unless the owner has been through one.
func (d *demo) offerSetup(ctx context.Context) error {
	var owner people.Me
	out, err := d.rig.CLI(ctx, "whoami", "--json")
	if err != nil {
		return err
	}
	if err := json.Unmarshal([]byte(out), &owner); err != nil || owner.SignsIn {
		return err
	}
	d.setupURL, err = d.rig.CLI(ctx, "person", "recover", string(owner.Name))
	return err
}
