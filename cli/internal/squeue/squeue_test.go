package squeue

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice-hpc/sluice/cli/internal/cannedtest"
	"github.com/sluice-hpc/sluice/cli/internal/command"
	"github.com/sluice-hpc/sluice/cli/internal/listingtest"
	"github.com/sluice-hpc/sluice/pkg/api"
)

type cases = []listingtest.Case

func queueOf(t *testing.T, list api.JobList) cannedtest.Replies {
	return cannedtest.Replies{"GET /jobs": listingtest.JSON(t, list)}
}

func TestListing(t *testing.T) {
	listingtest.Check(t, "squeue", Run, nil, cases{
		{Line: "-n ARRAY,held,killed", Want: `             JOBID PARTITION     NAME     USER ST       TIME  NODES NODELIST(REASON)
                 1     batch   killed      ann  F       1:05      1 (RaisedSignal:9(Killed))
               5_1     batch    array      ann NF       0:20      1 n1
       5_[2-3,7%1]     batch    array      ann PD       0:00      1 (ReqNodeNotAvail, UnavailableNodes:n10)
                 4 debug,bat     held      ann PD       0:00      1 (JobHeldUser)
`},
		{Line: "-hr -n array -S i -o %i|%A|%F|%K", Want: "5_1|6|5|1\n5_2|5|5|2\n5_3|5|5|3\n5_7|5|5|7\n"},
		{Line: "-n killed -o %l|%L|%S|%e|%C|%c|%m|%b|%B|%p|%v", Want: "TIME_LIMIT|TIME_LEFT|START_TIME|END_TIME|CPUS|MIN_CPUS|MIN_MEMORY|TRES_PER_NODE|EXEC_HOST|PRIORITY|RESERVATION\n" +
			"1:00:00|58:55|1000000010|1000000075|2|2|2G|gres/gpu:a100:1|n1|0.00000000232831|(null)\n"},
		{Line: "-h -n held -o %l|%S|%e|%B|%N", Want: "NOT_SET|N/A|N/A|n/a|\n"},
		{Line: "-h -n killed --noconvert -O minmemory:/,tres:/,exit_code:/,stdout:/,stderr:", Want: "2048M/cpu=2,mem=2G,node=1,billing=2,gres/gpu=1,gres/gpu:a100=1/0:9/slurm-%j.out/(null)\n"},
		{Line: "-h -n killed --expand-patterns -O stdout:", Want: "/w/slurm-1.out\n"},
		{Line: "-hP -n held -o %P:%Q", Want: "batch:0\ndebug:7\n"},
		{Line: "-hP -n held -p debug -o %P", Want: "debug\n"},
		{Line: "-h --notme -o %j", Want: "running\n"},
		{Line: "-h --running-over 5 -o %j", Want: "running\n"},
		{Line: "-h --running-under 5 -o %j"},
		{Line: "-h --reservation="},
		{Line: "-h --user="},
		{Line: "-M conf -n held -o %j", Want: "CLUSTER: conf\nNAME\nheld\n"},
		{Line: "-n held", Env: "SQUEUE_FORMAT=%j", Want: "NAME\nheld\n"},
		{Line: "-h -n held -O state:", Env: "SQUEUE_FORMAT=%j", Want: "PENDING\n"},
		{Line: "-h -n array -S i -o %i", Env: "SLURM_BITSTR_LEN=6", Want: "5_1\n5_[2-...%1]\n"},
		{Line: "-s -o %i|%j|%u|%N", Want: "STEPID|NAME|USER|NODELIST\n3.batch|batch|bob|n1\n"},
		{Line: "-h -s 3.0"},
		{Line: "-s -h -j 3 -o %i", Want: "3.batch\n"},
		{Line: "-h -n held -o %j%?", Want: "held%?\nsqueue: error: Invalid job format specification: ?\n"},
	}...)
}

func TestOrder(t *testing.T) {
	var jobs []api.Job
	for i, start := range []time.Time{listingtest.At(5), listingtest.At(9), listingtest.At(9).Add(time.Millisecond), {}, {}, {}} {
		job := api.Job{ID: api.JobID(i + 1), State: api.JobRunning, Started: start, Spec: api.JobSpec{Partitions: []string{"a"}}}
		if start.IsZero() {
			job.State = api.JobPending
		}
		jobs = append(jobs, job)
	}
	jobs[3].Priority, jobs[5].Spec.Partitions = 1, []string{"b"}
	jobs = append(jobs, api.Job{ID: 10, State: api.JobPending, Spec: api.JobSpec{Partitions: []string{"a"}}})
	var table cases
	for options, want := range map[string]string{
		"": "4 10 5 2 3 1 6", "-S -i": "10 6 5 4 3 2 1", "-S S": "1 2 3 4 5 6 10", "-S -S": "2 3 1 4 5 6 10",
		"-S -p,i": "4 1 2 3 5 6 10", "-P -S -p,i": "6 4 1 2 3 5 10",
	} {
		table = append(table, listingtest.Case{Line: "-h -o %i " + options, Want: strings.ReplaceAll(want, " ", "\n") + "\n"})
	}
	listingtest.Check(t, "squeue", Run, queueOf(t, api.JobList{Jobs: jobs, Tiers: map[string]int{"b": 2}}), table...)
}

