package monitor

import (
	"bytes"
	"fmt"
	"strings"
)

// page is a reply in Prometheus's text format. Its client library would be
// started in every broker, runner and command too, since they are one binary.
type page struct {
	bytes.Buffer
	name string // of the samples that follow
}

var labelValue = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (p *page) printf(format string, args ...any) { fmt.Fprintf(p, format, args...) }

func (p *page) family(name, kind, help string) {
	p.name = name
	p.printf("# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
}

func (p *page) sample(label, text string, value float64) {
	p.printf("%s{%s=\"%s\"} %g\n", p.name, label, labelValue.Replace(text), value)
}

func (p *page) single(name, kind, help string, value float64) {
	p.family(name, kind, help)
	p.printf("%s %g\n", name, value)
}

func (p *page) gauge(name, help string, value float64) { p.single(name, "gauge", help, value) }

func one(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}
