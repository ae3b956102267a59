package api

import (
	"slices"
	"time"
)

// Reservation keeps whole nodes, or licences, for some users during a window of time.
type Reservation struct {
	Name string `json:"name"`
	// Start and End are those of the present or next window, if the reservation recurs.
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`

	Nodes     string   `json:"nodes,omitempty"` // A host list.
	Partition string   `json:"partition,omitempty"`
	Features  string   `json:"features,omitempty"` // The constraint that its nodes were chosen by.
	Licenses  Licenses `json:"licenses,omitempty"`

	// A job must pass each list that is not empty. Accounts take in those below them.
	Users    Access   `json:"users,omitzero"`
	Accounts Access   `json:"accounts,omitzero"`
	QOS      Access   `json:"qos,omitzero"`
	Groups   []string `json:"groups,omitempty"`

	Flags   []ReservationFlag `json:"flags,omitempty"`
	Repeat  Recurrence        `json:"repeat,omitempty"`
	Comment Bytes             `json:"comment,omitempty"`

	// Active, Cores and TRES are filled in replies.
	Active bool `json:"active,omitempty"`
	Cores  int  `json:"cores,omitempty"`
	TRES   TRES `json:"tres,omitempty"`
}

// Has reports whether a flag is set.
func (r *Reservation) Has(flag ReservationFlag) bool { return slices.Contains(r.Flags, flag) }

// Access admits the names that it lists or, with Deny, all others.
type Access struct {
	Names []string `json:"names,omitempty"`
	Deny  bool     `json:"deny,omitempty"`
}

// ReservationFlag is a flag by its name in scontrol.
type ReservationFlag string

// The flags.
const (
	ReserveMaintenance ReservationFlag = "MAINT"              // May overlap others, and shows on its nodes.
	ReserveOverlap     ReservationFlag = "OVERLAP"            // May overlap others.
	ReserveIgnoreJobs  ReservationFlag = "IGNORE_JOBS"        // May take nodes on which jobs will still run.
	ReserveFlex        ReservationFlag = "FLEX"               // Its jobs may also run outside its nodes and time.
	ReserveMagnetic    ReservationFlag = "MAGNETIC"           // Jobs that it admits may use it without naming it.
	ReserveAnyNodes    ReservationFlag = "ANY_NODES"          // It holds licences, and its jobs run on any node.
	ReserveNoHold      ReservationFlag = "NO_HOLD_JOBS_AFTER" // Jobs that still wait at its end go on without it.
	ReserveUserDelete  ReservationFlag = "USER_DELETE"        // Those whom it admits may delete it.
	ReservePartNodes   ReservationFlag = "PART_NODES"         // It has all the nodes of its partition.
	ReserveStatic      ReservationFlag = "STATIC_ALLOC"       // A node that fails is not replaced.

	// These say how its nodes were given, and cannot be set.
	ReserveNamedNodes ReservationFlag = "SPEC_NODES"
	ReserveAllNodes   ReservationFlag = "ALL_NODES"
)

// Recurrence says when a reservation comes again, at the same time of day in the controller's zone.
type Recurrence string

// The recurrences.
const (
	RepeatHourly  Recurrence = "HOURLY"
	RepeatDaily   Recurrence = "DAILY"
	RepeatWeekday Recurrence = "WEEKDAY"
	RepeatWeekend Recurrence = "WEEKEND"
	RepeatWeekly  Recurrence = "WEEKLY"
)

// ReservationEdit makes a reservation or changes one. A nil field is left alone or takes its default.
type ReservationEdit struct {
	// Name is made up from the first account or user if a new reservation has none.
	Name     string     `json:"name,omitempty"`
	Start    *time.Time `json:"start,omitempty"`
	End      *time.Time `json:"end,omitempty"`
	Duration *Minutes   `json:"duration,omitempty"` // In place of End. Unlimited is a year.

	// Nodes is a host list or "ALL". NodeCount has that many chosen, from Partition and by Features.
	Nodes     *string   `json:"nodes,omitempty"`
	NodeCount *int      `json:"node_count,omitempty"`
	Partition *string   `json:"partition,omitempty"`
	Features  *string   `json:"features,omitempty"`
	Licenses  *Licenses `json:"licenses,omitempty"`

	Users    *Access   `json:"users,omitempty"`
	Accounts *Access   `json:"accounts,omitempty"`
	QOS      *Access   `json:"qos,omitempty"`
	Groups   *[]string `json:"groups,omitempty"`

	Flags   *[]ReservationFlag `json:"flags,omitempty"`
	Repeat  *Recurrence        `json:"repeat,omitempty"`
	Comment *Bytes             `json:"comment,omitempty"`
}
