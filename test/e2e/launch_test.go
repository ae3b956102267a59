package e2e

import (
	"os"
	"strings"
	"testing"
)

// launchFailed is how Slurm records a job whose files could not be opened.
const launchFailed = "FAILED|0:53"

func TestFaultOfTheNodeDrainsIt(t *testing.T) {
	c := newCluster(t, twoNodes)
	c.up()
	runs := c.spool("n1") + "/runs"
	c.run("rmdir " + runs + "; touch " + runs)

	// The script never began, so even this job may be tried again.
	job := c.submit("--no-requeue", "echo $SLURMD_NODENAME >>ran")
	c.await(attempts(job), nodeFail+"\n"+completed)
	c.expect("cat ran", "n2")
	c.expect(nodeState("n1"), "drained")
	if reason := c.run("sinfo -h -o %E -n n1"); !strings.Contains(reason, "Launch failed") || !strings.Contains(reason, "not a directory") {
		t.Errorf("the reason is %q", reason)
	}

	c.run("rm " + runs + "; mkdir " + runs + "; scontrol update NodeName=n1 State=RESUME")
	c.await(attempts(c.submit("-w n1", "true")), completed)
}

func TestFaultOfTheJobDrainsNothing(t *testing.T) {
	c := newCluster(t, oneNode)
	c.up()
	c.run("touch file; mkdir directory")
	for _, options := range []string{"-o file/below", "-o directory", "-e file/below", "-i missing"} {
		c.await(attempts(c.submit(options, "touch ran")), launchFailed)
	}
	c.run("[ ! -e ran ]")

	c.run("printf '#!/no/such/shell\\ntrue\\n' | sbatch -o interpreter.out")
	c.await(attempts("5"), "FAILED|2:0")
	c.run("grep -q 'No such file or directory' -i interpreter.out")
	c.expect(nodeState("n1"), "idle")
}

func TestBlockedOutputStallsNothingElse(t *testing.T) {
	c := newCluster(t, bigNode+"BatchStartTimeout=600")
	c.up()
	c.run("mkfifo fifo")
	blocked := c.submit("-o fifo", "touch ran")
	c.run("sbatch --wait --wrap true")
	c.expect(attempts(blocked), "RUNNING|0:0")
	c.run("scancel " + blocked)
	c.await("squeue -h", "")

	c.configure(bigNode + "BatchStartTimeout=1")
	c.run("scontrol reconfigure")
	c.await(attempts(c.submit("-o fifo", "touch ran")), launchFailed)
	c.run("[ ! -e ran ]")
	c.expect(nodeState("n1"), "idle")
}

func TestOutputDirectoriesAreMade(t *testing.T) {
	c := newCluster(t, oneNode)
	c.up()
	c.run("umask 027; sbatch --wait -o logs/%j/out -e errors/deep/err --wrap 'echo out; echo err >&2'")
	c.expect("cat logs/1/out errors/deep/err; stat -c %a logs/1 logs/1/out", "out\nerr\n750\n640")
}

func TestTextThatIsNotUTF8(t *testing.T) {
	onBothDatabases(t, oneNode, func(_ *testing.T, c *cluster) {
		c.up()
		const odd = "\xff\xfe\xe9"
		c.run("mkdir 'in" + odd + "'; cd 'in" + odd + "'\n" +
			`printf '%s\n' '#!/bin/sh' 'printf "%s\n" "text` + odd + `" "$1" "$V" "$SLURM_JOB_NAME" "${PWD##*/}"' >'script` + odd + "'\n" +
			"V='value" + odd + "' sbatch --hold -J 'name" + odd + "' --comment 'comment" + odd + "' -o '%x.out" + odd + "' 'script" + odd + "' 'argument" + odd + "'")
		c.crash("ctld")
		c.expect("squeue -h -o '%j %k' -n 'name"+odd+"'", "name"+odd+" comment"+odd)
		c.run("scontrol release 1")
		c.await(attempts("1"), completed)
		c.expect("cat 'in"+odd+"/name"+odd+".out"+odd+"'", strings.Join([]string{"text", "argument", "value", "name", "in"}, odd+"\n")+odd)
		c.expect("sacct -nXP -S now-1hour -o JobName --name 'name"+odd+"'", "name"+odd)
		c.run("scontrol write batch_script 1 copy; cmp copy 'in" + odd + "/script" + odd + "'")
	})
}

func TestExportNone(t *testing.T) {
	c := newCluster(t, oneNode)
	c.up()
	c.with("PRIVATE=yes").run(`sbatch --wait --export=NONE -o none.out --wrap 'echo "${PRIVATE-unset} $USER $SLURM_JOB_ID"; command -v cat >/dev/null'`)
	c.expect("cat none.out", "unset "+c.run("id -un")+" 1")
	c.with("PRIVATE=yes", "WANTED=yes").run(`sbatch --wait --export=WANTED,SET=2 -o some.out --wrap 'echo "${PRIVATE-unset} $WANTED $SET"'`)
	c.expect("cat some.out", "unset yes 2")
}

func TestJobSubmitsAJob(t *testing.T) {
	c := newCluster(t, bigNode)
	c.up()
	c.submit("-a 3 -c 2 -J outer", `sbatch -J inner -o inner.out --wrap 'echo "$SLURM_JOB_ID $SLURM_JOB_NAME ${SLURM_ARRAY_TASK_ID-none}"'`)
	c.await("cat inner.out", "2 inner none")
}

func TestJobRequeuesItself(t *testing.T) {
	c := newCluster(t, oneNode)
	c.up()
	job := c.submit("--open-mode=append", `echo "attempt ${SLURM_RESTART_COUNT:-0}"
		[ -n "$SLURM_RESTART_COUNT" ] || { scontrol requeue "$SLURM_JOB_ID"; sleep 100; }`)
	c.await("sacct -nXPD -o State -j "+job, "REQUEUED\nCOMPLETED")
	c.expect("grep -o -e 'attempt.*' -e 'DUE TO JOB REQUEUE' slurm-"+job+".out", "attempt 0\nDUE TO JOB REQUEUE\nattempt 1")
}

func TestBeginOutlastsARestart(t *testing.T) {
	c := newCluster(t, oneNode)
	c.up()
	later := c.submit("--begin=now+1hour", "true")
	job := c.run(`begin=$(($(date +%s) + 3)); sbatch --parsable --begin=$(date -d @$begin +%FT%T) --wrap "[ \$(date +%s) -ge $begin ]"`)
	c.crash("ctld")
	c.await(attempts(job), completed)
	c.expect("squeue -h -o %r -j "+later, "BeginTime")
}

func TestJobInheritsNothingFromWhoeverStartedTheCluster(t *testing.T) {
	c := newCluster(t, oneNode)
	self, err := os.Executable()
	check(t, err)
	// No shell stands between the supervisor and cat, because a shell would clear the mask itself.
	c.run(`printf '%s\n' '#!/bin/cat /proc/self/status' >script
		` + deafVariable + "=1 '" + self + "' " + c.upLine() + `-- sh -ec 'sbatch --wait script; sbatch --wait --wrap "[ ! -e /proc/self/fd/9 ]"' 9<script`)
	c.expect(`echo $(grep -E "^Sig(Ign|Blk)" slurm-1.out)`, "SigBlk: 0000000000000000 SigIgn: 0000000000000000")
}
