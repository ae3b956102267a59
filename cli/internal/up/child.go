package up

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sluice-hpc/sluice/internal/daemon"
)

// child is a daemon that is kept running. Its process id is in NAME.pid and its output in NAME.log.
type child struct {
	name  string
	files string // The path of both, less the ending.
	// ready is closed when it is first ready. done is closed when it has been
	// stopped, or has failed before it was ever ready.
	ready, done chan struct{}
	// stopping is closed once stopSignal has been set.
	stopping   chan struct{}
	stopSignal syscall.Signal
	failure    error // Why it could not be started at all; read it after done.
}

// endJobs makes a node daemon end its jobs before it stops.
const endJobs = syscall.SIGUSR1

// restartPause separates the starts of a daemon that keeps dying.
const restartPause = 200 * time.Millisecond

// signalAgain separates the signals to stop, since a daemon that is only just starting misses them.
const signalAgain = 50 * time.Millisecond

// supervise starts a program and starts it again whenever it dies. It calls notified each time that the program says it is ready.
func (s *site) supervise(name, program string, args, variables []string, notified func()) *child {
	c := &child{
		name: name, files: filepath.Join(s.state, name),
		ready: make(chan struct{}), done: make(chan struct{}), stopping: make(chan struct{}),
	}
	markReady := sync.OnceFunc(func() { close(c.ready) })
	go func() {
		defer close(c.done)
		defer os.Remove(c.files + ".pid")
		for said := ""; ; {
			began := time.Now()
			cmd := exec.Command(filepath.Join(s.bin, program), append(args, "--"+daemon.NotifyFlag, "3")...)
			cmd.Env = append(os.Environ(), variables...)
			err := c.run(cmd, func() {
				notified()
				markReady()
			})
			exit, exited := errors.AsType[*exec.ExitError](err)
			killed := exited && !exit.Exited()
			switch stopping := closed(c.stopping); {
			case stopping && killed && c.stopSignal == endJobs: // It must come back to end them.
			case stopping:
				return
			case !killed && !closed(c.ready):
				if !exited {
					c.failure = err
				}
				return
			case killed:
				fmt.Fprintf(s.stderr, "sluice: restarting %s (%v)\n", name, err)
			case c.lastWords() != said: // One that keeps failing alike is reported once.
				said = c.lastWords()
				fmt.Fprintf(s.stderr, "sluice: restarting %s until it works: %s\n", name, said)
			}
			time.Sleep(restartPause - time.Since(began))
		}
	}()
	return c
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// run runs the daemon once.
func (c *child) run(cmd *exec.Cmd, notified func()) error {
	log, err := os.OpenFile(c.files+".log", os.O_CREATE|os.O_WRONLY|os.O_APPEND|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	lines, notifier, err := os.Pipe()
	if err != nil {
		return err
	}
	defer lines.Close()
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = log, log, []*os.File{notifier}
	// A group of its own keeps Ctrl-C from reaching it out of turn. If "sluice up"
	// is killed, the daemons stop too, and jobs run on for the next one to find.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	if err := errors.Join(cmd.Start(), notifier.Close()); err != nil {
		return err
	}
	c.writePID(cmd.Process.Pid)
	exited := make(chan error, 1)
	go func() {
		for scanner := bufio.NewScanner(lines); scanner.Scan(); {
			notified()
		}
		exited <- cmd.Wait()
	}()
	if closed(c.stopping) {
		time.Sleep(signalAgain) // A signal that came at once would kill it.
	}
	select {
	case err := <-exited:
		return err
	case <-c.stopping:
	}
	for {
		_ = cmd.Process.Signal(syscall.SIGCONT) // Either may find it gone.
		_ = cmd.Process.Signal(c.stopSignal)
		select {
		case err := <-exited:
			return err
		case <-time.After(signalAgain):
		}
	}
}

// writePID replaces the file at one stroke, so that a reader never finds it empty.
func (c *child) writePID(pid int) {
	if path := c.files + ".pid"; os.WriteFile(path+".new", []byte(strconv.Itoa(pid)+"\n"), 0o644) == nil {
		_ = os.Rename(path+".new", path) // The daemon runs without it.
	}
}

// stop signals the daemon and waits for it.
func (c *child) stop(sig syscall.Signal) {
	c.stopSignal = sig
	close(c.stopping)
	<-c.done
}

// lastWords returns the last line that the daemon wrote.
func (c *child) lastWords() string {
	if closed(c.done) && c.failure != nil {
		return "sluice: error: " + c.failure.Error()
	}
	log, _ := os.ReadFile(c.files + ".log") // No log has no words.
	text := strings.TrimSpace(string(log))
	return text[strings.LastIndexByte(text, '\n')+1:]
}
