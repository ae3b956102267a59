package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestUpExitsWithItsCommandsStatus(t *testing.T) {
	c := newCluster(t, oneNode)
	for command, want := range map[string]int{
		"true": 0, "sbatch --wait --wrap 'exit 9'": 9, "sh -c 'kill -TERM $$'": 128 + 15, "no-such-command": 127,
	} {
		if output, status := c.begin(c.upLine() + "-- " + command).wait(); status != want {
			t.Errorf("%s: exit status %d, want %d\n%s", command, status, want, output)
		}
	}
	c.expect("find "+c.state+" -name '*.pid'", "")
}

func TestUpWithNothingGiven(t *testing.T) {
	c := newCluster(t, "")
	c.run("mkdir tmp")
	c.with("TMPDIR="+c.work+"/tmp").expect(`sluice up -- sbatch --parsable --wait --wrap 'echo $SLURMD_NODENAME'`, "1")
	host, _, _ := strings.Cut(c.run("uname -n"), ".")
	c.expect("cat slurm-1.out; ls tmp", host)
}

func TestUpEndsJobsAndRequeuesThem(t *testing.T) {
	c := newCluster(t, oneNode+"KillWait=1")
	up := c.up()
	job := c.submit("", detach+pause)
	c.paused(job, 0)
	c.pidIn("detached." + job)
	up.stop()
	if left := c.processes(); len(left) > 0 {
		t.Fatalf("processes are left: %v", left)
	}
	c.letGo(job)
	c.up()
	c.await("sacct -nXPD -o State -j "+job, "NODE_FAIL\nCOMPLETED")
}

func TestUpEndsTheJobsOfADaemonThatHasJustDied(t *testing.T) {
	c := newCluster(t, oneNode)
	for range 3 {
		up := c.up()
		c.run("scancel --me")
		c.paused(c.submit("", pause), 0)
		c.pidOf("noded-n1").signal(t, syscall.SIGKILL)
		up.stop()
		if left := c.processes(); len(left) > 0 {
			t.Fatalf("processes are left: %v", left)
		}
	}
}

func TestUpKeepsJobs(t *testing.T) {
	ends := map[string]func(*cluster) (end func()){
		"when asked to": func(c *cluster) func() { return c.up("--keep-jobs").stop },
		"when killed": func(c *cluster) func() {
			up := c.up()
			controller, node := c.pidOf("ctld"), c.pidOf("noded-n1")
			return func() {
				up.kill(c.t)
				up.stop()
				controller.awaitEnd(c.t)
				node.awaitEnd(c.t)
			}
		},
	}
	t.Parallel()
	for name, begin := range ends {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, oneNode)
			end := begin(c)
			job := c.submit("", pause+"exit 3")
			script := c.paused(job, 0)
			end()
			mustBeAlive(t, "the job", script)
			c.up()
			c.letGo(job)
			c.await(attempts(job), "FAILED|3:0")
		})
	}
}

func TestUpRefusals(t *testing.T) {
	c := newCluster(t, oneNode)
	c.refusedInOneLine("sluice up --keep-jobs -- true", "--keep-jobs needs --state")
	c.refusedInOneLine("sluice up --config missing -- true", "missing")
	c.up()
	c.refusedInOneLine(c.upLine()+"-- true", "is in use")
	c.run("sbatch --wait --wrap true")
}

func TestLongStatePath(t *testing.T) {
	c := newCluster(t, oneNode)
	c.state = c.dir + strings.Repeat("/a directory with a long name", 10)
	c.shell = c.with("SLUICE_ADDR=" + c.socket())
	c.up()
	c.run("sbatch --wait --wrap 'squeue -h -o %T'")
	c.expect("cat slurm-1.out", "RUNNING")
	_, err := os.Stat(c.socket())
	check(t, err)
}

func TestCommandsFindTheClusterBySlurmConf(t *testing.T) {
	c := newCluster(t, oneNode)
	c.up()
	// Without this link a command would go on to the default socket, which is not the test's.
	c.run("[ -S " + c.config + "/sluice.sock ]")
	c.with("SLUICE_ADDR=", "SLURM_CONF="+c.config+"/slurm.conf").expect("sinfo -h -o %N", "n1")
}
