package sinfo

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/sluice-hpc/sluice/cli/internal/describe"
	"github.com/sluice-hpc/sluice/cli/internal/format"
	"github.com/sluice-hpc/sluice/pkg/hostlist"
)

// tally counts nodes or CPUs by what they are doing.
type tally struct{ allocated, idle, other int64 }

func (t tally) String() string {
	return fmt.Sprintf("%d/%d/%d/%d", t.allocated, t.idle, t.other, t.allocated+t.idle+t.other)
}

// outOfService reports whether what is free on a node counts as "other".
func outOfService(n node) bool { return n.Draining() || n.Base() < describe.Idle }

func tallyNodes(r *row) tally {
	var t tally
	for _, n := range r.nodes {
		switch {
		case n.Busy():
			t.allocated++
		case outOfService(n):
			t.other++
		default:
			t.idle++
		}
	}
	return t
}

func tallyCPUs(r *row) tally {
	var t tally
	for _, n := range r.nodes {
		used := n.UsedCPUs()
		t.allocated += used
		if free := max(0, int64(n.CPUs)-used); outOfService(n) {
			t.other += free
		} else {
			t.idle += free
		}
	}
	return t
}

// countFields list or count a row's nodes, so they never keep nodes apart.
func countFields() format.Fields[*row] {
	busyNodes := format.By(func(r *row) int64 { return tallyNodes(r).allocated })
	return format.Fields[*row]{
		format.Text('N', "NodeList", "NODELIST", (*row).nodeList).
			Sorted(func(a, b *row) int { return hostlist.Compare(a.first().Name, b.first().Name) }),
		format.Number('D', "Nodes", "NODES", func(r *row) int { return len(r.nodes) }),
		format.Text('A', "NodeAI", "NODES(A/I)", func(r *row) string {
			t := tallyNodes(r)
			return fmt.Sprintf("%d/%d", t.allocated, t.idle)
		}).Sorted(busyNodes),
		format.Text('F', "NodeAIOT", "NODES(A/I/O/T)", func(r *row) string { return tallyNodes(r).String() }).Sorted(busyNodes),
		format.Text('C', "CPUsState", "CPUS(A/I/O/T)", func(r *row) string { return tallyCPUs(r).String() }).
			Sorted(format.By(func(r *row) int64 { return tallyCPUs(r).allocated })),
	}
}

// measure is a number that a node may have.
type measure func(node) (value float64, known bool)

// span returns the least and greatest known value in a row.
func (m measure) span(r *row) (least, most float64, known bool) {
	for _, n := range r.nodes {
		if v, ok := m(n); ok && known {
			least, most = min(least, v), max(most, v)
		} else if ok {
			least, most, known = v, v, true
		}
	}
	return least, most, known
}

func (m measure) least(r *row) float64 {
	least, _, _ := m.span(r)
	return least
}

// atLeast writes the least value, and "+" if some node has more.
func (m measure) atLeast(r *row) string {
	least, most, _ := m.span(r)
	text := strconv.FormatFloat(least, 'f', 0, 64)
	if most > least {
		return text + "+"
	}
	return text
}

// between writes the least value, and the greatest if it differs.
func (m measure) between(r *row, decimals int) string {
	least, most, known := m.span(r)
	if !known && len(r.nodes) > 0 {
		return "N/A"
	}
	low, high := strconv.FormatFloat(least, 'f', decimals, 64), strconv.FormatFloat(most, 'f', decimals, 64)
	if low == high {
		return low
	}
	return low + "-" + high
}

// measureFields sum up nodes that differ, and keep them apart only with --exact.
func measureFields() format.Fields[*row] {
	size := func(letter byte, name, header string, m measure) format.Field[*row] {
		return format.Text(letter, name, header, m.atLeast).Sorted(format.By(m.least))
	}
	reading := func(letter byte, name, header string, decimals int, m measure) format.Field[*row] {
		return format.Text(letter, name, header, func(r *row) string { return m.between(r, decimals) }).Sorted(format.By(m.least))
	}
	sockets := measure(func(n node) (float64, bool) { return float64(n.Sockets), true })
	cores := measure(func(n node) (float64, bool) { return float64(n.CoresPerSocket), true })
	threads := measure(func(n node) (float64, bool) { return float64(n.ThreadsPerCore), true })
	return format.Fields[*row]{
		size('c', "CPUs", "CPUS", func(n node) (float64, bool) { return float64(n.CPUs), true }),
		size('m', "Memory", "MEMORY", func(n node) (float64, bool) { return float64(n.MemoryMiB), true }),
		size('d', "Disk", "TMP_DISK", func(n node) (float64, bool) { return float64(n.TmpDiskMiB), true }),
		size('w', "Weight", "WEIGHT", func(n node) (float64, bool) { return float64(n.Weight), true }),
		size('X', "Sockets", "SOCKETS", sockets),
		size('Y', "Cores", "CORES", cores),
		size('Z', "Threads", "THREADS", threads),
		format.Text('z', "SocketCoreThread", "S:C:T", func(r *row) string {
			return sockets.atLeast(r) + ":" + cores.atLeast(r) + ":" + threads.atLeast(r)
		}).Sorted(func(a, b *row) int {
			return cmp.Or(format.By(sockets.least)(a, b), format.By(cores.least)(a, b), format.By(threads.least)(a, b))
		}),
		reading('O', "CPUsLoad", "CPU_LOAD", 2, func(n node) (float64, bool) {
			if n.Load == nil {
				return 0, false
			}
			return n.Load.CPU, true
		}),
		reading('e', "FreeMem", "FREE_MEM", 0, func(n node) (float64, bool) {
			if n.Load == nil {
				return 0, false
			}
			return float64(n.Load.FreeMemoryMiB), true
		}),
		format.Text('v', "Version", "VERSION", func(r *row) string { return cmp.Or(r.first().Host.Version, "N/A") }),
	}
}
