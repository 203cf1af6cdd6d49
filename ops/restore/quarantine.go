package restore

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
)

const explanation = "this main was restored from a backup and is in quarantine: it runs nothing and changes nothing until `regent activate --data-dir DIR` is run on its host"

// Quarantined reports whether dir holds a restore, whole or not, that has not been activated.
func Quarantined(dir string) bool {
	_, err := loadState(dir)
	return cluster.Quarantined(dir) || err == nil && !cluster.Joined(dir)
}

// AwaitActivation is all that a main does in quarantine. It explains itself to
// whoever calls, and opens neither its folder nor its database. It returns once
// the main may start, at once if it was never restored, or when ctx ends.
func AwaitActivation(ctx context.Context, dir, listen, advertise string, out io.Writer, log *slog.Logger) error {
	if !Quarantined(dir) {
		return nil
	} else if !cluster.Joined(dir) {
		return cutOff(dir)
	}
	host, _, _ := net.SplitHostPort(advertise)
	config, err := cluster.QuarantineTLS(dir, host)
	if err != nil {
		return err
	}
	listener, err := tls.Listen("tcp", listen, config)
	if err != nil {
		return fmt.Errorf("%w; choose another --listen", err)
	}
	web := &http.Server{Handler: http.HandlerFunc(explain), ReadHeaderTimeout: 10 * time.Second, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug)}
	var serving sync.WaitGroup
	defer serving.Wait()
	defer web.Close()
	serving.Go(func() { _ = web.Serve(listener) }) // it fails only by being closed
	log.Warn(explanation)
	if s, err := loadState(dir); err == nil {
		fmt.Fprintf(out, "%s\nTo end the quarantine: regent activate --data-dir %s\n", s.Plan, shellescape.Quote(dir))
	}
	for ctx.Err() == nil && (cluster.Quarantined(dir) || inUse(dir)) {
		time.Sleep(50 * time.Millisecond)
	}
	return nil
}

// inUse reports whether the activation has yet to let go of the folder.
func inUse(dir string) bool {
	folder, err := cluster.OpenFolder(dir)
	if err == nil {
		folder.Close()
	}
	return errors.Is(err, cluster.ErrInUse)
}

func explain(w http.ResponseWriter, r *http.Request) {
	status := http.StatusLocked // not 503, on which clients would wait for a leader
	switch r.URL.Path {
	case "/healthz":
		return
	case "/readyz":
		status = http.StatusServiceUnavailable
	}
	api.Errorf(status, explanation).ServeHTTP(w, r)
}
