package dnstrial

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/regent/regent/dns"
	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/publishing/certificates"
)

// stageTimeout allows for a provider's slowest name server.
const stageTimeout = 5 * time.Minute

// These are set aside for documentation, so nothing answers at them.
const firstAddress, secondAddress, foreignAddress = "192.0.2.1", "192.0.2.2", "192.0.2.3"

const sentinelText = "regent-trial-sentinel"

// stages is in order. Scripts read the labels.
var stages = []struct {
	label string
	run   func(*trial, context.Context) error
}{
	{"zone", (*trial).findZone},
	{"create", func(t *trial, ctx context.Context) error { return t.point(ctx, firstAddress) }},
	{"update", func(t *trial, ctx context.Context) error { return t.point(ctx, secondAddress) }},
	{"foreign-ledger", (*trial).refuseForeign},
	{"delete", (*trial).deleteAddress},
	{"certificate", (*trial).obtain},
	{"sentinel", (*trial).sentinelSurvives},
	{"txt-cleanup", (*trial).challengesGone},
	{"renewal", (*trial).renew},
	{"empty-ledger", (*trial).emptyLedgers},
}

// trial has two ledgers that know nothing of each other. The other one plays
// everybody else, and so can prove its own records when they are to be removed.
type trial struct {
	world
	kind       provider.Kind
	zone, name record.Name
	own, other *keeper

	address, sentinel dns.Record
	certificate       tls.Certificate
}

