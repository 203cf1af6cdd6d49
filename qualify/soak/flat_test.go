package soak

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
)

// limits says what is watched, and how far each may rise.
var limits = map[string]allowance{
	"process_resident_memory_bytes": {0.1, 2e6},
	"go_gc_heap_live_bytes":         {0.1, 5e5},
	"go_goroutines":                 {0, 5},
	"process_open_fds":              {0, 5},
	"regent_raft_log_entries":       {0, 128},     // half of its sawtooth
	"raft_file_bytes":               {0, 1 << 18}, // one step of the file's growth
}

// BenchmarkFlatUnderSteadyWork lasts an hour, or as long as SOAK says.
func BenchmarkFlatUnderSteadyWork(b *testing.B) {
	length, err := time.ParseDuration(cmp.Or(os.Getenv("SOAK"), "1h"))
	require.NoError(b, err)
	c := regenttest.StartPublisher(b, regenttest.Options{Mains: 3, Brokers: 1}, 0)
	work := newWork(b, c)
	fmt.Printf("%s: began at %s, for %s\n", b.Name(), time.Now().Format(time.TimeOnly), length)
	logged, busy := logLines(b, c.Cluster), cpuSeconds(b, c.Cluster)

	series := map[[2]string][]float64{} // by process and name
	began := time.Now()
	for second := 0; time.Since(began) < length; second++ {
		time.Sleep(time.Until(began.Add(time.Duration(second) * time.Second)))
		if second%10 == 0 {
			sample(b, c.Cluster, series)
		}
		work.do(second)
	}

	fmt.Printf("%s: %s, using %.1f%% of one core\n%s\n", b.Name(), length, 100*(cpuSeconds(b, c.Cluster)-busy)/length.Seconds(), work)
	for _, key := range slices.SortedFunc(maps.Keys(series), func(x, y [2]string) int { return cmp.Or(cmp.Compare(x[1], y[1]), cmp.Compare(x[0], y[0])) }) {
		early, late, flat := limits[key[1]].judge(series[key])
		verdict := "flat"
		if !flat {
			verdict = "GROWS"
			b.Fail()
		}
		fmt.Printf("%-3s %-32s second quarter %10.0f   last quarter %10.0f   %s\n", key[0], key[1], early, late, verdict)
	}
	assert.Len(b, series, len(limits)*len(c.Mains)+2)
	for line, count := range logLines(b, c.Cluster) {
		if count -= logged[line]; count > 0 {
			fmt.Printf("logged %4d times: %s\n", count, line)
			if !strings.HasPrefix(line, "INFO") || !strings.Contains(line, "lead") { // while all is well, nothing else is
				b.Fail()
			}
		}
	}
}

func sample(b *testing.B, c *regenttest.Cluster, series map[[2]string][]float64) {
	add := func(who, name string, value float64) {
		series[[2]string{who, name}] = append(series[[2]string{who, name}], value)
	}
	for _, m := range c.Mains {
		for line := range strings.Lines(c.Send(m, regenttest.Request{Path: client.Path("metrics"), Token: c.Token}).Body) {
			name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
			if _, watched := limits[name]; watched {
				value, err := strconv.ParseFloat(text, 64)
				require.NoError(b, err)
				add(m.Name, name, value)
			}
		}
		file, err := os.Stat(filepath.Join(m.Dir, "raft.db"))
		require.NoError(b, err)
		add(m.Name, "raft_file_bytes", float64(file.Size()))
	}
	// A broker opens no port, so it is seen from outside.
	broker := &process.Process{Pid: int32(c.Brokers[0].PID())}
	memory, err := broker.MemoryInfo()
	require.NoError(b, err)
	open, err := broker.NumFDs()
	require.NoError(b, err)
	add("m1", "process_resident_memory_bytes", float64(memory.RSS))
	add("m1", "process_open_fds", float64(open))
}

// cpuSeconds is that of the mains and the broker.
func cpuSeconds(b *testing.B, c *regenttest.Cluster) (total float64) {
	for _, pid := range []int{c.Mains[0].PID(), c.Mains[1].PID(), c.Mains[2].PID(), c.Brokers[0].PID()} {
		times, err := (&process.Process{Pid: int32(pid)}).Times()
		require.NoError(b, err)
		total += times.User + times.System
	}
	return total
}

// logLines counts the lines of all logs by level and message.
func logLines(b *testing.B, c *regenttest.Cluster) map[string]int {
	counts := map[string]int{}
	for _, path := range []string{c.Mains[0].Log, c.Mains[1].Log, c.Mains[2].Log, c.Brokers[0].Log} {
		log, err := os.ReadFile(path)
		require.NoError(b, err)
		for line := range strings.Lines(string(log)) {
			if _, rest, structured := strings.Cut(line, " level="); structured {
				line = rest
			}
			if strings.HasPrefix(line, "INFO") {
				line, _, _ = strings.Cut(line, " epoch=")
			}
			counts[strings.TrimSpace(line)]++
		}
	}
	return counts
}
