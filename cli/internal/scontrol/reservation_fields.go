package scontrol

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/cli/internal/listing"
	"github.com/sluice-hpc/sluice/internal/slurmtext"
	"github.com/sluice-hpc/sluice/pkg/api"
)

func reservationFields() []field[reservationEdit] {
	type edit = reservationEdit
	count := parsed("NodeCnt", 5, parseNodeCount, func(e *edit) **int { return &e.NodeCount })
	return slices.Concat([]field[edit]{
		custom("ReservationName", 1, func(e *edit, s setting) error {
			e.Name = s.value
			return nil
		}),
		parsed("StartTime", 2, parseMoment, func(e *edit) **time.Time { return &e.Start }),
		parsed("EndTime", 0, parseMoment, func(e *edit) **time.Time { return &e.End }),
		custom("Duration", 0, setDuration, add, subtract),
		count, count.alias("NodeCount", 0),
		custom("Nodes", 1, setReservedNodes, add, subtract),
		parsed("PartitionName", 0, text[string], func(e *edit) **string { return &e.Partition }),
		parsed("Features", 0, text[string], func(e *edit) **string { return &e.Features }),
		parsed("Licenses", 0, slurmtext.ParseLicenses, func(e *edit) **api.Licenses { return &e.Licenses }),
		custom("TRES", 1, setReservedTRES),
		access("Users", func(e *edit) **api.Access { return &e.Users }, func(r *api.Reservation) *api.Access { return &r.Users }),
		access("Accounts", func(e *edit) **api.Access { return &e.Accounts }, func(r *api.Reservation) *api.Access { return &r.Accounts }),
		access("QOS", func(e *edit) **api.Access { return &e.QOS }, func(r *api.Reservation) *api.Access { return &r.QOS }),
		custom("Groups", 0, setReservedGroups, add, subtract),
		custom("Flags", 1, setReservationFlags, add, subtract),
		parsed("Comment", 0, text[api.Bytes], func(e *edit) **api.Bytes { return &e.Comment }),
	},
		refused[edit]("CoreCnt CoreCount CPUCnt CPUCount TRESPerNode", "a reservation holds whole nodes and licenses"),
		refused[edit]("BurstBuffer", "there are no burst buffers"),
		refused[edit]("MaxStartDelay", "no job may run into a reservation"),
		refused[edit]("AllowedPartitions", "admit jobs by Users, Groups, Accounts or QOS"),
		refused[edit]("Skip", "set StartTime to that of the next window"),
	)
}

func parseNodeCount(value string) (int, error) {
	n, err := slurmtext.ParseCount(value)
	if err != nil || n > api.MaxCount {
		return 0, fmt.Errorf("%q is not a number of nodes", value)
	}
	return int(n), nil
}

func setDuration(e *reservationEdit, s setting) error {
	length, err := slurmtext.ParseMinutes(s.value)
	switch {
	case err != nil:
		return err
	case s.op == assign:
		e.Duration = &length
		return nil
	case length == api.Unlimited:
		return fmt.Errorf("%q is not a length of time to add or take away", s.value)
	case s.op == subtract:
		length = -length
	}
	e.relative = append(e.relative, func(now *api.Reservation) error {
		total := int64(now.End.Sub(now.Start).Round(time.Minute)/time.Minute) + int64(length)
		if total <= 0 || total >= int64(api.Unlimited) {
			return api.Errorf(api.ErrReservationTime, "%s would make the reservation last %d minutes", s.word, total)
		}
		e.Duration = new(api.Minutes(total))
		return nil
	})
	return nil
}

func setReservedNodes(e *reservationEdit, s setting) error {
	if !s.signed() {
		e.Nodes = new(wholeHostList(s.value))
		return nil
	}
	changes, err := hostChanges(s)
	e.relative = append(e.relative, func(now *api.Reservation) (err error) {
		now.Nodes, err = changes.amendHosts(now.Nodes)
		e.Nodes = &now.Nodes
		return err
	})
	return err
}

// setReservedTRES reads the other spelling of NodeCnt and Licenses.
func setReservedTRES(e *reservationEdit, s setting) error {
	tres, err := slurmtext.ParseTRES(s.value)
	for _, name := range slices.Sorted(maps.Keys(tres)) {
		amount := tres[name]
		switch bare, license := name.License(); {
		case amount < 0 || amount.Whole() > api.MaxCount:
			return fmt.Errorf("%s=%v is out of range", name, amount)
		case name == api.ResourceNode:
			e.NodeCount = new(int(amount.Whole()))
		case license:
			e.Licenses = new(given(e.Licenses).With(bare, amount.Whole()))
		default:
			return fmt.Errorf("%s is not supported: a reservation holds whole nodes and licenses", name)
		}
	}
	return err
}

// access makes a field for a list of those whom a reservation admits or denies. A name with a minus is
// taken off a list of the admitted, and otherwise denied. One with a plus is the other way round.
func access(name string, place func(*reservationEdit) **api.Access, current func(*api.Reservation) *api.Access) field[reservationEdit] {
	return custom(name, 1, func(e *reservationEdit, s setting) error {
		changes, err := s.changes(listing.Split[string](s.value))
		if !s.signed() {
			*place(e) = &api.Access{Names: changes[assign]}
			return err
		}
		e.relative = append(e.relative, func(now *api.Reservation) error {
			list := current(now)
			if len(list.Names) == 0 {
				list.Deny = len(changes[add]) == 0
			}
			listed, unlisted := changes[add], changes[subtract]
			if list.Deny {
				listed, unlisted = unlisted, listed
			}
			for _, member := range unlisted {
				if !slices.Contains(list.Names, member) {
					return fmt.Errorf("%s: %s is not on the list, which either admits its names or denies them", s.word, member)
				}
			}
			list.Names = listChanges{add: listed, subtract: unlisted}.amend(list.Names)
			list.Deny = list.Deny && len(list.Names) > 0
			*place(e) = list
			return nil
		})
		return err
	}, add, subtract)
}

