package sinfo

import (
	"testing"

	"github.com/sluice-hpc/sluice/cli/internal/cannedtest"
	"github.com/sluice-hpc/sluice/cli/internal/listingtest"
)

func TestReservations(t *testing.T) {
	list := listingtest.Nodes()
	for i := range list.Nodes {
		list.Nodes[i].Reservation, list.Nodes[i].Maintenance = "repair", true
	}
	reserved := list.Nodes[2]
	reserved.Name, reserved.Reservation, reserved.Maintenance = "n11", "course", false
	list.Nodes = append(list.Nodes, reserved)
	replies := cannedtest.Replies{"GET /nodes": listingtest.JSON(t, list), "GET /reservations": listingtest.JSON(t, listingtest.Reservations())}
	listingtest.Check(t, "sinfo", Run, replies, []listingtest.Case{
		{Line: "-hN -p batch -O NodeList:|,StateCompact:|,StateLong:|,StateComplete:|,Reservation:", Want: `n1|mix$|mixed$|mixed+maintenance+reserved|repair
n2|drain$|drained$|idle+drain+maintenance+reserved|repair
n3|maint|maint|idle+maintenance+reserved|repair
n10|down$|down$|down+maintenance+reserved+not_responding|repair
n11|resv|reserved|idle+reserved|course
`},
		{Line: "-h -t resv+~maint -o %N", Want: "n11\n"},
		{Line: "-T", Want: `RESV_NAME         STATE           START_TIME             END_TIME     DURATION  NODELIST
course           ACTIVE           1000000000           1000003600     01:00:00  n[1-2]
every-morning  INACTIVE           1000007200           1000009000     00:30:00  (null)
`},
	}...)
}
