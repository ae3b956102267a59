package sacct

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sluice-hpc/sluice/cli/internal/cannedtest"
	"github.com/sluice-hpc/sluice/cli/internal/command"
	"github.com/sluice-hpc/sluice/cli/internal/listingtest"
	"github.com/sluice-hpc/sluice/pkg/api"
)

type cases = []listingtest.Case

func TestReport(t *testing.T) {
	listingtest.Check(t, "sacct", Run, nil, cases{
		{Line: "-j 2", Want: "JobID           JobName  Partition    Account  AllocCPUS      State ExitCode \n" +
			"------------ ---------- ---------- ---------- ---------- ---------- -------- \n" +
			"2             cancelled      batch    physics          2 CANCELLED+      0:0 \n" +
			"2.batch           batch               physics          2  CANCELLED     0:15 \n"},
		{Line: "-nPb -S 1970-01-01 -o JobIdRaw,end", Want: `1|1000000075|1|FAILED|0:9
1.batch|1000000075|1.batch|CANCELLED|0:9
2|1000000020|2|CANCELLED by 1000|0:0
2.batch|1000000020|2.batch|CANCELLED|0:15
3|Unknown|3|RUNNING|0:0
3.batch|Unknown|3.batch|RUNNING|0:0
5|Unknown|5_[2-3,7%1]|PENDING|0:0
6|1000000030|5_1|NODE_FAIL|1:0
6.batch|1000000030|5_1.batch|CANCELLED|
`},
		{Line: "-nP -j 1 -o elapsed,cputimeraw,planned,totalcpu,maxrss,maxrssnode,tresusageintot,ntasks,user", Want: "00:01:05|130|00:00:09|00:02.129|||||ann\n" +
			"00:01:05|130||00:02.129|55172K|n1|cpu=00:00:02,mem=55172K|1|\n"},
		{Line: "-nP -j 1 --units=M -o alloctres,reqmem,maxrss", Want: "billing=2,cpu=2,gres/gpu:a100=1,gres/gpu=1,mem=2048M,node=1|2048M|\n" +
			"cpu=2,gres/gpu:a100=1,gres/gpu=1,mem=2048M,node=1||53.88M\n"},
		{Line: "-nP -j 4 -o nodelist,nnodes,ncpus,reqcpus,timelimit,eligible,start,reason,partition", Want: "None assigned|1|0|2|Partition_Limit|Unknown|Unknown|JobHeldUser|debug,batch\n"},
		{Line: "-nP -j 5_1.batch -j 3 -o jobid", Want: "3\n3.batch\n5_1.batch\n"},
		{Line: "-nP -j 5 --array -o jobid", Want: "5_2\n5_3\n5_7\n5_1\n5_1.batch\n"},
		{Line: "-nP -j 4 -s PD -o jobid"},
		{Line: "-nP -j 4 -S uts1000000021 -o jobid", Want: "4\n"},
		{Line: "-nPT -j 1 -S uts1000000020 -E uts1000000050 -o start,end,elapsedraw,state", Want: "1000000020|1000000050|30|RUNNING\n1000000020|1000000050|30|RUNNING\n"},
		{Line: "-p --delimiter=; -j 4", Env: "SACCT_FORMAT=job,cluster", Want: "JobID;Cluster;\n4;conf;\n"},
		{Line: "-nP -j 4,3 -I 1-2 -o jobid", Want: "3\n3.batch\n"},
		{Line: "-nP -j 4,3 -k 30 -K 1:00:00 -o jobid", Want: "3\n3.batch\n"},
		{Line: "-nP -j 4,3 -R jobhelduser -o jobid", Want: "4\n"},
		{Line: "-nP -C intel -u root"},
		{Line: "-C intel -u no-such-user", Want: "sacct: error: Invalid user id: no-such-user\n[exit 1]"},
		{Line: "-C intel -g no-such-group", Want: "sacct: error: Invalid group id: no-such-group\n[exit 1]"},
		{Line: "-nP -M far"},
	}...)
}

func TestCompletingJobsAreRunning(t *testing.T) {
	job := listingtest.Jobs()[1]
	job.State = api.JobCompleting
	listingtest.Check(t, "sacct", Run, cannedtest.Replies{"GET /history": listingtest.JSON(t, api.HistoryPage{Jobs: []api.Job{job}})},
		listingtest.Case{Line: "-nP -j 2 -o state,end", Want: "RUNNING|Unknown\nCANCELLED|1000000020\n"})
}

func TestStepsAreSuspendedWithTheirJob(t *testing.T) {
	job := listingtest.Jobs()[2]
	job.State = api.JobSuspended
	listingtest.Check(t, "sacct", Run, cannedtest.Replies{"GET /history": listingtest.JSON(t, api.HistoryPage{Jobs: []api.Job{job}})},
		listingtest.Case{Line: "-nP -j 3 -o jobid,state", Want: "3|SUSPENDED\n3.batch|SUSPENDED\n"})
}

