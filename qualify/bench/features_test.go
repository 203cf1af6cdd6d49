package bench

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
)

const (
	useTrials = 9
	// noise is a difference that is too small to judge.
	noise = 5 * time.Millisecond
)

// BenchmarkFeatures times each use on a cluster of 100 machines and, in turns, on one
// with ten times as much of everything. The larger may take twice as long or, where it
// prints more, a quarter longer than is in proportion.
func BenchmarkFeatures(b *testing.B) {
	usual, large := startStage(b, 100), startStage(b, 1000)
	fmt.Printf("%-38s%-30s%-30s%s\n", "median ms: usual, large, ratio", "API", "CLI", "dashboard")
	for _, u := range uses {
		line := fmt.Sprintf("%-36s", u.name)
		for i, way := range []struct {
			steps string
			take  func(*stage, user, string) int
		}{{u.api, (*stage).call}, {u.cli, (*stage).run}, {u.page, (*stage).visit}} {
			cell := ""
			if way.steps != "" {
				var times [2]series
				var printed [2]int
				for trial := range useTrials {
					for size, s := range []*stage{usual, large} {
						if u.name == "machines: revoke" {
							time.Sleep(40 * time.Millisecond) // a main rests after each, and one cluster would wait that out for both
						}
						who, began := s.owner, time.Now()
						if strings.HasSuffix(u.name, "as operator") {
							who = s.operator
						}
						for step := range strings.SplitSeq(strings.ReplaceAll(s.values.Replace(way.steps), "#", strconv.Itoa(1+i*useTrials+trial)), " && ") {
							printed[size] += way.take(s, who, step)
						}
						times[size] = append(times[size], time.Since(began))
					}
				}
				growth := float64(printed[1]) / float64(max(printed[0], 1))
				if u.name == "doctor" || u.name == "dns: plan" { // which examine everything, and print little
					growth = 10
				}
				cell = judge(b, times, max(2, 1.25*growth))
			}
			line += fmt.Sprintf("%-30s", cell)
		}
		fmt.Println(strings.TrimSpace(line))
	}
}

// judge wants the fastest trials to miss too, since the workers that a change wakes delay some.
func judge(b *testing.B, times [2]series, limit float64) string {
	slices.Sort(times[0])
	slices.Sort(times[1])
	usual, large := times[0].median(), times[1].median()
	misses := func(usual, large time.Duration) bool {
		return float64(large) > limit*float64(usual) && large-usual > noise
	}
	cell := fmt.Sprintf("%6.1f %6.1f %5.2f", usual.Seconds()*1000, large.Seconds()*1000, float64(large)/float64(usual))
	if misses(usual, large) && misses(times[0][0], times[1][0]) {
		b.Fail()
		return cell + " MISSED"
	}
	return cell
}

// call takes "METHOD PATH [JSON]". Like run and visit, it returns the length of what came back.
func (s *stage) call(who user, step string) int {
	method, rest, _ := strings.Cut(step, " ")
	path, body, _ := strings.Cut(rest, " ")
	return who.fetch(s.Mains[0], method, "/api/v1"+path, body, func(r *http.Request) {
		r.Header.Set("Authorization", "Bearer "+who.login)
		r.Header.Set("Idempotency-Key", api.NewID())
	})
}

// run takes "ARGUMENTS [< INPUT]".
func (s *stage) run(who user, step string) int {
	args, input, _ := strings.Cut(step, " < ")
	cmd := s.Command(s.b.Context(), strings.Fields(args)...)
	cmd.Env, cmd.Stdin = append(cmd.Env, "REGENT_TOKEN="+who.login), strings.NewReader(input)
	result := regenttest.Run(s.b, cmd)
	require.Zero(s.b, result.Code, "regent %s: %s%s", args, result.Stdout, result.Stderr)
	return len(result.Stdout)
}

// visit takes "PATH", or "PATH FORM" to post one.
func (s *stage) visit(who user, step string) int {
	if path, form, posts := strings.Cut(step, " "); posts {
		return who.fetch(s.Mains[0], http.MethodPost, path, form+"&key="+api.NewID(), who.asBrowser)
	}
	return who.fetch(s.Mains[0], http.MethodGet, step, "", who.asBrowser)
}
