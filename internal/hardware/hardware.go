// Package hardware describes this host as a node.
package hardware

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/sluice-hpc/sluice/internal/version"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// Hostname returns the host's name without its domain.
func Hostname() (string, error) {
	name, err := os.Hostname()
	short, _, _ := strings.Cut(name, ".")
	return short, err
}

// MemoryMiB returns the host's memory.
func MemoryMiB() (int64, error) {
	var info unix.Sysinfo_t
	err := unix.Sysinfo(&info)
	return int64(info.Totalram) * int64(info.Unit) >> 20, err
}

// Discover returns the CPUs that this process may use, the host's memory, and a
// GPU of no particular model for each of NVIDIA's device files.
func Discover(name string) (*api.NodeSpec, error) {
	cpus := runtime.NumCPU()
	spec := &api.NodeSpec{Name: name, CPUs: cpus, Boards: 1, Sockets: 1, CoresPerSocket: cpus, ThreadsPerCore: 1, Weight: 1}
	var err error
	if spec.Hostname, err = Hostname(); err != nil {
		return nil, err
	}
	if spec.MemoryMiB, err = MemoryMiB(); err != nil {
		return nil, err
	}
	if sockets, cores, threads := layout(); sockets*cores*threads == cpus {
		spec.Sockets, spec.CoresPerSocket, spec.ThreadsPerCore = sockets, cores, threads
	}
	// CUDA numbers the devices that it can open from zero, whatever their files are called.
	if files, _ := filepath.Glob("/dev/nvidia[0-9]*"); len(files) > 0 {
		spec.GRES = []api.Resource{{Name: api.ResourceGPU, Amount: api.Units(int64(len(files))), Devices: api.IndexRange(0, len(files)-1)}}
	}
	return spec, nil
}

// layout returns how the host's CPUs are arranged, or zeros if the kernel does not say.
func layout() (sockets, coresPerSocket, threadsPerCore int) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, 0, 0
	}
	cpus, err := proc.CPUInfo()
	if err != nil || len(cpus) == 0 || cpus[0].CPUCores == 0 {
		return 0, 0, 0
	}
	return len(cpus) / int(max(1, cpus[0].Siblings)), int(cpus[0].CPUCores), int(cpus[0].Siblings / cpus[0].CPUCores)
}

// Load measures the host. It returns nil if it cannot.
func Load() *api.Load {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return nil
	}
	return &api.Load{CPU: float64(info.Loads[1]) / (1 << unix.SI_LOAD_SHIFT), FreeMemoryMiB: int64(info.Freeram) * int64(info.Unit) >> 20}
}

// Host describes the system, for a daemon that is starting now.
func Host() (api.Host, error) {
	var name unix.Utsname
	var info unix.Sysinfo_t
	err, now := errors.Join(unix.Uname(&name), unix.Sysinfo(&info)), time.Now().UTC().Truncate(time.Second)
	text := unix.ByteSliceToString
	return api.Host{
		Arch: text(name.Machine[:]), OS: text(name.Sysname[:]) + " " + text(name.Release[:]) + " " + text(name.Version[:]),
		Version: version.Sluice, Booted: now.Add(-time.Duration(info.Uptime) * time.Second), DaemonStarted: now,
	}, err
}