func TestAHeldJobShowsOnlyIfItHasRun(t *testing.T) {
	fresh, requeued := listingtest.Jobs()[3], listingtest.Jobs()[3]
	requeued.ID, requeued.Restarts = 9, 1
	listingtest.Check(t, "sacct", Run, cannedtest.Replies{"GET /history": listingtest.JSON(t, api.HistoryPage{Jobs: []api.Job{fresh, requeued}})},
		listingtest.Case{Line: "-nP -o jobid", Want: "9\n"})
}

func TestSubmissions(t *testing.T) {
	replies := cannedtest.Replies{
		"GET /history":            listingtest.JSON(t, api.HistoryPage{Jobs: listingtest.Jobs()[4:]}),
		"GET /jobs/5/script":      `"#!/bin/sh\ntrue\n"`,
		"GET /jobs/5/environment": `["A=b"]`,
	}
	rule := strings.Repeat("-", 80)
	listingtest.Check(t, "sacct", Run, replies, cases{
		{Line: "-B -j 5", Want: "Batch Script for 5_[2-3,7%1]\n" + rule + "\n#!/bin/sh\ntrue\nBatch Script for 5_1\n" + rule + "\n#!/bin/sh\ntrue\n"},
		{Line: "-n --env-vars -j 5", Want: "A=b\nA=b\n"},
	}...)
}

func TestRefusals(t *testing.T) {
	replies := cannedtest.Replies{"GET /accounts": `{"qos":[{"name":"normal"}]}`, "GET /history": `{"code":"denied","message":"no"}`}
	var table cases
	for line, want := range map[string]string{
		"-q NORMAL":                   "error: Access/permission denied",
		"-q gold":                     "error: You gave a bad qos 'gold'. Valid QOS's are normal",
		"-o nope":                     `error: Invalid field requested: "nope"`,
		"-o Allocgres":                "fatal: AllocGRES has been removed, please use AllocTRES",
		"-j abc":                      "fatal: Bad job/step specified: abc",
		"-s sleepy":                   "fatal: unrecognized job state value 'sleepy'",
		"-s completing":               "fatal: job state CG is not supported / accounted",
		"-B":                          "fatal: When requesting job scripts you must also request specific jobs with the '-j' option.",
		"-c":                          "error: --completion is not supported: the database is the only record of jobs",
		"-S 2001-02-01 -E 2001-01-01": "error: Start time (2001-02-01T00:00:00) requested is after end time (2001-01-01T00:00:00).",
	} {
		table = append(table, listingtest.Case{Line: line, Want: "sacct: " + want + "\n[exit 1]"})
	}
	listingtest.Check(t, "sacct", Run, replies, table...)
}

func TestDefaultWindowAndUser(t *testing.T) {
	now := time.Date(2026, 6, 25, 16, 0, 0, 5e8, time.UTC)
	const midnight, present, next, epoch, open = "2026 00:00:00", "2026 16:00:00.5", "2026 16:00:01.5", "1970 00:00:00", "0001 00:00:00"
	for _, c := range []struct {
		line, from, to string
		mine           bool
	}{
		{"", midnight, next, true},
		{"-a -E 10:00", midnight, "2026 10:00:00.9", false},
		{"-u bob -s R", present, next, false},
		{"-s R -S 10:00", "2026 10:00:00", "2026 10:00:00.9", true},
		{"-j 7 -s CD", epoch, next, false},
		{"-j 7 -s CD -S 10:00", "2026 10:00:00", "2026 10:00:00.9", false},
		{"-j 7", epoch, open, false},
	} {
		s, err := parse(&command.Env{}, strings.Fields(c.line), now)
		if err != nil {
			t.Fatal(err)
		}
		w, err := s.window()
		got := fmt.Sprintln(w.from.Format("2006 15:04:05.9"), w.to.Format("2006 15:04:05.9"), s.filter.Mine, err)
		if want := fmt.Sprintln(c.from, c.to, c.mine && os.Getuid() != 0, nil); got != want {
			t.Errorf("%q gives %swant %s", c.line, got, want)
		}
	}
}

func TestAbbreviationsAndAll(t *testing.T) {
	replies := cannedtest.Replies{"GET /history": listingtest.JSON(t, api.HistoryPage{Jobs: listingtest.Jobs()}), "GET /cluster": "{}"}
	result := cannedtest.Run(t, "sacct", Run, replies, nil, "-P", "-o", "alloc,j,n,e,s,st,t,u,r,req,c,max,maxr,ex")
	const want = "AllocCPUS|JobID|NCPUS|Elapsed|SegmentSize|Start|Timelimit|UID|Reason|ReqCPUFreq|Cluster|MaxDiskRead|MaxRSS|Exclusive\n"
	if !strings.HasPrefix(result.Stdout, want) {
		t.Errorf("got %s", result.Stdout)
	}
	names := strings.Fields(cannedtest.Run(t, "sacct", Run, nil, nil, "-e").Stdout)
	all := cannedtest.Run(t, "sacct", Run, replies, nil, "-P", "-j", "1,2,3,4,5", "-o", "ALL").Stdout
	if len(names) != 125 || !strings.HasPrefix(all, strings.Join(names, "|")+"\n") || strings.Count(all, "|") != 124*11 {
		t.Errorf("%d fields are listed, and ALL gives\n%s", len(names), all)
	}
}
