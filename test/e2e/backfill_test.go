package e2e

import "testing"

// reason is the command that shows a job's state, and why it waits.
func reason(job string) string { return "squeue -h -o '%T %r' -j " + job }

// busyHalf fills n1 of two nodes for an hour, and queues a job that needs both.
func (c *cluster) busyHalf() (running, wide string) {
	running = c.submit("-w n1 -t 60", pause)
	c.paused(running, 0)
	return running, c.submit("-N 2 -t 30", pause)
}

func TestExpectedStartsFollowTheTimeLimits(t *testing.T) {
	c := newCluster(t, twoNodes)
	c.up()
	running, wide := c.busyHalf()
	end := c.run("squeue -h -o %e -j " + running)
	c.await("squeue --start -h -o '%i %S %Y'", wide+" "+end+" n[1-2]")

	afterWide := c.run("date -d @$(($(date -d " + end + " +%s) + 1800)) +%FT%T")
	c.says("sbatch --test-only -N 2 -t 10 --wrap true", "to start at "+afterWide, "using 2 processors on nodes n[1-2] in partition main")
	c.refused("sbatch --test-only -N 3 --wrap true", "allocation failure")
	c.expect("sacct -nXP -o JobID", running+"\n"+wide)
}

func TestTimeMinShortensAJobToFitAGap(t *testing.T) {
	c := newCluster(t, twoNodes)
	c.up()
	running, wide := c.busyHalf()
	long := c.submit("-t 120", "true")
	stillLong := c.submit("-t 120 --time-min=90", "true")
	flexible := c.submit("-t 120 --time-min=10", pause)
	c.paused(flexible, 0)
	c.says("sacct -nXP -o TimelimitRaw -j "+flexible+" | grep -x '5[0-9]\\|60' && echo fits", "fits")
	c.expect("squeue -h -t pending -S i -o '%i %l'", wide+" 30:00\n"+long+" 2:00:00\n"+stillLong+" 2:00:00")
	c.await("squeue --start -h -o %S -j "+wide, c.run("squeue -h -o %e -j "+running))
}

func TestJobThatCannotMeetItsDeadlineIsEnded(t *testing.T) {
	c := newCluster(t, oneNode)
	c.up()
	c.refused("sbatch --deadline=now+5minutes -t 10 --wrap true", "Requested time limit is invalid")
	first := c.submit("", pause)
	c.paused(first, 0)
	patient := c.submit("--deadline=now+2hours -t 1", "true")
	c.refused("scontrol update JobId="+patient+" Deadline=2020-01-01", "Invalid time specified for job")
	c.refused("scontrol update JobId="+patient+" TimeMin=5", "Invalid time-min specification")
	late := c.submit("--deadline=now+68 -t 1", "true")
	c.crash("ctld")
	c.await("sacct -nXP -o State,StopCause -j "+late, "DEADLINE|deadline")
	c.letGo(first)
	c.await(attempts(patient), completed)
}
