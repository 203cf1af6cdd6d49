package backup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/ops/backup/archive"
	"github.com/regent/regent/ops/backup/target"
)

// stallLimit ends a capture whose database or target has gone silent.
const stallLimit = 5 * time.Minute

// Meter counts the bytes that are written to it.
type Meter struct{ atomic.Int64 }

func (m *Meter) Write(p []byte) (int, error) {
	m.Add(int64(len(p)))
	return len(p), nil
}

// capture stores one backup whole, or else publishes nothing.
func (s *Service) capture(ctx context.Context, term *authority.Term, b Backup) (m archive.Manifest, err error) {
	kit, err := s.kit(ctx, s.db)
	if err != nil {
		return m, err
	}
	t, err := s.open(ctx, s.db, b.Target)
	if err != nil {
		return m, err
	}
	var stored, readBack Meter
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	watching.Go(func() { stop(watch(ctx, term, b, &stored, &readBack)) })

	// A revocation that began before the target was added would be in neither the
	// snapshot nor the record.
	term.AwaitWrites()
	m = archive.Manifest{ID: b.ID, Cluster: kit.Cluster, Generation: term.Authority().Generation, TakenAt: time.Now().UTC(), Recipient: kit.Recipient}
	err = s.stream(ctx, term, t, &m, &stored)
	if err == nil {
		err = target.Read(ctx, t, b.ID.DataName(), func(data io.Reader) error { return m.Check(io.TeeReader(data, &readBack)) })
	}
	if err == nil {
		err = s.publish(ctx, t, m)
	}
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
		_ = s.discard(ctx, term, t, b) // failing that, the next good backup does
	}
	return m, err
}

func (s *Service) stream(ctx context.Context, term *authority.Term, t target.Target, m *archive.Manifest, stored *Meter) error {
	data, w := io.Pipe()
	uploaded, name := make(chan error), m.ID.DataName()
	go func() {
		err := t.Put(ctx, name, io.TeeReader(data, stored))
		data.CloseWithError(err)
		uploaded <- err
	}()
	err := term.Snapshot(ctx, func(snapshot *authority.Snapshot) error {
		keys, err := s.node.Keys().Export() // after the snapshot began, so none of its keys is missing
		if err != nil {
			return err
		}
		return archive.Write(w, m, archive.Header{Contents: snapshot.Contents, Keys: keys}, func(table authority.Table, w io.Writer) (int64, error) {
			return snapshot.Copy(ctx, table, w)
		})
	})
	if err != nil {
		w.CloseWithError(errors.New(err.Error())) // an uploader takes io.ErrUnexpectedEOF for the end
	}
	w.Close()
	return cmp.Or(<-uploaded, err)
}

func (s *Service) publish(ctx context.Context, t target.Target, m archive.Manifest) error {
	signed, err := archive.Manifests.Sign(s.node.Keys().BackupSigner(), m)
	if err == nil {
		err = t.Put(ctx, m.ID.ManifestName(), bytes.NewReader(signed))
	}
	if err != nil {
		return err
	}
	return target.Read(ctx, t, m.ID.ManifestName(), func(r io.Reader) error {
		back, err := io.ReadAll(io.LimitReader(r, int64(len(signed))+1))
		if err == nil && !bytes.Equal(back, signed) {
			err = errors.New("the manifest came back changed")
		}
		return err
	})
}

// watch records a capture's progress, and returns an error if it makes none.
func watch(ctx context.Context, term *authority.Term, b Backup, stored, readBack *Meter) error {
	for seen, moved := int64(0), time.Now(); time.Since(moved) < stallLimit; {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil
		}
		if now := stored.Load() + readBack.Load(); now > seen {
			seen, moved = now, time.Now()
			_ = term.Write(term.Context(), func(_ context.Context, tx *authority.Tx) error { // it is only for show
				tx.Queue(`UPDATE backups SET bytes = $2 WHERE id = $1`, b.ID, stored.Load())
				return nil
			})
		}
	}
	return fmt.Errorf("nothing moved for %s", stallLimit)
}
