// Package describe words the facts about jobs and nodes that several of Slurm's
// commands print, so that squeue, sinfo, sacct and scontrol cannot disagree.
package describe

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/internal/slurmtext"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// defaultTasksWidth is the room for an array's task list without SLURM_BITSTR_LEN.
const defaultTasksWidth = 64

// Style is what a report's values depend on, beyond the thing described.
type Style struct {
	Now        time.Time // In the zone that times are printed in.
	TimeFormat slurmtext.TimeFormat
	TasksWidth int
	Scale      slurmtext.Scale

	// Cluster and Tracked are known once SetCluster has been called.
	Cluster string
	Tracked []api.ResourceName
}

// NewStyle returns the style that the environment asks for, at this moment.
func NewStyle() *Style {
	s := &Style{Now: time.Now(), TimeFormat: slurmtext.TimeFormatFromEnvironment(), TasksWidth: defaultTasksWidth}
	if n, err := strconv.Atoi(os.Getenv("SLURM_BITSTR_LEN")); err == nil && n >= 0 {
		s.TasksWidth = n
	}
	return s
}

// SetCluster notes the cluster's name and the resources that it tracks.
func (s *Style) SetCluster(c api.Cluster) {
	s.Cluster = c.Name
	s.Tracked = []api.ResourceName{api.ResourceCPU, api.ResourceMemory, api.ResourceNode, api.ResourceBilling}
	for _, name := range c.Tracked {
		if !slices.Contains(s.Tracked, name) {
			s.Tracked = append(s.Tracked, name)
		}
	}
}

// Time writes a moment, or the given word for the zero time.
func (s *Style) Time(t time.Time, unset string) string {
	if t.IsZero() {
		return unset
	}
	return s.TimeFormat.Format(t.In(s.Now.Location()), s.Now)
}

// TRES writes the tracked members of a vector.
func (s *Style) TRES(tres api.TRES) string { return s.Scale.FormatTRES(tres, s.Tracked) }

// MiB writes a size.
func (s *Style) MiB(mib int64) string { return s.Scale.Format(float64(mib), slurmtext.Mega) }

// Null returns text, or Slurm's word for text that was never set.
func Null[T ~string](text T) string {
	if text == "" {
		return "(null)"
	}
	return string(text)
}

// List joins items with commas, or returns the given word if there are none.
func List[T ~string](items []T, none string) string {
	if len(items) == 0 {
		return none
	}
	var text strings.Builder
	for i, item := range items {
		if i > 0 {
			text.WriteByte(',')
		}
		text.WriteString(string(item))
	}
	return text.String()
}

// Count writes a number, or the given word if it is zero.
func Count(n int, unset string) string {
	if n == 0 {
		return unset
	}
	return strconv.Itoa(n)
}

// Exclusive writes whom a job or partition shares nodes with: NO, NODE or USER.
func Exclusive(e api.Exclusive) string {
	if e == api.Shared {
		return "NO"
	}
	return strings.ToUpper(string(e))
}
