package server

import (
	"cmp"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sluice-hpc/sluice/ctld/internal/cluster"
	"github.com/sluice-hpc/sluice/pkg/api"
)

type diagnosisParameters struct {
	Job string `query:"job" required:"true" doc:"7 or 7_3"`
}

type reservationRequest struct {
	NamePath
	Body api.ReservationEdit
}

func (s *Server) addPolicyRoutes(routes huma.API) {
	route(routes, "GET /priorities", "list-priorities", "Explain the priorities of waiting jobs", func(c call, in *FilterParameters) (api.PriorityList, error) {
		filter, err := in.filter()
		if err != nil {
			return api.PriorityList{}, err
		}
		return c.view.Priorities(time.Now(), c.caller, filter)
	})
	route(routes, "GET /diagnosis", "diagnose", "Say what holds a job", func(c call, in *diagnosisParameters) (api.Diagnosis, error) {
		ref, err := api.ParseJobRef(in.Job)
		if err != nil {
			return api.Diagnosis{}, invalid("%v", err)
		}
		return act(c, s, cluster.Diagnose{Job: ref}, nil)
	})
	route(routes, "GET /shares", "list-shares", "List each association's standing in fair-share", func(c call, _ *none) (api.ShareList, error) {
		return c.view.Shares(time.Now()), nil
	})
	route(routes, "GET /quotas", "list-quotas", "List what each account uses, borrows and lends", func(c call, _ *none) ([]api.QuotaUse, error) {
		return c.view.Quotas(), nil
	})
	route(routes, "GET /licenses", "list-licenses", "List the licences", func(c call, _ *none) ([]api.License, error) {
		return c.view.Licenses(time.Now()), nil
	})

	route(routes, "GET /reservations", "list-reservations", "List the reservations", func(c call, _ *none) ([]api.Reservation, error) {
		return c.view.Reservations(time.Now()), nil
	})
	route(routes, "POST /reservations", "reserve", "Make a reservation", func(c call, in *body[api.ReservationEdit]) (api.Reservation, error) {
		err := checkReservation(&in.Body)
		return act(c, s, cluster.Reserve{Caller: c.caller, ReservationEdit: in.Body}, err)
	})
	route(routes, "PATCH /reservations/{name}", "update-reservation", "Change a reservation", func(c call, in *reservationRequest) (api.Reservation, error) {
		in.Body.Name = in.Name
		err := checkReservation(&in.Body)
		return act(c, s, cluster.Reserve{Caller: c.caller, ReservationEdit: in.Body, Existing: true}, err)
	})
	command(routes, "DELETE /reservations/{name}", "delete-reservation", "Delete a reservation", func(c call, in *NamePath) error {
		return s.do(c, cluster.DeleteReservation{Caller: c.caller, Name: in.Name}, nil)
	})
}

func checkReservation(e *api.ReservationEdit) error {
	if strings.ContainsAny(e.Name, ", /") || strings.Trim(e.Name, ".") == "" && e.Name != "" {
		return invalid("%.40q is not a reservation's name: it cannot hold a comma, a space or a slash, or be only dots", e.Name)
	}
	err := cmp.Or(
		checkName("the name", e.Name), checkName("the partition", value(e.Partition)),
		checkText("the features", value(e.Features)), checkText("the comment", value(e.Comment)), checkBytes("the host list", value(e.Nodes), maxPlacement),
		checkTime("the start", e.Start), checkTime("the end", e.End), checkRange("the duration", value(e.Duration), 0, api.Unlimited),
		checkRange("the number of nodes", value(e.NodeCount), 0, api.MaxCount), checkLicenses(value(e.Licenses)),
		checkNames("user", value(e.Users).Names), checkNames("account", value(e.Accounts).Names),
		checkNames("QOS", value(e.QOS).Names), checkNames("group", value(e.Groups)), checkNames("flag", value(e.Flags)),
		checkOneOf("the recurrence", value(e.Repeat), "", api.RepeatHourly, api.RepeatDaily, api.RepeatWeekday, api.RepeatWeekend, api.RepeatWeekly),
	)
	for _, flag := range value(e.Flags) {
		err = cmp.Or(err, checkOneOf("a flag", flag,
			api.ReserveMaintenance, api.ReserveOverlap, api.ReserveIgnoreJobs, api.ReserveFlex, api.ReserveMagnetic, api.ReserveAnyNodes,
			api.ReserveNoHold, api.ReserveUserDelete, api.ReservePartNodes, api.ReserveStatic, api.ReserveNamedNodes, api.ReserveAllNodes))
	}
	return err
}

func checkLicenses(licenses api.Licenses) error {
	err := checkRange("the number of licences", len(licenses), 0, api.MaxLicenses)
	for _, l := range licenses {
		err = cmp.Or(err, checkName("the licence", l.Name), checkRange("the count of a licence", l.Count, 1, api.MaxAmount.Whole()))
	}
	if err == nil && len(licenses.TRES()) < len(licenses) {
		return invalid("a licence is asked for twice")
	}
	return err
}
