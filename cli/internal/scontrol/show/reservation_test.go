package show

import (
	"testing"

	"github.com/sluice-hpc/sluice/cli/internal/cannedtest"
	"github.com/sluice-hpc/sluice/cli/internal/listingtest"
)

func TestReservationsAndLicenses(t *testing.T) {
	check(t, Options{}, cannedtest.Replies{
		"GET /reservations": listingtest.JSON(t, listingtest.Reservations()),
		"GET /licenses":     `[{"name":"ansys","total":10,"used":3,"reserved":1},{"name":"matlab","total":2}]`,
	}, cases{
		{Line: "res", Want: `ReservationName=course StartTime=1000000000 EndTime=1000003600 Duration=01:00:00
   Nodes=n[1-2] NodeCnt=2 CoreCnt=16 Features=(null) PartitionName=(null) Flags=FLEX,SPEC_NODES,STATIC
   TRES=cpu=16
   AllowedPartitions=(null) QOS=(null)
   Users=ann,bob Groups=(null) Accounts=(null) Licenses=(null) State=ACTIVE BurstBuffer=(null)
   MaxStartDelay=(null)
   Comment=hi

ReservationName=every-morning StartTime=1000007200 EndTime=1000009000 Duration=00:30:00
   Nodes=(null) NodeCnt=0 CoreCnt=0 Features=(null) PartitionName=(null) Flags=DAILY,ANY_NODES
   TRES=(null)
   AllowedPartitions=(null) QOS=(null)
   Users=(null) Groups=(null) Accounts=-chem,-ml Licenses=ansys:1;matlab:2 State=INACTIVE BurstBuffer=(null)
   MaxStartDelay=(null)

`},
		{Line: "res x", Want: "Reservation x not found\n[exit 1]"},
		{Line: "lic ansys", Want: "LicenseName=ansys\n    Total=10 Used=3 Free=7 Reserved=1 Remote=no\n"},
		{Line: "lic x", Want: "scontrol: error: query \"x\" matched zero licenses.\n[exit 1]"},
	})
}