// run tells note of each stage twice, and returns the first failure.
func (t *trial) run(ctx context.Context, note func(int, Stage) error) error {
	for i, stage := range stages {
		if err := note(i, Stage{Label: stage.label, Status: Running}); err != nil {
			return err
		}
		began := time.Now()
		limited, cancel := context.WithTimeout(ctx, stageTimeout)
		err := stage.run(t, limited)
		cancel()
		result := Stage{Label: stage.label, Status: Passed, Seconds: float64(time.Since(began).Milliseconds()) / 1000}
		if err != nil && ctx.Err() != nil {
			err = errors.New("it was interrupted")
		}
		if err != nil {
			result.Status, result.Error = Failed, err.Error()
			err = fmt.Errorf("the stage %s failed: %w", stage.label, err)
		}
		if err := errors.Join(err, note(i, result)); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) connect(ctx context.Context) error {
	account := dns.Account{Provider: t.kind, Settings: t.settings}
	if err := t.own.addZone(ctx, t.zone, account); err != nil {
		return err
	}
	return t.other.addZone(ctx, t.zone, account)
}

func (t *trial) findZone(ctx context.Context) error {
	if err := t.connect(ctx); err != nil {
		return err
	}
	_, err := t.own.ledger.Plan(ctx, t.zone) // a scan needs the whole zone
	return err
}

// expect asks the provider, and not a ledger, what a set holds.
func (t *trial) expect(ctx context.Context, name record.Name, kind record.Type, want ...string) error {
	_, sets, err := t.own.ledger.LookUp(ctx, name)
	if got := record.Find(sets, kind).Values; err == nil && !slices.Equal(got, want) {
		return fmt.Errorf("%s %s should be %q, but the provider has %q", name, kind, want, got)
	}
	return err
}

func (t *trial) point(ctx context.Context, address string) (err error) {
	if t.address, err = t.own.publish(ctx, t.name, record.A, address); err != nil {
		return err
	}
	return t.nameservers.AwaitServed(ctx, t.address)
}

func (t *trial) refuseForeign(ctx context.Context) error {
	r, err := t.other.publish(ctx, t.name, record.A, foreignAddress)
	switch stuck, ok := errors.AsType[*dns.StuckError](err); {
	case err == nil || ok && stuck.Record.State == dns.Drift:
		return errors.New("a ledger that does not own the record wrote to its name")
	case !ok || stuck.Record.State != dns.Foreign:
		return err
	}
	if err := t.other.withdraw(ctx, r); err != nil {
		return err
	}
	return t.expect(ctx, t.name, record.A, secondAddress)
}

func (t *trial) deleteAddress(ctx context.Context) error {
	if err := t.own.withdraw(ctx, t.address); err != nil {
		return err
	}
	return t.expect(ctx, t.name, record.A)
}

func (t *trial) issuer(ctx context.Context) (*certificates.Issuer, error) {
	term, err := t.own.Term(ctx)
	if err != nil {
		return nil, err
	}
	return certificates.NewIssuer(certificates.Config{
		Store: certificates.Store{DB: t.own.DB, Keys: t.own.Keys}, Ledger: t.own.ledger, CA: t.ca, Roots: t.roots, Nameservers: t.nameservers,
	}, term)
}

func (t *trial) obtain(ctx context.Context) (err error) {
	if t.sentinel, err = t.other.publish(ctx, "_acme-challenge."+t.name, record.TXT, sentinelText); err != nil {
		return err
	}
	issuer, err := t.issuer(ctx)
	if err == nil {
		t.certificate, err = issuer.Obtain(ctx, t.name)
	}
	return err
}

func (t *trial) sentinelSurvives(ctx context.Context) error {
	_, sets, err := t.own.ledger.LookUp(ctx, t.sentinel.Name)
	if err == nil && !slices.Contains(record.Find(sets, record.TXT).Values, sentinelText) {
		return errors.New("answering the challenge removed another TXT value at its name")
	}
	return err
}

func (t *trial) challengesGone(ctx context.Context) error {
	challenges, err := t.own.ledger.Records(ctx, t.zone)
	for _, r := range challenges {
		if err == nil && len(r.Wanted) > 0 {
			err = fmt.Errorf("%s was not withdrawn", r.Key)
		} else if err == nil {
			err = t.own.ledger.Await(ctx, r.Key)
		}
	}
	if err != nil {
		return err
	}
	return t.expect(ctx, t.sentinel.Name, record.TXT, sentinelText)
}

func (t *trial) renew(ctx context.Context) error {
	issuer, err := t.issuer(ctx)
	if err != nil {
		return err
	}
	if _, err := issuer.Renew(ctx, t.name); err != nil {
		return err
	}
	stored, err := issuer.Obtain(ctx, t.name)
	if err != nil {
		return err
	}
	if stored.Leaf.SerialNumber.Cmp(t.certificate.Leaf.SerialNumber) == 0 {
		return errors.New("the stored certificate has the old serial number")
	}
	return t.challengesGone(ctx)
}

func (t *trial) emptyLedgers(ctx context.Context) error {
	if err := t.other.withdraw(ctx, t.sentinel); err != nil {
		return err
	}
	for _, k := range []*keeper{t.own, t.other} {
		if left, err := k.ledger.Records(ctx, t.zone); err != nil {
			return err
		} else if len(left) > 0 {
			return fmt.Errorf("%s is still in the ledger, since a write to it was never seen to land", left[0].Key)
		}
	}
	return errors.Join(t.expect(ctx, t.name, record.A), t.expect(ctx, t.sentinel.Name, record.TXT))
}

// cleanUp withdraws all that either ledger has. What was edited since stays.
func (t *trial) cleanUp(ctx context.Context) (removed []dns.Key, err error) {
	ctx, cancel := context.WithTimeout(ctx, stageTimeout)
	defer cancel()
	if err := t.connect(ctx); err != nil {
		return nil, err
	}
	for _, k := range []*keeper{t.other, t.own} {
		records, unread := k.ledger.Records(ctx, t.zone)
		err = errors.Join(err, unread)
		for _, r := range records {
			err = errors.Join(err, k.unwant(ctx, r))
		}
		err = errors.Join(err, k.scan(ctx, t.zone))
		for _, r := range records {
			failure := k.ledger.Await(ctx, r.Key)
			if err = errors.Join(err, failure); failure == nil {
				removed = append(removed, r.Key)
			}
		}
	}
	return removed, err
}