func setReservedGroups(e *reservationEdit, s setting) error {
	changes, err := s.changes(listing.Split[string](s.value))
	if !s.signed() {
		e.Groups = new(append([]string{}, changes[assign]...))
		return err
	}
	e.relative = append(e.relative, func(now *api.Reservation) error {
		for _, group := range changes[subtract] {
			if !slices.Contains(now.Groups, group) {
				return fmt.Errorf("%s: %s is not on the list, and groups cannot be denied", s.word, group)
			}
		}
		now.Groups = changes.amend(now.Groups)
		e.Groups = &now.Groups
		return nil
	})
	return err
}

// reservationFlag is a word of Flags: a flag, a recurrence, or a refusal.
type reservationFlag struct {
	keyword
	flag    api.ReservationFlag
	repeat  api.Recurrence
	refused string
}

func reservationFlags() []reservationFlag {
	const derived, replacement = "it is set by the way that the nodes are given", "nodes are not exchanged while jobs use them"
	return []reservationFlag{
		{keyword: keyword{"MAINTENANCE", 0}, flag: api.ReserveMaintenance},
		{keyword: keyword{"OVERLAP", 0}, flag: api.ReserveOverlap},
		{keyword: keyword{"FLEX", 1}, flag: api.ReserveFlex},
		{keyword: keyword{"IGNORE_JOBS", 0}, flag: api.ReserveIgnoreJobs},
		{keyword: keyword{"ANY_NODES", 1}, flag: api.ReserveAnyNodes},
		{keyword: keyword{"LICENSE_ONLY", 0}, flag: api.ReserveAnyNodes},
		{keyword: keyword{"STATIC_ALLOC", 1}, flag: api.ReserveStatic},
		{keyword: keyword{"PART_NODES", 0}, flag: api.ReservePartNodes},
		{keyword: keyword{"MAGNETIC", 0}, flag: api.ReserveMagnetic},
		{keyword: keyword{"PROMISCUOUS", 0}, flag: api.ReserveMagnetic},
		{keyword: keyword{"NO_HOLD_JOBS_AFTER_END", 0}, flag: api.ReserveNoHold},
		{keyword: keyword{"USER_DELETE", 0}, flag: api.ReserveUserDelete},
		{keyword: keyword{"HOURLY", 0}, repeat: api.RepeatHourly},
		{keyword: keyword{"DAILY", 0}, repeat: api.RepeatDaily},
		{keyword: keyword{"WEEKDAY", 0}, repeat: api.RepeatWeekday},
		{keyword: keyword{"WEEKEND", 0}, repeat: api.RepeatWeekend},
		{keyword: keyword{"WEEKLY", 0}, repeat: api.RepeatWeekly},
		{keyword: keyword{"SPEC_NODES", 0}, refused: derived},
		{keyword: keyword{"ALL_NODES", 0}, refused: derived},
		{keyword: keyword{"REPLACE", 1}, refused: replacement},
		{keyword: keyword{"REPLACE_DOWN", 0}, refused: "without STATIC_ALLOC, a node that fails is replaced anyway"},
		{keyword: keyword{"PURGE_COMP", 0}, refused: "a reservation lasts until it ends or is deleted"},
		{keyword: keyword{"TIME_FLOAT", 0}, refused: "a reservation starts at a fixed time"},
		{keyword: keyword{"FORCE_START", 0}, refused: "give a StartTime that has not passed"},
	}
}

// setReservationFlags adds flags, even with a plain equals sign, as Slurm does. A minus takes one away.
func setReservationFlags(e *reservationEdit, s setting) error {
	for _, word := range listing.Split[string](s.value) {
		on := s.op != subtract && word[0] != '-'
		name, _, _ := strings.Cut(strings.TrimLeft(word, "+-"), "=")
		f, known := find(reservationFlags(), name)
		switch {
		case f.refused != "" && known:
			return fmt.Errorf("%s is not supported: %s", f.name, f.refused)
		case !known || strings.Contains(word, "="):
			return fmt.Errorf("%q is not a flag of reservations", word)
		}
		e.relative = append(e.relative, func(now *api.Reservation) error {
			switch {
			case f.flag != "":
				now.Flags = withFlag(now.Flags, f.flag, on)
				e.Flags = &now.Flags
			case on && given(e.Repeat) != "" && *e.Repeat != f.repeat:
				return fmt.Errorf("a reservation recurs %s or %s, not both", *e.Repeat, f.repeat)
			case on:
				e.Repeat = &f.repeat
			case cmp.Or(given(e.Repeat), now.Repeat) == f.repeat:
				e.Repeat = new(api.Recurrence(""))
			}
			return nil
		})
	}
	return nil
}

// withFlag returns the flags that can be set, with one of them on or off. It is never nil.
func withFlag(flags []api.ReservationFlag, flag api.ReservationFlag, on bool) []api.ReservationFlag {
	flags = slices.DeleteFunc(append([]api.ReservationFlag{}, flags...), func(other api.ReservationFlag) bool {
		return other == flag || other == api.ReserveNamedNodes || other == api.ReserveAllNodes
	})
	if on {
		return append(flags, flag)
	}
	return flags
}
