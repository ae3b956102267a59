package e2e

import (
	"fmt"
	"testing"
)

// detach starts a process that has a session of its own, no parent, none of the job's variables and no ear for SIGTERM.
const detach = `(setsid env -i HOME="$HOME" sh -c '(trap "" TERM; exec sh -c "echo \$\$ >$0; exec sleep 100") &' "detached.$SLURM_JOB_ID" &)
`

func TestNoProcessIsLeft(t *testing.T) {
	c := newCluster(t, bigNode+"KillWait=1")
	c.up()
	for _, end := range []string{"touch go.", "scancel ", "scancel --signal=KILL ", "scontrol requeuehold "} {
		job := c.submit("", detach+pause)
		detached := c.pidIn("detached." + job)
		mustBeAlive(t, "the detached process", detached)
		c.run(end + job)
		c.await("squeue -h -t running,completing", "")
		mustBeDead(t, "after "+end+job+", the detached process", detached)
	}
}

func TestProcessesThatKeepForkingAreKilled(t *testing.T) {
	c := newCluster(t, oneNode)
	c.up()
	// Each generation starts the next and ends at once, so a list of processes is always out of date.
	c.run(`echo '[ "$1" -lt 20000 ] && { echo $1 >>generations; sh hop $(($1 + 1)) & }' >hop`)
	c.run("sbatch --wait --wrap 'touch generations; setsid sh hop 0; until grep -qx 20 generations; do sleep 0.05; done'")
	generations := c.run("wc -l <generations")
	c.run("sbatch --wait --wrap true")
	c.expect("wc -l <generations", generations)
	c.run("[ " + generations + " -lt 20000 ]")
	c.expect(nodeState("n1"), "idle")
}

func TestResourcesWaitForALingeringProcess(t *testing.T) {
	c := newCluster(t, oneNode+"KillWait=600")
	c.up()
	job := c.submit("", "trap 'touch terminated' TERM\n"+pause)
	script := c.paused(job, 0)
	next := c.submit("", fmt.Sprintf("[ ! -e /proc/%d ]", script))
	c.run("scancel " + job)
	c.await("ls terminated", "terminated")
	c.crash("ctld")
	c.await(nodeState("n1"), "completing")
	c.expect("squeue -h -S i -o %T", "COMPLETING\nPENDING")

	c.letGo(job)
	c.await(attempts(next), completed)
}

func TestSIGKILLFollowsAfterKillWait(t *testing.T) {
	c := newCluster(t, oneNode+"KillWait=1")
	c.up()
	job := c.submit("", "trap '' TERM\n"+pause)
	c.paused(job, 0)
	c.run("scancel " + job)
	c.await("sacct -nP -o State,ExitCode -j "+job+".batch", "CANCELLED|0:9")
	c.run("grep -q 'JOB " + job + " ON n1 CANCELLED AT' slurm-" + job + ".out")
}

func TestUsageAndSignalAreRecorded(t *testing.T) {
	c := newCluster(t, oneNode)
	c.up()
	// dd fills a buffer of 64 MiB, and the loop runs until the kernel has counted a second of CPU time for it.
	job := c.submit("", `dd if=/dev/zero of=/dev/null bs=64M count=1
		sh -c 'until read -r stat </proc/$$/stat; set -- $stat; [ $((${14} + ${15})) -ge 100 ]; do :; done'
		kill -USR2 $$`)
	c.await(attempts(job), "FAILED|0:12")
	var minutes, peak int
	var seconds float64
	usage := c.run("sacct -nP --noconvert -o TotalCPU,MaxRSS -j " + job + ".batch")
	if _, err := fmt.Sscanf(usage, "%d:%f|%d", &minutes, &seconds, &peak); err != nil {
		t.Fatalf("%q: %v", usage, err)
	}
	if minutes != 0 || seconds < 1 || seconds > 10 {
		t.Errorf("TotalCPU in %q is not a little over a second", usage)
	}
	if peak < 64<<20 || peak > 96<<20 {
		t.Errorf("MaxRSS in %q is not a little over 64 MiB", usage)
	}
}

func TestWarningBeforeTheTimeLimit(t *testing.T) {
	c := newCluster(t, oneNode)
	c.up()
	job := c.submit("--time=60 --signal=B:USR1@600", `trap 'echo warned >>signals' USR1
		trap 'echo probed >>signals' USR2
		sleep 100 &
		echo $! >child
		`+pause)
	c.paused(job, 0)
	c.run("[ ! -e signals ]; scontrol update JobId=" + job + " TimeLimit=5")
	c.await("cat signals", "warned")
	mustBeAlive(t, "the script's child, which B: does not name,", c.pidIn("child"))

	// The warning is sent again to a node that connects, and the job must not get it twice.
	c.crash("noded-n1")
	c.await("scancel -b -s USR2 "+job+"; tail -1 signals", "probed")
	c.expect("grep -c warned signals", "1")
}

func TestEndTimeIsKeptToTheSecond(t *testing.T) {
	c := newCluster(t, oneNode)
	c.up()
	job := c.submit("--time=60", pause)
	script := c.paused(job, 0)
	c.run("scontrol update JobId=" + job + " EndTime=now+2")
	c.await("sacct -nXP -o state -j "+job, "TIMEOUT")
	mustBeDead(t, "the script", script)
	c.expect("grep -c 'DUE TO TIME LIMIT' slurm-"+job+".out", "1")
}
