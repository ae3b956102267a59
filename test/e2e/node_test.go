package e2e

import (
	"fmt"
	"os"
	"syscall"
	"testing"
)

const nodeFail = "NODE_FAIL|1:0"

func TestJobsOutliveTheirNodeDaemon(t *testing.T) {
	c := newCluster(t, bigNode)
	c.startController()
	node := c.startNode("n1")
	exits, stays, cancelled := c.submit("", pause+"exit 7"), c.submit("", pause), c.submit("", pause)
	exiting, staying, doomed := c.paused(exits, 0), c.paused(stays, 0), c.paused(cancelled, 0)
	supervisor := exiting.parent(t)

	node.kill(t)
	c.letGo(exits)
	supervisor.awaitEnd(t)
	c.run("scancel " + cancelled)
	mustBeAlive(t, "a job whose daemon was killed", staying)

	c.startNode("n1")
	c.await(attempts(exits), "FAILED|7:0")
	c.await("squeue -h -o %i", stays)
	mustBeDead(t, "the job that was cancelled meanwhile", doomed)
	c.letGo(stays)
	c.await(attempts(stays), completed)
	c.expect("cat ran.*", "n1\nn1\nn1")
	c.await("ls "+c.spool("n1")+"/runs", "")
}

func TestKilledNodeDaemonRunsEachJobOnce(t *testing.T) {
	c := newCluster(t, bigNode)
	c.up()
	const rounds, tasks = 4, 30
	for round := range rounds {
		c.submit(fmt.Sprintf("-a 1-%d -o /dev/null", tasks), "echo $SLURM_JOB_ID >>ran")
		c.await(fmt.Sprintf("[ $(wc -l <ran) -gt %d ] && echo begun", round*tasks), "begun")
		c.crash("noded-n1")
	}
	c.await("squeue -h", "")
	c.expect("wc -l <ran; sort ran | uniq -d", fmt.Sprint(rounds*tasks))
	c.expect("sacct -nXPD -S now-1hour -o State,ExitCode | sort -u", completed)
}

func TestKilledSupervisor(t *testing.T) {
	c := newCluster(t, oneNode)
	c.up()
	// One process leaves the job's session, and one drops its environment. The parents of both end.
	job := c.submit("", `if [ -z "$SLURM_RESTART_COUNT" ]; then
		(setsid sh -c 'echo $$ >detached; exec sleep 100' &)
		(env -i HOME="$HOME" sh -c 'echo $$ >bare; exec sleep 100' &)
	fi
	`+pause)
	script, detached, bare := c.paused(job, 0), c.pidIn("detached"), c.pidIn("bare")
	script.parent(t).kill(t)

	c.paused(job, 1)
	mustBeDead(t, "the first attempt's script", script)
	mustBeDead(t, "the process that detached", detached)
	mustBeDead(t, "the process without the job's environment", bare)
	c.letGo(job)
	c.await(attempts(job), nodeFail+"\n"+completed)
	c.expect(nodeState("n1"), "idle")
}

func TestSilentNode(t *testing.T) {
	c := newCluster(t, "NodeName=n1 CPUs=2 RealMemory=1000 Weight=1\nNodeName=n2 CPUs=1 RealMemory=1000 Weight=2\nReturnToService=1\n"+impatient)
	c.up()
	requeued, failed := c.submit("", pause), c.submit("--no-requeue", pause)
	first, second := c.paused(requeued, 0), c.paused(failed, 0)
	node := c.pidOf("noded-n1")
	node.signal(t, syscall.SIGSTOP)

	c.await(nodeState("n1"), "down*")
	c.expect("sinfo -h -o %E -n n1", "Not responding")
	c.expect(attempts(failed), nodeFail)
	c.paused(requeued, 1)
	c.expect("cat ran."+requeued, "n1\nn2")
	mustBeAlive(t, "the stale copy, which nothing can reach,", first)

	next := c.submit("-w n1", fmt.Sprintf("[ ! -e /proc/%d ] && [ ! -e /proc/%d ]", first, second))
	node.signal(t, syscall.SIGCONT)
	c.await(attempts(next), completed)
	c.letGo(requeued)
	c.await(attempts(requeued), nodeFail+"\n"+completed)
	c.expect(attempts(failed), nodeFail)
}

func TestLostSpoolIsANewIncarnation(t *testing.T) {
	c := newCluster(t, bigNode)
	c.startController()
	node := c.startNode("n1")
	requeued, failed := c.submit("", pause), c.submit("--no-requeue", pause)
	first, second := c.paused(requeued, 0), c.paused(failed, 0)
	// The supervisors would notice the loss too, but the node must not depend on that.
	first.parent(t).signal(t, syscall.SIGSTOP)
	node.kill(t)
	check(t, os.Rename(c.spool("n1"), c.dir+"/lost"))

	c.startNode("n1")
	c.paused(requeued, 1)
	mustBeDead(t, "the old copy of the requeued job", first)
	mustBeDead(t, "the job that failed", second)
	c.letGo(requeued)
	c.await(attempts(requeued), nodeFail+"\n"+completed)
	c.expect(attempts(failed), nodeFail)
	c.expect("cat ran."+failed, "n1")
}

func TestSpoolLostUnderItsDaemon(t *testing.T) {
	c := newCluster(t, twoNodes)
	c.up()
	job := c.submit("", pause)
	script := c.paused(job, 0)
	check(t, os.Rename(c.spool("n1"), c.dir+"/lost"))

	// The daemon starts again as a new incarnation, and the node stays in service.
	c.paused(job, 1)
	mustBeDead(t, "the old copy", script)
	c.letGo(job)
	c.await(attempts(job), nodeFail+"\n"+completed)
	c.await(attempts(c.submit("-w n1", "true")), completed)
}

func TestJobOnTwoNodesEndsWhenOneIsLost(t *testing.T) {
	c := newCluster(t, twoNodes)
	c.up()
	job := c.submit("-N2", pause)
	script := c.paused(job, 0)
	c.pidOf("noded-n2").signal(t, syscall.SIGUSR1)

	c.paused(job, 1)
	mustBeDead(t, "the first attempt", script)
	c.letGo(job)
	c.await("sacct -nXPD -o State,NodeList -j "+job, "NODE_FAIL|n[1-2]\nCOMPLETED|n[1-2]")
}
