//go:build system

package e2e

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// freeze makes a process outlast SIGKILL until it is thawed. Only the freezer of cgroup v1 does that.
func (c *cluster) freeze(p pid) (thaw func()) {
	c.t.Helper()
	// A host with only cgroup v2 can mount it too. The mount goes with the tests' namespace.
	root := c.dir + "/freezer"
	c.run("mkdir " + root + "; mount -t cgroup -o freezer freezer " + root)
	c.t.Cleanup(func() { check(c.t, syscall.Unmount(root, syscall.MNT_DETACH)) })
	dir, err := os.MkdirTemp(root, "sluice-test-")
	check(c.t, err)
	thaw = sync.OnceFunc(func() {
		check(c.t, os.WriteFile(dir+"/freezer.state", []byte("THAWED"), 0))
		_ = syscall.Kill(int(p), syscall.SIGKILL) // The cluster has, unless the test failed.
		eventually(c.t, func() error { return os.Remove(dir) })
	})
	c.t.Cleanup(thaw)
	c.run(fmt.Sprintf("echo %d >%s/cgroup.procs; echo FROZEN >%[2]s/freezer.state", p, dir))
	c.await("cat "+dir+"/freezer.state", "FROZEN")
	return thaw
}

func TestUnkillableProcessDrainsTheNode(t *testing.T) {
	ends := map[string]struct {
		end   func(c *cluster, job string, script pid)
		state string
	}{
		"cancelled":       {func(c *cluster, job string, _ pid) { c.run("scancel " + job) }, "CANCELLED by 0"},
		"script ends":     {func(c *cluster, job string, _ pid) { c.letGo(job) }, "COMPLETED"},
		"supervisor dies": {func(c *cluster, _ string, script pid) { script.parent(c.t).kill(c.t) }, "NODE_FAIL"},
	}
	t.Parallel()
	for name, way := range ends {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, oneNode+"KillWait=1\nUnkillableStepTimeout=2")
			c.up()
			job := c.submit("--no-requeue", "sh -c 'echo $$ >child; exec sleep 100' &\n"+pause)
			script, child := c.paused(job, 0), c.pidIn("child")
			thaw := c.freeze(child)
			next := c.submit("", "true")
			way.end(c, job, script)

			c.await(nodeState("n1"), "drained")
			if reason := c.run("sinfo -h -o %E"); !strings.HasPrefix(reason, "Kill task failed") {
				t.Errorf("the reason is %q", reason)
			}
			mustBeAlive(t, "the frozen process", child)
			c.expect("sacct -nXP -o State -j "+job+","+next, way.state+"\nPENDING")

			thaw()
			c.run("scontrol update NodeName=n1 State=RESUME")
			c.await(attempts(next), completed)
		})
	}
}

// A launch that hangs in the kernel, as on some dead mounts, has no exit status, and must not pass for a success.
func TestUnkillableLaunchIsNoSuccess(t *testing.T) {
	c := newCluster(t, oneNode+"BatchStartTimeout=5\nUnkillableStepTimeout=1")
	c.up()
	c.run("mkfifo fifo")
	job := c.submit("--no-requeue -o fifo", "true")
	eventually(t, func() error {
		for p, line := range c.processes() {
			if strings.HasSuffix(line, "sluice-stepd exec") {
				c.freeze(p)
				return nil
			}
		}
		return errors.New("the launch has not begun")
	})
	c.await(nodeState("n1"), "drained")
	c.expect(attempts(job), nodeFail)
}
