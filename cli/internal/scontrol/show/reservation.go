package show

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/cli/internal/describe"
	"github.com/sluice-hpc/sluice/internal/slurmtext"
	"github.com/sluice-hpc/sluice/pkg/api"
	"github.com/sluice-hpc/sluice/pkg/hostlist"
)

func (v *view) reservations(ctx context.Context, name string) error {
	list, err := v.client.Reservations(ctx)
	if err != nil {
		return loadError("slurm_load_reservations", err)
	}
	switch list = slices.DeleteFunc(list, func(r api.Reservation) bool { return name != "" && r.Name != name }); {
	case len(list) > 0:
	case name != "":
		return v.missing("Reservation", name)
	default:
		fmt.Fprintln(v.env.Stdout, "No reservations in the system")
		return nil
	}
	if err := v.loadCluster(ctx); err != nil {
		return loadError("slurm_load_reservations", err)
	}
	for i := range list {
		v.printReservation(describe.Reservation{Reservation: &list[i]})
	}
	return nil
}

func (v *view) printReservation(res describe.Reservation) {
	nodes, _ := hostlist.Expand(res.Nodes) // The controller wrote it.
	counted := api.TRES{}                  // Of whole nodes, Slurm counts only the CPUs.
	if maps.Copy(counted, res.Licenses.TRES()); len(nodes) > 0 {
		counted[api.ResourceCPU] = res.TRES[api.ResourceCPU]
	}
	r := v.record()
	r.linef("ReservationName=%s StartTime=%s EndTime=%s Duration=%s",
		res.Name, v.style.Time(res.Start, unknown), v.style.Time(res.End, unknown), res.Duration())
	r.linef("Nodes=%s NodeCnt=%d CoreCnt=%d Features=%s PartitionName=%s Flags=%s",
		describe.Null(res.Nodes), len(nodes), res.Cores, describe.Null(res.Features), describe.Null(res.Partition), reservationFlags(res))
	r.linef("TRES=%s", describe.Null(v.style.TRES(counted)))
	r.linef("AllowedPartitions=(null) QOS=%s", admitted(res.QOS))
	r.linef("Users=%s Groups=%s Accounts=%s Licenses=%s State=%s BurstBuffer=(null)", admitted(res.Users), describe.List(res.Groups, "(null)"),
		admitted(res.Accounts), describe.Null(slurmtext.FormatHeldLicenses(res.Licenses)), res.State())
	r.linef("MaxStartDelay=(null)")
	r.optional("Comment", string(res.Comment))
	r.end()
}

func admitted(a api.Access) string {
	if a.Deny && len(a.Names) > 0 {
		return "-" + strings.Join(a.Names, ",-")
	}
	return describe.List(a.Names, "(null)")
}

// reservationFlags writes the flags and the recurrence in Slurm's order. It prints two by other names than it documents.
func reservationFlags(res describe.Reservation) string {
	renamed := map[api.ReservationFlag]string{api.ReserveStatic: "STATIC", api.ReserveNoHold: "NO_HOLD_JOBS_AFTER_END"}
	var words []string
	add := func(flags ...api.ReservationFlag) {
		for _, flag := range flags {
			if res.Has(flag) {
				words = append(words, cmp.Or(renamed[flag], string(flag)))
			}
		}
	}
	add(api.ReserveMaintenance, api.ReserveFlex, api.ReserveOverlap, api.ReserveIgnoreJobs)
	if res.Repeat != "" {
		words = append(words, string(res.Repeat))
	}
	add(api.ReserveNamedNodes, api.ReserveAllNodes, api.ReserveAnyNodes, api.ReserveStatic, api.ReservePartNodes,
		api.ReserveNoHold, api.ReserveMagnetic, api.ReserveUserDelete)
	return strings.Join(words, ",")
}
