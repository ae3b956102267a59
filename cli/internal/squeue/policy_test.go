package squeue

import (
	"testing"

	"github.com/sluice-hpc/sluice/cli/internal/cannedtest"
	"github.com/sluice-hpc/sluice/cli/internal/listingtest"
	"github.com/sluice-hpc/sluice/pkg/api"
)

func TestPolicyFields(t *testing.T) {
	replies := cannedtest.Replies{"GET /jobs": listingtest.JSON(t, api.JobList{Jobs: listingtest.PolicyJobs()})}
	listingtest.Check(t, "squeue", Run, replies, []listingtest.Case{
		{Line: "-h -S i -o %i|%t|%M|%L|%q|%v|%W|%R", Want: `7|PR|0:50|59:10|normal|course|ansys:2,matlab:1|n1
8|PR|0:20|59:40|normal|(null)|(null)|n1
9|DL|0:00|1:00:00|normal|(null)|(null)|(DeadLine)
10|PD|0:00|1:00:00|low,normal|(null)|(null)|(ReqNodeNotAvail, Reserved for maintenance)
11|PD|0:00|1:00:00|normal|(null)|(null)|(ReqNodeNotAvail, May be reserved for other job)
`},
		{Line: "-h -L x,matlab -O StopCause:|,PreemptedBy:|,PreemptTime:|,LicensesAlloc:|,Deadline:", Want: "preempted|5_1|1000000070|ansys:2;matlab:1|N/A\n"},
		{Line: "-h -L x"},
	}...)
}

func TestSuspensionPutsOffTheEnd(t *testing.T) {
	job := listingtest.Jobs()[2]
	job.Paused = 100e9
	listingtest.Check(t, "squeue", Run, cannedtest.Replies{"GET /jobs": listingtest.JSON(t, api.JobList{Jobs: []api.Job{job}})},
		listingtest.Case{Line: "-h -o %S|%e", Want: "1000000010|1000003710\n"})
}

func TestJobWhoseReservationIsGone(t *testing.T) {
	jobs := listingtest.PolicyJobs()[3:]
	jobs[0].Reason, jobs[0].Spec.Reservation = api.Reason{Code: api.ReasonReservationDeleted}, "exam"
	listingtest.Check(t, "squeue", Run, cannedtest.Replies{"GET /jobs": listingtest.JSON(t, api.JobList{Jobs: jobs})},
		listingtest.Case{Line: "-h -t RD -o %i|%t|%T|%R|%v", Want: "10|RD|RESV_DEL_HOLD|(Reservation exam was deleted)|(null)\n"},
		listingtest.Case{Line: "-h -t PD -o %i", Want: "11\n"})
}
