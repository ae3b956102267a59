package describe

import (
	"github.com/sluice-hpc/sluice/internal/slurmtext"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// Reservation is a reservation in a report.
type Reservation struct{ *api.Reservation }

// State writes ACTIVE or INACTIVE.
func (r Reservation) State() string {
	if r.Active {
		return "ACTIVE"
	}
	return "INACTIVE"
}

// Duration writes the length of one window.
func (r Reservation) Duration() string { return slurmtext.FormatSeconds(r.End.Unix() - r.Start.Unix()) }
