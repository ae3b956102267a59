// Package proctree finds a job's processes in /proc.
//
// Its answers are snapshots: a process may fork while they are taken. Whoever
// needs them all gone must ask again until none is left.
package proctree

import (
	"bytes"
	"os"
	"strconv"
)

// Process is a live process.
type Process struct {
	PID, Parent, Group int
	RSSBytes           int64
}

// Descendants returns the processes below one, parents before their children.
func Descendants(root int) []Process {
	return below(func(p Process) bool { return p.Parent == root })
}

// Marked returns the processes that were started with a variable which satisfies
// a test, and those below them.
func Marked(matches func(variable string) bool) []Process {
	self := os.Getpid()
	return below(func(p Process) bool {
		environment, _ := os.ReadFile("/proc/" + strconv.Itoa(p.PID) + "/environ") // Another user's, or gone.
		for variable := range bytes.SplitSeq(environment, []byte{0}) {
			if matches(string(variable)) {
				return p.PID != self
			}
		}
		return false
	})
}

// below returns the processes that are tops, and those below them.
func below(top func(Process) bool) []Process {
	var found []Process
	children := map[int][]Process{}
	for _, p := range all() {
		if top(p) {
			found = append(found, p)
		} else {
			children[p.Parent] = append(children[p.Parent], p)
		}
	}
	for i := 0; i < len(found); i++ {
		pid := found[i].PID
		found = append(found, children[pid]...)
		delete(children, pid)
	}
	return found
}

func all() []Process {
	entries, _ := os.ReadDir("/proc") // What was read before an error is still true.
	var processes []Process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if stat, err := os.ReadFile("/proc/" + entry.Name() + "/stat"); err == nil {
				if p, ok := parseStat(pid, stat); ok {
					processes = append(processes, p)
				}
			}
		}
	}
	return processes
}

// parseStat reads /proc/PID/stat, as proc_pid_stat(5) lays it out. The command's
// name may hold anything, so fields are counted from the last parenthesis.
func parseStat(pid int, stat []byte) (Process, bool) {
	const parent, group, rss = 1, 2, 21
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= rss {
		return Process{}, false
	}
	number := func(field int) int {
		n, _ := strconv.Atoi(string(fields[field])) // The kernel wrote it.
		return n
	}
	return Process{PID: pid, Parent: number(parent), Group: number(group), RSSBytes: int64(number(rss)) * int64(os.Getpagesize())}, true
}
