package slurmtext

import (
	"strconv"
	"strings"
)

// FormatCounts writes a count for each node as SLURM_TASKS_PER_NODE has them: "2(x3),1".
func FormatCounts(counts []int) string {
	var items []string
	for len(counts) > 0 {
		run := 1
		for run < len(counts) && counts[run] == counts[0] {
			run++
		}
		item := strconv.Itoa(counts[0])
		if run > 1 {
			item += "(x" + strconv.Itoa(run) + ")"
		}
		items, counts = append(items, item), counts[run:]
	}
	return strings.Join(items, ",")
}
