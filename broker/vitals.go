package broker

import (
	"context"
	"math"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/disk"
	"github.com/shirou/gopsutil/v4/mem"

	"github.com/regent/regent/broker/agent"
	"github.com/regent/regent/broker/link"
)

// vitals measures the machine for all its links.
type vitals struct {
	dir     string
	started time.Time

	mu       sync.Mutex
	last     link.Vitals
	measured time.Time
}

// read shares a measurement between links, since the use of the processors is
// taken over the time from one to the next.
func (v *vitals) read(ctx context.Context) link.Vitals {
	v.mu.Lock()
	defer v.mu.Unlock()
	if time.Since(v.measured) < link.ReportEvery/2 {
		return v.last
	}
	now := link.Vitals{Platform: runtime.GOOS + "/" + runtime.GOARCH, StartedAt: v.started.UTC(), CPUs: uint16(runtime.NumCPU()), Agents: agent.Installed()}
	if build, ok := debug.ReadBuildInfo(); ok {
		now.Version = build.Main.Version
	}
	if percent, err := cpu.PercentWithContext(ctx, 0, false); err == nil && len(percent) > 0 {
		now.CPUPercent = uint8(math.Round(percent[0]))
	}
	if memory, err := mem.VirtualMemoryWithContext(ctx); err == nil {
		now.MemoryUsed, now.MemoryTotal = memory.Total-memory.Available, memory.Total
	}
	if usage, err := disk.UsageWithContext(ctx, v.dir); err == nil {
		now.DiskUsed, now.DiskTotal = usage.Used, usage.Used+usage.Free // less what only root may fill
	}
	v.last, v.measured = now, time.Now()
	return now
}
