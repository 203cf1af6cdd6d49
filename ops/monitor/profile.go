package monitor

import (
	"bytes"
	"cmp"
	"net/http"
	"runtime"
	"runtime/pprof"
	"strconv"
	"time"

	"github.com/regent/regent/services/api"
)

const maxProfileSeconds = 120

// profile answers with function names and counts, and none of the memory's contents.
func profile(w http.ResponseWriter, r *http.Request, _ *api.Call) error {
	var out bytes.Buffer
	switch kind := string(api.NewName(r.PathValue("kind"))); kind {
	case "cpu":
		seconds, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("seconds"), "10"))
		if err != nil || seconds < 1 || seconds > maxProfileSeconds {
			return api.Invalid("seconds must be from 1 to %d", maxProfileSeconds)
		}
		if pprof.StartCPUProfile(&out) != nil {
			return api.Conflict("this main is being profiled already; try again when that is over")
		}
		select {
		case <-time.After(time.Duration(seconds) * time.Second):
		case <-r.Context().Done():
		}
		pprof.StopCPUProfile()
		if err := r.Context().Err(); err != nil {
			return err
		}
	case "heap", "allocs", "goroutine":
		runtime.GC() // the heap's figures are as of the last
		if err := pprof.Lookup(kind).WriteTo(&out, 0); err != nil {
			return err
		}
	default:
		return api.NotFound("the profiles are cpu, heap, allocs and goroutine")
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	_, _ = out.WriteTo(w) // the caller has gone
	return nil
}