func TestPickedTasksAndCompletingJobs(t *testing.T) {
	jobs := listingtest.Jobs()
	jobs[4].Array.Tasks = api.Indices(3)
	jobs[2].State, jobs[2].Nodes = api.JobCompleting, "n[1-2]"
	jobs[2].Replicas = []api.Replica{{Node: "n1", Released: true}, {Node: "n2"}}
	listingtest.Check(t, "squeue", Run, queueOf(t, api.JobList{Jobs: []api.Job{jobs[2], jobs[4]}}), cases{
		{Line: "-h -j 5_3 -n array -o %i", Want: "5_3\n"},
		{Line: "-h -j 5 -n array -o %i", Want: "5_[3%1]\n"},
		{Line: "-h -n running -o %t|%R|%D|%B", Want: "CG|n2|1|n1\n"},
	}...)
}

func TestRefusals(t *testing.T) {
	const unknown = "slurm_load_jobs error: Invalid job id specified\n[exit 1]"
	listingtest.Check(t, "squeue", Run, queueOf(t, api.JobList{Unknown: []api.JobRef{{ID: 9}}}), cases{
		{Line: "-j 9", Want: unknown},
		{Line: "-j 9_1", Want: unknown},
		{Line: "-h -j 9,10"},
		{Line: "-h -u root,5555,no-such-user", Want: "squeue: error: Invalid user: no-such-user\n"},
		{Line: "-j abc", Want: "squeue: error: Invalid job id: abc\n[exit 1]"},
		{Line: "7", Want: "squeue: error: Unrecognized option: 7\n[exit 1]"},
		{Line: "-w n1,n9", Want: "squeue: error: Invalid node name n9\n[exit 1]"},
		{Line: "-M far", Want: "squeue: error: No cluster 'far' known by database.\n[exit 1]"},
		{Line: "-o %j -O name", Want: "squeue: error: -O (--Format) is incompatible with -o (--format)\n[exit 1]"},
		{Line: "-x", Want: "squeue: invalid option -- 'x'\nTry \"squeue --help\" for more information\n[exit 1]"},
		{Line: "--json", Want: "squeue: error: --json is not supported: use a format, or the REST interface\n[exit 1]"},
	}...)
	listingtest.Check(t, "squeue", Run, cannedtest.Replies{"GET /jobs": `{"code":"denied","message":"no"}`},
		listingtest.Case{Want: "slurm_load_jobs error: Access/permission denied\n[exit 1]"})
}

func TestQuery(t *testing.T) {
	t.Setenv("SQUEUE_USERS", "eve")
	for line, want := range map[string]string{
		"":                             "[] [eve] false [] false false",
		"--me -a":                      "[] [] true [] false true",
		"-u a,b -t all":                "[] [a b] false [] true false",
		"--job 1,2_[3,5] -t pd,CD":     "[1 2_[3,5]] [eve] false [PENDING COMPLETED] false false",
		"-j 1 -j 2 --start":            "[2 1] [eve] false [PENDING] false false",
		"-j1 -j2.batch --start -t R":   "[2] [eve] false [RUNNING] false false",
		"--steps=4.batch -a --hide -j": "[4] [eve] false [] false false",
	} {
		s, err := parse(&command.Env{}, strings.Fields(line))
		if err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		q := s.query
		if got := fmt.Sprint(q.Jobs, q.Users, q.Mine, q.States, q.Ended, q.Hidden); got != want {
			t.Errorf("%q asks for %s, want %s", line, got, want)
		}
	}
}

func TestOneRequestListsTheQueue(t *testing.T) {
	result := cannedtest.Run(t, "squeue", Run, queueOf(t, api.JobList{Jobs: listingtest.Jobs()}), nil, "--me", "-o", "%all")
	if lines := strings.Count(result.Stdout, "\n"); len(result.Sent) != 1 || lines != 7 || strings.Count(result.Stdout, "|") != 51*lines {
		t.Errorf("sent %v and printed\n%s", result.Sent, result.Stdout)
	}
}
