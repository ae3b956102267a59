//go:build system

package e2e

import (
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

const accessDenied = "denied"

func TestJobRunsAsItsSubmitter(t *testing.T) {
	c := newCluster(t, oneNode)
	c.up()
	c.run("! grep -q '^alice:' /etc/passwd")
	c.as(alice).with("USER=root", "LOGNAME=root").run("sbatch --wait --wrap 'id -un; id -ru; id -Gn; echo $SLURM_JOB_USER'")
	c.expect("cat slurm-1.out; stat -c %U:%G slurm-1.out", "alice\n61001\nalice lab gpu\nalice\nalice:alice")
	c.expect("sacct -nXP -j 1 -o User,Group", "alice|alice")

	// After newgrp the job has that group, but only if the node agrees that the user is in it.
	lab := uint32(61010)
	c.as(&syscall.Credential{Uid: alice.Uid, Gid: lab}).run("sbatch --wait -o member --wrap 'id -gn'")
	c.as(&syscall.Credential{Uid: bob.Uid, Gid: lab}).run("sbatch --wait -o outsider --wrap 'id -Gn'")
	c.expect("cat member outsider", "lab\nbob gpu")

	c.as(alice).run("sbatch --wait --export=NONE -o login --wrap 'echo $USER $HOME'")
	c.expect("cat login", "alice /tmp")
	c.as(&syscall.Credential{Uid: 61999, Gid: 61999}).refused("sbatch --wrap true", "61999")
}

func TestRootsUmaskLocksNobodyOut(t *testing.T) {
	c := newCluster(t, oneNode)
	c.run("umask 077; " + c.upLine() + "-- setpriv --reuid=alice --regid=alice --clear-groups sbatch --wait --wrap 'squeue -h -o %u'")
	c.expect("cat slurm-1.out", "alice")
}

func TestJobOpensItsFilesAsItsUser(t *testing.T) {
	c := newCluster(t, oneNode)
	c.up()
	c.run("echo kept >roots; chmod 600 roots; mkdir -m 755 closed; mkdir -m 770 labs; chgrp lab labs")
	her := c.as(alice)
	her.run("ln -s roots link")
	for _, options := range []string{"-o roots", "-e link", "-i roots", "-o closed/new/out"} {
		c.await(attempts(her.submit(options, "cat")), launchFailed)
	}
	c.expect("cat roots; ls closed", "kept")
	her.run("sbatch --wait -o labs/out --wrap true")
	c.expect(nodeState("n1"), "idle")
}

func TestUserCannotTouchAnothersJob(t *testing.T) {
	c := newCluster(t, oneNode)
	c.up()
	her, him := c.as(alice).with("KEY=secret-variable"), c.as(bob)
	running, held := her.submit("", pause+"# secret-script"), her.submit("--hold", "true")
	script := c.paused(running, 0)

	refusal := regexp.MustCompile("permission denied|Invalid user id|needs the level of|runs as the user who submits it")
	// He is refused at the controller's socket and at a node's alike.
	for _, him := range []shell{him, c.on("n1").as(bob)} {
		for _, line := range []string{
			"scancel " + running, "scancel -f -s KILL " + running, "scontrol requeue " + running, "scontrol hold " + running,
			"scontrol release " + held, "scontrol update JobId=" + held + " Name=his", "scontrol write batch_script " + running + " -",
			"scontrol update NodeName=n1 State=DRAIN Reason=his", "scontrol update PartitionName=main State=DOWN", "scontrol reconfigure",
			"scontrol token username=alice", "sacctmgr -i add account his", "sacctmgr -i add user bob account=root adminlevel=admin",
			"sluice host invite his", "sluice token revoke alice", "sluice accept-loss", "sbatch --uid=alice --wrap true",
		} {
			output, status := him.begin(line).wait()
			if status == 0 || !refusal.MatchString(output) || strings.Contains(output, "secret-") {
				t.Errorf("%s: exit status %d and %q", line, status, output)
			}
		}
		him.run("scancel -u alice || true")
	}
	c.expect("squeue -h -S i -o '%u %j %T'", "alice sbatch RUNNING\nalice sbatch PENDING")
	c.expect("sinfo -h -o '%a %T'; sacctmgr -nP list account format=account", "up allocated\nroot")

	// Nor do the daemons' files or the job's processes show him anything.
	paths := c.run("grep -rla secret- " + c.state)
	if strings.Count(paths, "\n") < 2 {
		t.Fatalf("the database, the launch and the script should have it, and these do:\n%s", paths)
	}
	for path := range strings.Lines(paths) {
		him.refused("cat "+path, accessDenied)
	}
	him.expect("test -w "+c.spool("n1")+"/runs/1/control || echo no", "no")
	mustBeAlive(t, "her job", script)

	her.expect("scontrol write batch_script "+running+" - | grep -c secret-script", "1")
	her.run("scancel " + running + " " + held)
	c.await("squeue -h", "")
}

func TestUserCannotPoseAsANode(t *testing.T) {
	c := newCluster(t, twoNodes)
	c.startController()
	c.startNode("n1")
	c.run("mkdir -p " + c.spool("n2") + " " + c.spool("n3") + "; chown bob " + c.spool("n2") + " " + c.spool("n3"))
	his := *c
	his.shell = c.as(bob)
	his.startNode("n2")
	c.await("grep -c \"only the controller's own user may act as a node\" ../noded-n2.log", "1")
	his.on("n2").refused("sbatch --wrap true", accessDenied)

	// A node's socket does not lead to the nodes' routes.
	his.startNode("n3", "--name", "n2", "--controller", c.spool("n1")+"/sluice.sock")
	c.await("grep -c 'only /api/v1 is served here' ../noded-n3.log", "1")
	c.expect("sinfo -h -t idle -r -o %N", "n1")
}

func TestHostsSpeakOnlyForWhomTheirRoleAllows(t *testing.T) {
	c := newCluster(t, oneNode)
	_, address := c.listening()
	c.join("n1", address, "")
	c.join("desk", address, "--login")
	c.join("console", address, "--login --admin")
	worker, desk, console := c.on("n1"), c.on("desk"), c.on("console")
	const submit, drain = "sbatch --hold --wrap true", "scontrol update NodeName=n1 Comment=changed"

	worker.as(alice).refused(submit, accessDenied)
	job := desk.as(alice).submit("", pause)
	c.paused(job, 0)
	worker.as(alice).run(submit)
	worker.as(bob).run("squeue")
	for _, s := range []shell{worker.as(bob), worker, desk} {
		s.refused(submit, accessDenied)
		s.refused("scancel "+job, accessDenied)
		s.refused("scontrol token", accessDenied)
	}
	desk.as(bob).run(submit)
	c.letGo(job)
	c.await(attempts(job), completed)
	worker.as(alice).refused(submit, accessDenied)

	// An administrator is one only from a host that is trusted for that, even with a token from elsewhere.
	c.run("sacctmgr -i add user bob account=root adminlevel=admin")
	for _, s := range []shell{desk, desk.as(bob), c.remote(address, desk.as(bob).run("scontrol token")), console.as(alice)} {
		s.refused(drain, "Invalid user id")
	}
	console.run(drain)
	console.as(bob).run(drain)
	c.expect("squeue -h -S i -o %u", "alice\nbob")
}

func TestDaemonWithoutRootServesOnlyItsOwner(t *testing.T) {
	c := newCluster(t, oneNode)
	root := c.shell
	c.run("mkdir " + c.state + "; chown alice " + c.state)
	c.shell = c.as(alice)
	c.up()
	c.run("sbatch --wait --wrap 'id -un'; scontrol reconfigure")
	c.expect("cat slurm-1.out", "alice")
	for _, s := range []shell{c.shell, c.on("n1")} {
		s.as(bob).refused("sbatch --wrap true", accessDenied)
		s.as(root.credential).refused("sbatch --wrap true", "serves only the user with uid 61001")
	}
}

func TestNodeWithoutRootRunsOnlyItsOwnersJobs(t *testing.T) {
	c := newCluster(t, twoNodes)
	_, address := c.listening()
	c.startNode("n2")
	c.run("mkdir " + c.spool("n1") + "; chown alice " + c.spool("n1"))
	hers := *c
	hers.shell = c.as(alice)
	hers.launchNode("n1", c.hostCommand("n1", address, c.run("sluice host invite n1")))
	c.await("sinfo -h -t idle -r -o %N", "n[1-2]")
	c.as(bob).run("sbatch --wait -o his --wrap 'echo $SLURMD_NODENAME'")
	c.as(alice).run("sbatch --wait -o hers --wrap 'echo $SLURMD_NODENAME'")
	c.expect("cat his hers", "n2\nn1")
}

// startNodeWith starts a node on which a file takes the place of the directory's list of users.
func (c *cluster) startNodeWith(name, users string) {
	c.t.Helper()
	wrapper := []string{"--mount", "sh", "-ec", `mount --bind "$0" ` + extraUsers + `/passwd; exec "$@"`, users}
	c.launchNode(name, exec.Command("unshare", append(wrapper, c.nodeCommand(name).Args...)...))
}

func TestUserUnknownToANodeDrainsNothing(t *testing.T) {
	c := newCluster(t, oneNode)
	c.startController()
	c.startNodeWith("n1", "/dev/null")
	c.await(attempts(c.as(alice).submit("", "true")), launchFailed)
	c.expect(nodeState("n1"), "idle")
}

func TestHungNameServiceStallsNothingElse(t *testing.T) {
	c := newCluster(t, "NodeName=n1 CPUs=4 RealMemory=1000\nNodeName=n2 CPUs=1 RealMemory=1000 Weight=9\n"+impatient)
	c.startController()
	c.run("mkfifo hung")
	c.startNodeWith("n1", c.work+"/hung")
	c.startNode("n2")
	c.await("sinfo -h -t idle -r -o %N", "n[1-2]")

	// Root is in /etc/passwd, which still answers. The lookup of the others lasts longer than a node may be silent.
	lasting := c.submit("", pause)
	c.paused(lasting, 0)
	stuck, cancelled := c.as(alice).submit("", "echo $SLURMD_NODENAME"), c.as(bob).submit("", "touch ran")
	c.run("sbatch --wait -w n1 --wrap true; scancel " + cancelled)
	c.await("squeue -h -o %i -u bob", "")
	c.expect("squeue -h -o '%T %N' -j "+stuck, "RUNNING n1")

	c.await(attempts(stuck), nodeFail+"\n"+completed)
	c.expect("cat slurm-"+stuck+".out; [ ! -e ran ]", "n2")
	c.expect("sinfo -h -o '%T %E' -n n1", "draining Launch failed: the name service did not answer about user alice")
	c.letGo(lasting)
	c.await(attempts(lasting), completed)
}
