package model

import (
	"time"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// Capacity is what the cluster has from a moment on, for reports. The core writes
// one as a term begins and whenever the figures change, and never reads them back.
type Capacity struct {
	At    time.Time
	Total api.TRES
	// Down is the part that is out of service and idle, and Maintenance the part under a maintenance reservation.
	Down        api.TRES
	Maintenance api.TRES
}
