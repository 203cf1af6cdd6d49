package regenttest

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/regent/regent/qualify/rig"
)

// What befalls each packet between distant hosts, in each direction.
const (
	delay  = 50 * time.Millisecond
	jitter = 20 * time.Millisecond // evenly either way, so packets overtake each other
	loss   = 0.01
)

// Hosts are numbered by the last byte of their address. The benchmark's own
// namespace has two: one is next to every host, and one as far off as they are.
const (
	subnet   = "10.0.0."
	hosts    = 3
	nearHost = 100
	farHost  = 101
)

const insideVariable = "REGENT_TEST_OWN_NETWORK"

// Distant is three network namespaces with a slow and lossy network between them.
// Each has one TUN device, and this process carries their packets, so the kernel
// needs no netem and TCP meets real loss. It needs root.
type Distant struct {
	Carried, Lost atomic.Int64 // packets between distant hosts

	b          *testing.B
	devices    map[byte]*os.File
	namespaces []*os.File
	placed     []*rig.Process
	isolated   atomic.Int32
}

// OnDistantHosts runs the benchmark again in a network namespace of its own, and
// there calls fn. The machine's own network is never touched.
func OnDistantHosts(b *testing.B, fn func(*Distant)) {
	if os.Getenv(insideVariable) == "" {
		_, parts, _ := strings.Cut(flag.Lookup("test.bench").Value.String(), "/")
		again := exec.CommandContext(b.Context(), os.Args[0], slices.Concat(os.Args[1:], []string{"-test.bench=^" + b.Name() + "$/" + parts})...)
		again.Env, again.Stdout, again.Stderr = append(os.Environ(), insideVariable+"=1"), os.Stdout, os.Stderr
		again.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		require.NoError(b, again.Start(), "network namespaces need root")
		if again.Wait() != nil {
			b.Fail() // it has said why
		}
		return
	}
	d := &Distant{b: b, devices: map[byte]*os.File{}}
	require.NoError(b, d.plug(nearHost, farHost))
	for host := range byte(hosts) {
		made := make(chan error)
		go func() {
			runtime.LockOSThread() // for good, so that no other goroutine finds itself there
			made <- d.addHost(host + 1)
		}()
		require.NoError(b, <-made)
	}
	for _, device := range d.devices {
		go d.carry(device) // until it is closed
	}
	fn(d)
}

func (d *Distant) addHost(host byte) error {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return err
	}
	namespace, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return err
	}
	d.b.Cleanup(func() { namespace.Close() })
	d.namespaces = append(d.namespaces, namespace)
	return d.plug(host)
}

// plug gives the calling thread's namespace a device with the hosts' addresses.
func (d *Distant) plug(hosts ...byte) error {
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	request, _ := unix.NewIfreq("wire") // it fails only on a long name
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		return err
	}
	device := os.NewFile(uintptr(fd), "tun")
	d.b.Cleanup(func() { device.Close() })
	script := bytes.NewBufferString("link set lo up\nlink set wire up\n")
	for _, host := range hosts {
		d.devices[host] = device
		fmt.Fprintf(script, "address add %s%d/24 dev wire\n", subnet, host)
	}
	ip := exec.Command("ip", "-batch", "-")
	ip.Stdin, ip.Stderr = script, os.Stderr
	return ip.Run()
}

func (d *Distant) carry(device *os.File) {
	const version4, source, destination = 4, 15, 19 // offsets of the addresses' last bytes
	for buffer := make([]byte, 1500); ; {
		size, err := device.Read(buffer)
		if err != nil {
			return
		}
		from, to, isolated := buffer[source], buffer[destination], byte(d.isolated.Load())
		if buffer[0]>>4 != version4 || d.devices[to] == nil || from == isolated || to == isolated {
			continue
		}
		packet := slices.Clone(buffer[:size])
		deliver := func() { _, _ = d.devices[to].Write(packet) } // or it is one more loss
		switch {
		case from == nearHost || to == nearHost:
			deliver()
		case rand.Float64() < loss:
			d.Lost.Add(1)
		default:
			d.Carried.Add(1)
			time.AfterFunc(delay-jitter+rand.N(2*jitter), deliver)
		}
	}
}

// Place has a process, whose arguments may still be added to, run on the next
// host in turn. It returns that host's address.
func (d *Distant) Place(p *rig.Process) (host string) {
	d.placed = append(d.placed, p)
	p.Argv = slices.Insert(p.Argv, 0, "nsenter", fmt.Sprintf("--net=/proc/%d/fd/%d", os.Getpid(), d.namespaces[d.hostOf(p)-1].Fd()))
	return fmt.Sprint(subnet, d.hostOf(p))
}

func (d *Distant) hostOf(p *rig.Process) int { return slices.Index(d.placed, p)%hosts + 1 }

// Isolate drops every packet to or from a process's host, until heal is called.
func (d *Distant) Isolate(p *rig.Process) (heal func()) {
	d.isolated.Store(int32(d.hostOf(p)))
	return func() { d.isolated.Store(0) }
}

// Start runs a main on each host, with a broker next to them all. So is the
// database, or else it is as far from each as they are from each other.
func (d *Distant) Start(b *testing.B, farDatabase bool) *Cluster {
	b.Helper()
	database := fmt.Sprint(subnet, nearHost, ":5432")
	if farDatabase {
		database = fmt.Sprint(subnet, farHost, ":5432")
	}
	relays := rig.NewNetwork() // PostgreSQL listens only on loopback
	b.Cleanup(relays.Close)
	var relayed *url.URL
	return Start(b, Options{Mains: hosts, Brokers: 1, Prepare: func(m *rig.Main) {
		if relayed == nil {
			var err error
			relayed, err = url.Parse(strings.TrimPrefix(m.Env[0], "REGENT_DATABASE_URL="))
			require.NoError(b, err)
			_, err = relays.Relay(database, relayed.Host, nil)
			require.NoError(b, err)
			relayed.Host = database
		}
		m.Env = append(m.Env, "REGENT_DATABASE_URL="+relayed.String())
		Move(m, net.JoinHostPort(d.Place(&m.Process), "7400"))
	}})
}
