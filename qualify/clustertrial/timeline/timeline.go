// Package timeline draws a trial's history as one HTML page, which has no script
// and fetches nothing.
package timeline

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/regent/regent/qualify/clustertrial/history"
	"github.com/regent/regent/qualify/clustertrial/judge"
)

const (
	tickEvery = 5 * time.Second
	// margin shows the calm on either side of the storm.
	margin = 2 * time.Second
)

type page struct {
	*history.History
	Status string
	Checks []judge.Verdict
	Window history.Span
	Ticks  []bar
	Groups []group
}

type group struct {
	Title string
	Lanes []lane
}

type lane struct {
	Title string
	Bars  []bar
}

// bar is placed in per cent of the window.
type bar struct {
	Left, Width       float64
	Class, Label, Tip string
}

// Draw writes the page.
func Draw(w io.Writer, h *history.History, status string, checks []judge.Verdict) error {
	p := page{History: h, Status: status, Checks: checks, Window: history.Span{From: max(h.Storm.From-margin, 0), To: h.Storm.To + margin}}
	for _, f := range h.Faults { // an interrupted round is not part of the storm
		p.Window.To = max(p.Window.To, f.To)
	}
	for at := p.Window.From.Truncate(tickEvery) + tickEvery; at < p.Window.To; at += tickEvery {
		p.Ticks = p.add(p.Ticks, history.Span{From: at, To: at}, "", fmt.Sprintf("%.0f s", at.Seconds()), "")
	}
	p.Groups = []group{{"Leader", p.leaders()}, {"Outages", p.outages()}, {"Faults", p.faults()}}
	return p.html().Render(context.Background(), w)
}

// add appends as much of a span as is in the window.
func (p page) add(bars []bar, s history.Span, class, label, tip string) []bar {
	if !s.Overlaps(p.Window) {
		return bars
	}
	place := func(at time.Duration) float64 {
		return 100 * float64(min(max(at, p.Window.From), p.Window.To)-p.Window.From) / float64(p.Window.Length())
	}
	return append(bars, bar{place(s.From), place(s.To) - place(s.From), class, label, fmt.Sprintf("%s, %s", tip, s)})
}

func (p page) leaders() (lanes []lane) {
	takeovers := p.Takeovers()
	for _, main := range p.Mains {
		l := lane{Title: "main " + main}
		for i, c := range takeovers {
			span := history.Span{From: c.At, To: p.Window.To}
			if i+1 < len(takeovers) {
				span.To = takeovers[i+1].At
			}
			if c.Subject == main {
				l.Bars = p.add(l.Bars, span, "on-"+main, fmt.Sprint(c.Epoch), fmt.Sprint("epoch ", c.Epoch))
			}
		}
		lanes = append(lanes, l)
	}
	return lanes
}

func (p page) outages() []lane {
	lanes := []lane{{Title: "changes"}}
	for _, span := range p.Outages() {
		lanes[0].Bars = p.add(lanes[0].Bars, span, "down", fmt.Sprintf("%.1f s", span.Length().Seconds()), "no change was acknowledged")
	}
	for _, main := range p.Mains {
		l := lane{Title: "site through " + main}
		for _, down := range unserved(p.Visits, main) {
			l.Bars = p.add(l.Bars, down.Span, "down", "", cmp.Or(down.Problem, "the reply was held up"))
		}
		lanes = append(lanes, l)
	}
	return lanes
}

// unserved joins each run of visits that failed or were slow.
func unserved(visits []history.Visit, main string) (runs []history.Visit) {
	open := false
	for _, v := range visits {
		if v.Main != main {
			continue
		}
		bad := v.Problem != "" || v.Length() > history.Noticeable
		if open && bad {
			runs[len(runs)-1].To = v.To
		} else if bad {
			runs = append(runs, v)
		}
		open = bad
	}
	return runs
}

func (p page) faults() (lanes []lane) {
	byKind := map[string][]bar{}
	for _, f := range p.Faults {
		label := f.Target
		if !slices.Contains(p.Mains, label) { // the kind says whom it hit
			label = ""
		}
		byKind[f.Kind] = p.add(byKind[f.Kind], f.Span, "on-"+label, label, f.Kind+" of "+f.Target)
	}
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		lanes = append(lanes, lane{kind, byKind[kind]})
	}
	return lanes
}
