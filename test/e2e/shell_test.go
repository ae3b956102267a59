package e2e

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience bounds every wait. Only a test that fails ever uses it up.
const patience = 45 * time.Second

// shell is one user's way to type commands at a cluster.
type shell struct {
	t          *testing.T
	work       string
	env        []string
	credential *syscall.Credential
}

// with returns a shell that has more variables.
func (s shell) with(variables ...string) shell {
	s.env = slices.Concat(s.env, variables)
	return s
}

// process is a command line that has been started.
type process struct {
	t      *testing.T
	line   string
	cmd    *exec.Cmd
	output strings.Builder
}

func (s shell) begin(line string) *process {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	s.t.Cleanup(cancel)
	p := &process{t: s.t, line: line, cmd: exec.CommandContext(ctx, "/bin/sh", "-ec", line)}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = s.work, s.env, &p.output, &p.output
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.credential, Setpgid: true}
	p.cmd.Cancel = func() error { return syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) }
	p.cmd.WaitDelay = 5 * time.Second
	check(s.t, p.cmd.Start())
	return p
}

// wait returns what the command wrote to either stream, trimmed, and its exit status.
func (p *process) wait() (output string, status int) {
	p.t.Helper()
	err := p.cmd.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || !exit.Exited()) {
		p.t.Fatalf("%s: %v\n%s", p.line, err, &p.output)
	}
	return strings.TrimSpace(p.output.String()), p.cmd.ProcessState.ExitCode()
}

// run returns the output of a command line that must succeed.
func (s shell) run(line string) string {
	s.t.Helper()
	output, status := s.begin(line).wait()
	if status != 0 {
		s.t.Fatalf("%s: exit status %d\n%s", line, status, output)
	}
	return output
}

// expect checks the output of a command line now.
func (s shell) expect(line, want string) {
	s.t.Helper()
	if got := s.run(line); got != want {
		s.t.Fatalf("%s:\n got %q\nwant %q", line, got, want)
	}
}

// await repeats a command line until it has that output.
func (s shell) await(line, want string) {
	s.t.Helper()
	eventually(s.t, func() error {
		if got, _ := s.begin(line).wait(); got != want {
			return fmt.Errorf("%s:\n got %q\nwant %q", line, got, want)
		}
		return nil
	})
}

// refused checks that a command line fails, and says why. It returns all that was said.
func (s shell) refused(line, why string) string {
	s.t.Helper()
	output, status := s.begin(line).wait()
	if status == 0 || !strings.Contains(output, why) {
		s.t.Fatalf("%s: exit status %d and %q, want a failure that says %q", line, status, output, why)
	}
	return output
}

// refusedInOneLine is refused for a command that must say no more than that.
func (s shell) refusedInOneLine(line, why string) {
	s.t.Helper()
	if output := s.refused(line, why); strings.Contains(output, "\n") {
		s.t.Fatalf("%s: more than one line:\n%s", line, output)
	}
}

// submit queues a script and returns the job's id.
func (s shell) submit(options, script string) string {
	s.t.Helper()
	return s.run("sbatch --parsable " + options + " <<'SCRIPT'\n#!/bin/sh\n" + script + "\nSCRIPT")
}

// A script that begins with pause notes its attempt's node and process, and goes on once its job is let go.
const pause = `echo "$SLURMD_NODENAME" >>"ran.$SLURM_JOB_ID"
echo $$ >"pid.$SLURM_JOB_ID.${SLURM_RESTART_COUNT:-0}"
until [ -e "go.$SLURM_JOB_ID" ]; do sleep 0.2; done
`

// paused waits for an attempt of a job to reach its pause, and returns the script's process.
func (s shell) paused(job string, restarts int) pid {
	s.t.Helper()
	return s.pidIn(fmt.Sprintf("pid.%s.%d", job, restarts))
}

func (s shell) letGo(job string) { s.run("touch go." + job) }

// attempts is the command that shows how each attempt at a job stands.
func attempts(job string) string { return "sacct -nXPD -o State,ExitCode -j " + job }

// nodeState is the command that shows a node's state.
func nodeState(node string) string { return "sinfo -h -o %T -n " + node }

// completed is what attempts shows of a job that simply ran.
const completed = "COMPLETED|0:0"

func eventually(t *testing.T, condition func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for interval := 10 * time.Millisecond; ; interval = min(2*interval, 200*time.Millisecond) {
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still, after %v: %v", patience, err)
		}
		time.Sleep(interval)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
