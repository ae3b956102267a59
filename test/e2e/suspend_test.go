package e2e

import (
	"fmt"
	"slices"
	"testing"
)

// spawner starts a process that leaves its session and ignores SIGTSTP, and one that keeps forking. Then it pauses.
const spawner = `setsid sh -c 'trap "" TSTP; echo $$ >detached; while :; do sleep 0.05; done' &
(while :; do setsid sleep 0.3 & sleep 0.02; done) &
` + pause

// awaitStopped waits until all of a job's processes are stopped, or until none is.
func (c *cluster) awaitStopped(job string, want bool) {
	c.t.Helper()
	eventually(c.t, func() error {
		found := 0
		for p, line := range c.processes() {
			stat, err := p.stat()
			// A process that waits for a stopped child to exec is in state D, and goes nowhere either.
			if err != nil || !slices.Contains(p.environment(), "SLURM_JOB_ID="+job) || stat.State == "Z" || stat.State == "D" {
				continue
			}
			if found++; (stat.State == "T") != want {
				return fmt.Errorf("process %d is in state %s: %s", p, stat.State, line)
			}
		}
		if found == 0 {
			return fmt.Errorf("job %s has no processes", job)
		}
		return nil
	})
}

func TestSuspensionStopsEveryProcess(t *testing.T) {
	c := newCluster(t, oneNode)
	c.up()
	job := c.submit("", spawner)
	script, detached := c.paused(job, 0), c.pidIn("detached")
	c.run("scontrol suspend " + job)
	c.awaitStopped(job, true)
	c.expect(attempts(job), "SUSPENDED|0:0")
	c.run("sbatch --wait --wrap true") // Its CPU is free.

	c.crash("noded-n1")
	c.crash("ctld")
	c.run("sbatch --wait --wrap true")
	c.awaitStopped(job, true)
	c.expect("sluice why "+job+" | tail -1", "To let it go on:  scontrol resume "+job)

	c.run("scontrol resume " + job)
	c.awaitStopped(job, false)
	mustBeAlive(t, "the script", script)
	mustBeAlive(t, "the detached process", detached)
	c.letGo(job)
	c.await(attempts(job), completed)
}

func TestCancelledSuspendedJobGetsToCleanUp(t *testing.T) {
	c := newCluster(t, oneNode+"KillWait=600")
	c.up()
	job := c.submit("", "trap 'touch cleaned; exit' TERM\n"+pause)
	c.paused(job, 0)
	c.run("scontrol suspend " + job)
	c.awaitStopped(job, true)
	c.run("scancel " + job)
	c.await("squeue -h; ls cleaned", "cleaned")
}

func TestPreemptionBySuspension(t *testing.T) {
	c := newCluster(t, oneNode+byQOS+"PreemptMode=SUSPEND,GANG")
	c.up()
	c.addQOS("")
	victim := c.submit("-q low", pause)
	c.paused(victim, 0)
	urgent := c.submit("-q high", pause)
	c.paused(urgent, 0)
	c.awaitStopped(victim, true)
	c.expect("squeue -h -O state:/,stopcause:/,preemptedby: -j "+victim, "SUSPENDED/preempted/"+urgent)
	c.letGo(urgent)
	c.letGo(victim)
	c.await(attempts(victim), completed)
}
