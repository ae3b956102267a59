package server

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/sluice-hpc/sluice/internal/slurmtext"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// The checks of this file and the next need no cluster. They bound what the core
// is given, and make sure that it can be stored and handed to a process.

func invalid(format string, args ...any) error { return api.Errorf(api.ErrInvalid, format, args...) }

func checkRange[T ~int | ~int32 | ~int64 | ~uint32](what string, value, least, most T) error {
	if value < least || value > most {
		return invalid("%s is %d, which is not within %d to %d", what, value, least, most)
	}
	return nil
}

func checkOneOf[T ~string](what string, value T, allowed ...T) error {
	if !slices.Contains(allowed, value) {
		return invalid("%s is %.40q, which is not one of %q", what, value, allowed)
	}
	return nil
}

func checkBytes[T ~string](what string, value T, limit int) error {
	switch {
	case len(value) > limit:
		return invalid("%s has %d bytes, and the limit is %d", what, len(value), limit)
	case strings.ContainsRune(string(value), 0):
		return invalid("%s contains a NUL byte", what)
	default:
		return nil
	}
}

func checkText[T ~string](what string, value T) error {
	return checkBytes(what, value, api.MaxTextBytes)
}

// checkList bounds some strings together.
func checkList(what string, values []api.Bytes, limit int) error {
	size := 0
	for _, value := range values {
		if size += len(value) + 1; size > limit {
			return invalid("%s come to more than the limit of %d bytes", what, limit)
		}
		if err := checkBytes("one of "+what, value, limit); err != nil {
			return err
		}
	}
	return nil
}

// checkName allows the empty name, which stands for a default.
func checkName[T ~string](what string, name T) error {
	if strings.ContainsFunc(string(name), unicode.IsControl) {
		return invalid("%s %.40q contains a control character", what, name)
	}
	return checkBytes(what, name, api.MaxNameBytes)
}

// maxNames bounds a list of names, such as a job's partitions or a node's features.
const maxNames = 1024

func checkNames[T ~string](what string, names []T) error {
	err := checkRange("the number of "+what+" names", len(names), 0, maxNames)
	for _, name := range names {
		err = cmp.Or(err, checkName(what, name))
	}
	return err
}

// checkHostName keeps out what would break a host list or a join token.
func checkHostName(name string) error {
	odd := func(r rune) bool {
		return r > unicode.MaxASCII || (!unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.", r))
	}
	if name == "" || name == "ALL" || strings.ContainsFunc(name, odd) {
		return invalid("%.40q is not a host's name: use letters, digits, '-', '_' and '.'", name)
	}
	return checkName("the host's name", name)
}

// checkTime also brings a time to the zone and precision in which it is stored.
func checkTime(what string, t *time.Time) error {
	if t == nil || t.IsZero() {
		return nil
	}
	*t = t.UTC().Truncate(time.Microsecond)
	return checkRange("the year of "+what, t.Year(), 1970, 5000)
}

// value returns what an optional field holds, or its zero value.
func value[T any](optional *T) (v T) {
	if optional != nil {
		v = *optional
	}
	return v
}

// maxReferences bounds the jobs that one request names, and maxNamedTasks the array tasks.
const (
	maxReferences = 100_000
	maxNamedTasks = 2 * api.MaxIndex
)

func checkFilter(f api.JobFilter) error {
	tasks := 0
	for _, ref := range f.Jobs {
		tasks += ref.Tasks.Len()
	}
	for _, state := range f.States {
		if !slices.Contains(slurmtext.States(), state) {
			return invalid("%.40q is not a job state, such as PENDING", state)
		}
	}
	return cmp.Or(
		checkRange("the number of jobs named", len(f.Jobs), 0, maxReferences),
		checkRange("the number of tasks named", tasks, 0, maxNamedTasks),
		checkRange("the number of values in the filter",
			len(f.Users)+len(f.Groups)+len(f.Accounts)+len(f.Partitions)+len(f.QOS)+len(f.Names)+len(f.WCKeys)+len(f.States)+len(f.Reservations), 0, 10*maxNames),
	)
}

// checkSelection is checkFilter for an action, where a forgotten filter would reach every job.
func checkSelection(f api.JobFilter) error {
	fields := reflect.ValueOf(f)
	for _, field := range fields.Fields() {
		if !field.IsZero() && (field.Kind() != reflect.Slice || field.Len() > 0) {
			return checkFilter(f)
		}
	}
	return invalid("the filter is empty; name the jobs to act on")
}

// maxSignal is the last real-time signal of Linux.
const maxSignal = 64

func checkScope(scope api.SignalScope) error {
	return checkOneOf("the signal's scope", scope, api.SignalSteps, api.SignalShell, api.SignalAll)
}

func checkCancel(r api.Cancel) error {
	return cmp.Or(checkSelection(r.Filter), checkRange("the signal", r.Signal, 0, maxSignal), checkScope(r.Scope))
}

func checkExclusive(e api.Exclusive) error {
	return checkOneOf("exclusive", e, api.Shared, api.ExclusiveNode, api.ExclusiveUser)
}

func checkNodeUpdate(u api.NodeUpdate) error {
	return cmp.Or(
		checkOneOf("the state", u.State, "", api.NodeDrain, api.NodeFail, api.NodeDown, api.NodeUndrain, api.NodeResume, api.NodeIdle),
		checkText("the reason", value(u.Reason)), checkText("the comment", value(u.Comment)), checkText("the extra text", value(u.Extra)),
		checkNames("feature", value(u.Features)),
	)
}

func checkPartitionUpdate(u api.PartitionUpdate) error {
	err := cmp.Or(
		checkOneOf("the state", value(cmp.Or(u.State, new(api.PartitionUp))), api.PartitionUp, api.PartitionDown, api.PartitionDrain, api.PartitionInactive),
		checkExclusive(value(u.Exclusive)), checkName("the QOS", value(u.QOS)), checkRange("the grace time", value(u.GraceSeconds), 0, math.MaxInt32),
		checkOneOf("the preempt mode", value(u.PreemptMode).Action, "", api.PreemptOff, api.PreemptCancel, api.PreemptRequeue, api.PreemptSuspend),
	)
	for _, names := range []*[]string{u.AllowGroups, u.AllowAccounts, u.DenyAccounts, u.AllowQOS, u.DenyQOS} {
		err = cmp.Or(err, checkNames("listed", value(names)))
	}
	for _, minutes := range []*api.Minutes{u.DefaultTime, u.MaxTime, u.OverTime} {
		err = cmp.Or(err, checkRange("a time", value(minutes), 0, api.Unlimited))
	}
	for _, count := range []*int{u.MinNodes, u.MaxNodes, u.PriorityTier, u.PriorityJobFactor} {
		err = cmp.Or(err, checkRange("a number of nodes or a priority", value(count), 0, math.MaxInt32))
	}
	for _, rate := range []*api.MemoryRate{u.DefaultMemory, u.MaxMemory} {
		if value(rate) != (api.MemoryRate{}) {
			err = cmp.Or(err, checkRange("the memory", rate.MiB, 0, api.MaxAmount.Whole()), checkOneOf("per", rate.Per, api.PerCPU, api.PerNode))
		}
	}
	return err
}
