package e2e

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sluice-hpc/sluice/internal/pgtest"
	"github.com/sluice-hpc/sluice/internal/unixsock"
)

// cluster is a configuration, a state directory and a place to work, with a shell in that place.
type cluster struct {
	shell
	dir, config, state string
	// flags are given to "sluice up" and to the controller alike.
	flags []string
}

// Nodes of one CPU, so that one job fills one.
const (
	oneNode  = "NodeName=n1 CPUs=1 RealMemory=1000\n"
	twoNodes = "NodeName=n[1-2] CPUs=1 RealMemory=1000\n"
	bigNode  = "NodeName=n1 CPUs=8 RealMemory=8000\n"
)

// newCluster makes the test parallel, and starts nothing.
func newCluster(t *testing.T, conf string) *cluster {
	t.Helper()
	t.Parallel()
	return anotherCluster(t, conf)
}

func anotherCluster(t *testing.T, conf string) *cluster {
	t.Helper()
	dir := t.TempDir()
	c := &cluster{dir: dir, config: dir + "/config", state: dir + "/state"}
	c.shell = shell{t: t, work: dir + "/work", env: []string{
		"PATH=" + bin + ":/usr/bin:/bin", "HOME=" + dir + "/work", "SLUICE_ADDR=" + c.socket(),
	}}
	for _, path := range []string{filepath.Dir(dir), dir, c.config, c.work} {
		check(t, os.MkdirAll(path, 0o755))
		check(t, os.Chmod(path, 0o755))
	}
	check(t, os.Chmod(c.work, 0o777))
	c.configure(conf)
	t.Cleanup(c.inspect)
	return c
}

func (c *cluster) configure(conf string) {
	conf = "ClusterName=test\nSelectType=select/cons_tres\nSelectTypeParameters=CR_CPU\n" + conf + "\nPartitionName=main Nodes=ALL Default=YES\n"
	check(c.t, os.WriteFile(c.config+"/slurm.conf", []byte(conf), 0o644))
}

func (c *cluster) socket() string { return c.state + "/sluice.sock" }

func (c *cluster) spool(node string) string { return c.state + "/nodes/" + node }

// inspect runs after everything has been stopped.
func (c *cluster) inspect() {
	for p, line := range c.processes() {
		c.t.Errorf("process %d was left behind: %s", p, line)
		_ = syscall.Kill(int(p), syscall.SIGKILL)
	}
	if c.t.Failed() {
		for _, pattern := range []string{c.dir + "/*.log", c.state + "/*.log", c.work + "/*.out"} {
			paths, _ := filepath.Glob(pattern)
			for _, path := range paths[:min(len(paths), 5)] {
				text, _ := os.ReadFile(path)
				c.t.Logf("%s:\n%s", filepath.Base(path), text[max(0, len(text)-2000):])
			}
		}
	}
}

// onBothDatabases runs a test against SQLite and against PostgreSQL.
func onBothDatabases(t *testing.T, conf string, test func(*testing.T, *cluster)) {
	t.Helper()
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { test(t, newCluster(t, conf)) })
	t.Run("postgres", func(t *testing.T) {
		c := newCluster(t, conf)
		c.flags = []string{"--db", pgtest.URL(t)}
		test(t, c)
	})
}

// daemon is a program that runs until it is stopped, at the latest when the test ends.
type daemon struct {
	pid
	// stop returns once the program has ended. It does nothing to one that has already.
	stop func()
}

// launch starts a program with its errors in NAME.log.
func (c *cluster) launch(name string, cmd *exec.Cmd, end func()) daemon {
	c.t.Helper()
	log, err := os.OpenFile(c.dir+"/"+name+".log", os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	check(c.t, err)
	defer log.Close()
	cmd.Dir, cmd.Env, cmd.Stderr = c.work, c.env, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: c.credential, Pdeathsig: syscall.SIGKILL}
	check(c.t, cmd.Start())
	stop := sync.OnceFunc(func() {
		_ = cmd.Process.Signal(syscall.SIGCONT)
		end()
		overdue := time.AfterFunc(patience, func() { _ = cmd.Process.Kill() })
		_ = cmd.Wait() // Tests kill daemons.
		if !overdue.Stop() {
			c.t.Errorf("%s did not stop", name)
		}
	})
	c.t.Cleanup(stop)
	return daemon{pid(cmd.Process.Pid), stop}
}

// upLine is the command line of "sluice up" for the cluster, up to its own further options.
func (c *cluster) upLine() string {
	return fmt.Sprintf("sluice up --config '%s' --state '%s' ", c.config, c.state)
}

// up runs "sluice up", with a command that lasts until its input is closed.
func (c *cluster) up(flags ...string) daemon {
	c.t.Helper()
	cmd := exec.Command(bin+"/sluice", "up", "--config", c.config, "--state", c.state)
	cmd.Args = append(append(append(cmd.Args, c.flags...), flags...), "--", "sh", "-c", "echo up; exec cat")
	input, err := cmd.StdinPipe()
	check(c.t, err)
	output, err := cmd.StdoutPipe()
	check(c.t, err)
	d := c.launch("up", cmd, func() { input.Close() })
	overdue := time.AfterFunc(patience, func() { output.Close() })
	defer overdue.Stop()
	if !bufio.NewScanner(output).Scan() {
		c.t.Fatal("sluice up did not start")
	}
	return d
}

// pidOf returns the process of one of the daemons of "sluice up", such as "ctld" or "noded-n1".
func (c *cluster) pidOf(name string) pid {
	c.t.Helper()
	return c.pidIn(c.state + "/" + name + ".pid")
}

// crash kills a daemon of "sluice up", and waits for the next to have been started.
func (c *cluster) crash(name string) {
	c.t.Helper()
	old := c.pidOf(name)
	old.signal(c.t, syscall.SIGKILL)
	eventually(c.t, func() error {
		if c.pidOf(name) == old {
			return fmt.Errorf("%s has not been restarted", name)
		}
		return nil
	})
}

// startController starts one that nothing restarts, and waits for it to answer.
func (c *cluster) startController() daemon {
	c.t.Helper()
	cmd := exec.Command(bin+"/sluice-ctld", append([]string{"--config", c.config, "--state", c.state, "--socket", c.socket()}, c.flags...)...)
	d := c.launch("ctld", cmd, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })
	c.await("sinfo -h -o %R", "main")
	return d
}

// nodeCommand is that of a node daemon on the controller's socket. Later flags override earlier ones.
func (c *cluster) nodeCommand(name string, flags ...string) *exec.Cmd {
	spool := c.spool(name)
	return exec.Command(bin+"/sluice-noded", append([]string{
		"--controller", c.socket(), "--name", name, "--spool", spool, "--socket", spool + "/sluice.sock", "--configured",
	}, flags...)...)
}

// startNode starts a node daemon that nothing restarts, and waits for it to have opened its socket.
func (c *cluster) startNode(name string, flags ...string) daemon {
	c.t.Helper()
	return c.launchNode(name, c.nodeCommand(name, flags...))
}

func (c *cluster) launchNode(name string, cmd *exec.Cmd) daemon {
	c.t.Helper()
	d := c.launch("noded-"+name, cmd, func() { _ = cmd.Process.Signal(syscall.SIGUSR1) })
	eventually(c.t, func() error {
		conn, err := unixsock.Dial(c.t.Context(), c.spool(name)+"/sluice.sock")
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return d
}

// on returns a shell whose commands go through a host's daemon.
func (c *cluster) on(host string) shell {
	return c.with("SLUICE_ADDR=" + c.spool(host) + "/sluice.sock")
}
