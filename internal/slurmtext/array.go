package slurmtext

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// ParseArray reads the value of --array: indices, ranges and stepped ranges,
// perhaps in brackets, then perhaps "%LIMIT". A limit of 0 is none.
func ParseArray(text string) (*api.ArrayRequest, error) {
	list, limit, limited := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), "%")
	list = strings.TrimSuffix(strings.TrimSuffix(list, "]"), ",")
	tasks, err := api.ParseIndexSet(list)
	if err != nil {
		return nil, err
	}
	if tasks.IsZero() {
		return nil, fmt.Errorf("%q names no task", text)
	}
	array := &api.ArrayRequest{Tasks: tasks, Step: 1}
	if limited {
		n, ok := number(limit, 1<<31-1)
		if !ok {
			return nil, fmt.Errorf("%q is not a number of tasks that may run at once", limit)
		}
		array.Limit = int(n)
	}
	// Tasks are told the first step that is written, whatever follows it.
	if _, after, stepped := strings.Cut(list, ":"); stepped {
		digits, _ := cutDigits(after)
		step, _ := number(digits, api.MaxIndex)
		array.Step = int(step)
	}
	return array, nil
}

// FormatTasks writes an array's tasks as Slurm does: as one stepped range if
// they are one and are many, and otherwise as FormatIndices does. If width is
// positive, a list that nears it is cut and ends in "...".
func FormatTasks(tasks api.IndexSet, width int) string {
	if n := tasks.Len(); n > 5 && tasks.Max()-tasks.Min() > 10 {
		if step := (tasks.Max() - tasks.Min()) / (n - 1); step > 1 && evenlySpaced(tasks, step) {
			return fmt.Sprintf("%d-%d:%d", tasks.Min(), tasks.Max(), step)
		}
	}
	text := FormatIndices(tasks)
	if width > 4 && len(text) > width-3 {
		return text[:width-4] + "..."
	}
	return text
}

func evenlySpaced(set api.IndexSet, step int) bool {
	want := set.Min()
	for i := range set.All() {
		if i != want {
			return false
		}
		want += step
	}
	return true
}

// FormatIndices writes a set as numbers and plain ranges, never with a step: "0-3,5,7".
func FormatIndices(set api.IndexSet) string {
	var text []byte
	first, last := -1, -2
	flush := func() {
		if first < 0 {
			return
		}
		if len(text) > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, int64(first), 10)
		if last > first {
			text = strconv.AppendInt(append(text, '-'), int64(last), 10)
		}
	}
	for i := range set.All() {
		if i != last+1 {
			flush()
			first = i
		}
		last = i
	}
	flush()
	return string(text)
}
