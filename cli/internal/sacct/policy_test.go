package sacct

import (
	"testing"

	"github.com/sluice-hpc/sluice/cli/internal/cannedtest"
	"github.com/sluice-hpc/sluice/cli/internal/listingtest"
	"github.com/sluice-hpc/sluice/pkg/api"
)

func TestPolicyColumns(t *testing.T) {
	replies := cannedtest.Replies{"GET /history": listingtest.JSON(t, api.HistoryPage{Jobs: listingtest.PolicyJobs()})}
	listingtest.Check(t, "sacct", Run, replies, []listingtest.Case{
		{Line: "-nP -j 7,8,9 -o jobid,state,exitcode,elapsed,suspended,stopcause,preemptedby,reservation,licenses", Want: `7|PREEMPTED|0:0|00:00:50|00:00:15|preempted|5_1|course|ansys:2,matlab:1
7.batch|CANCELLED|0:9|00:00:50|00:00:15||||
8|PREEMPTED|0:0|00:00:20|00:00:45|reclaimed|3||
8.batch|CANCELLED|0:9|00:00:20|00:00:45||||
9|DEADLINE|1:0|00:00:00|00:00:00|deadline|||
`},
		{Line: "-P -j 7,8,9,10,11 -o pr,qosreq", Want: "Priority|QOSREQ\n10|\n|\n10|\n|\n10|\n10|low,normal\n10|\n"},
	}...)
}
