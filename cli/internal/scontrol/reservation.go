package scontrol

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/cli/internal/converse"
	"github.com/sluice-hpc/sluice/cli/internal/listing"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// Slurm ends the refusal of a reservation's settings with one of these.
const (
	notCreated = "No reservation created."
	notUpdated = "No reservation update."
)

// reservationEdit is a new reservation, or an update of one.
type reservationEdit struct {
	api.ReservationEdit
	// relative finishes the settings that depend on what the reservation is now. A new one is blank.
	relative []func(now *api.Reservation) error
}

// read applies the settings. The word "reservation" may stand among them, and means nothing.
// The refusal of an unknown one ends with the consequence.
func (e *reservationEdit) read(settings []setting, consequence string) error {
	fields := reservationFields()
	settings = slices.DeleteFunc(settings, func(s setting) bool {
		return s.op == bare && (converse.Abbreviates(s.key, "ReservationName", 3) || converse.Abbreviates(s.key, "reservations", 3))
	})
	for _, s := range settings {
		if _, known := find(fields, s.key); !known {
			return listing.Errorf("Unknown parameter %s.  %s", s.word, consequence)
		}
	}
	return applySettings(fields, settings, e)
}

func (e *reservationEdit) resolve(now *api.Reservation) error {
	for _, finish := range e.relative {
		if err := finish(now); err != nil {
			return err
		}
	}
	return nil
}

// checkNames refuses a user or group that the edit adds and this host does not know. The controller has no directory to ask.
func (e *reservationEdit) checkNames(ctx context.Context, was *api.Reservation) error {
	added := func(names, old []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(old, name) })
	}
	if unknown := listing.Users.Lacks(ctx, added(given(e.Users).Names, was.Users.Names)); unknown != nil {
		return api.Errorf(api.ErrInvalid, "Invalid user id: %s", unknown[0])
	}
	if unknown := listing.Groups.Lacks(ctx, added(given(e.Groups), was.Groups)); unknown != nil {
		return api.Errorf(api.ErrInvalid, "Invalid group id: %s", unknown[0])
	}
	return nil
}

func (s *scontrol) create(ctx context.Context, args []string) error {
	settings := parseSettings(args)
	has := func(name string) bool {
		return slices.ContainsFunc(settings, func(s setting) bool { return converse.Abbreviates(s.key, name, 3) })
	}
	switch {
	case has("ReservationName") || has("reservations"):
	case has("PartitionName"):
		return errors.New("create PartitionName is not supported: add it to slurm.conf and reconfigure")
	case has("NodeName"):
		return errors.New("create NodeName is not supported: a node joins by itself, or comes from slurm.conf")
	default:
		return failf("Invalid creation entity: %s", args[0])
	}
	var edit reservationEdit
	if err := edit.read(settings, notCreated); err != nil {
		return err
	}
	if err := edit.resolve(&api.Reservation{}); err != nil {
		return err
	}
	if problem := edit.complete(); problem != "" {
		return listing.Errorf("%s.  %s", problem, notCreated)
	}
	c, err := s.env.Client()
	if err != nil {
		return err
	}
	var made api.Reservation
	if err = edit.checkNames(ctx, &made); err == nil {
		made, err = c.Reserve(ctx, edit.ReservationEdit)
	}
	if err != nil {
		return failf("Error creating the reservation: %s", s.explainReservation(err))
	}
	fmt.Fprintln(s.env.Stdout, "Reservation created:", made.Name)
	return nil
}

// complete fills in what a new reservation implies, or says in Slurm's words what it lacks.
func (e *reservationEdit) complete() (problem string) {
	holdsNothing := given(e.Nodes) == "" && given(e.NodeCount) == 0 && len(given(e.Licenses)) == 0
	users, groups := len(given(e.Users).Names), len(given(e.Groups))
	wholePartition := given(e.Partition) != "" && (holdsNothing || given(e.Nodes) == "ALL")
	switch {
	case e.Start == nil:
		return "A start time must be given"
	case e.End == nil && e.Duration == nil:
		return "An end time or duration must be given"
	case e.End != nil && e.Duration != nil && e.End.Sub(*e.Start).Round(time.Minute).Minutes() != float64(*e.Duration):
		return "StartTime + Duration does not equal EndTime"
	case e.End != nil && e.Start.After(*e.End):
		return "Start time cannot be after end time"
	case slices.Contains(given(e.Flags), api.ReservePartNodes) && !wholePartition:
		return "PART_NODES flag requires specifying a Partition and ALL nodes"
	case holdsNothing && !wholePartition:
		return "Nodes, NodeCnt, Licenses or PartitionName must be specified"
	case users+groups+len(given(e.Accounts).Names)+len(given(e.QOS).Names) == 0:
		return "Either Users/Groups, QOS and/or Accounts must be specified"
	case users > 0 && groups > 0:
		return "Users and Groups are mutually exclusive.  You can have one or the other, but not both"
	}
	if e.End != nil {
		e.Duration = nil
	}
	if wholePartition {
		e.Nodes, e.Flags = new("ALL"), new(withFlag(given(e.Flags), api.ReservePartNodes, true))
	}
	return ""
}

// given returns the value of a field of an edit, or the zero one if it is left alone.
func given[T any](field *T) (value T) {
	if field != nil {
		value = *field
	}
	return value
}

func (s *scontrol) updateReservation(ctx context.Context, settings []setting) error {
	var edit reservationEdit
	if err := edit.read(settings, notUpdated); err != nil {
		return err
	}
	if edit.Name == "" {
		return listing.Errorf("Reservation must be given.  %s", notUpdated)
	}
	if err := s.sendReservationUpdate(ctx, &edit); err != nil {
		return failf("slurm_update error: %s", s.explainReservation(err))
	}
	fmt.Fprintln(s.env.Stdout, "Reservation updated.")
	return nil
}

func (s *scontrol) sendReservationUpdate(ctx context.Context, edit *reservationEdit) error {
	c, err := s.env.Client()
	if err != nil {
		return err
	}
	var was api.Reservation
	if len(edit.relative) > 0 {
		list, err := c.Reservations(ctx)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(list, func(r api.Reservation) bool { return r.Name == edit.Name })
		if at < 0 {
			return api.Errorf(api.ErrReservation, "there is no reservation %q", edit.Name)
		}
		was = list[at]
		if err := edit.resolve(&list[at]); err != nil {
			return err
		}
	}
	if err := edit.checkNames(ctx, &was); err != nil {
		return err
	}
	_, err = c.UpdateReservation(ctx, edit.ReservationEdit)
	return err
}

// deleteReservation repeats the first word of its command in an error, as Slurm does.
func (s *scontrol) deleteReservation(ctx context.Context, word, name string) error {
	c, err := s.env.Client()
	if err != nil {
		return err
	}
	if name == "" {
		err = api.Errorf(api.ErrReservation, "no reservation was named")
	} else {
		err = c.DeleteReservation(ctx, name)
	}
	if err != nil {
		return failf("delete_reservation %s: %s", word, s.explainReservation(err))
	}
	return nil
}

// explainReservation is explainAdmin, with the words that Slurm has for the general refusals when they are of a reservation.
func (s *scontrol) explainReservation(err error) string {
	words := map[api.ErrorCode]string{
		api.ErrExists:   "Duplicate reservation name",
		api.ErrInUse:    "Requested reservation is in use",
		api.ErrNotFound: "Requested reservation is invalid",
	}[api.CodeOf(err)]
	switch {
	case words == "":
		return s.explainAdmin(err)
	case s.verbose:
		return words + " (" + err.Error() + ")"
	default:
		return words
	}
}
