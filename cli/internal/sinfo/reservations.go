package sinfo

import (
	"context"
	"fmt"

	"github.com/sluice-hpc/sluice/cli/internal/command"
	"github.com/sluice-hpc/sluice/cli/internal/describe"
)

// printReservations answers --reservation, which takes no format.
func (r *report) printReservations(ctx context.Context) error {
	list, err := r.client.Reservations(ctx)
	if err != nil {
		return command.Exitf(1, "slurm_load_reservations: %s", command.Explain(err))
	}
	out, width := r.env.Stdout, narrowest
	if len(list) == 0 {
		fmt.Fprintln(out, "No reservations in the system")
		return nil
	}
	for _, reservation := range list {
		width = max(width, len(reservation.Name))
	}
	const line = "%-*s  %8s  %19s  %19s  %11s  %s\n"
	if !r.noHeader {
		fmt.Fprintf(out, line, width, "RESV_NAME", "STATE", "START_TIME", "END_TIME", "DURATION", "NODELIST")
	}
	for i := range list {
		v := describe.Reservation{Reservation: &list[i]}
		fmt.Fprintf(out, line, width, v.Name, v.State(), r.style.Time(v.Start, "Unknown"), r.style.Time(v.End, "Unknown"), v.Duration(), describe.Null(v.Nodes))
	}
	return nil
}
