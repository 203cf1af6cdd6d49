package dns

import "context"

// HeldBy returns all of a holder's records, for one that derives what it wants.
func (l *Ledger) HeldBy(ctx context.Context, holder string) ([]Record, error) {
	return l.read(ctx, l.config.DB, `holder = $1`, holder)
}

// Changed returns a channel that closes when this main next changes a record.
func (l *Ledger) Changed() <-chan struct{} { return l.changed.Changed() }
