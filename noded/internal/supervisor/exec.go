package supervisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sluice-hpc/sluice/noded/internal/spool"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// Exec runs as the job's user. It opens the job's files, and then becomes the
// script. It returns, with an exit status, only if it cannot.
func Exec() int {
	resetSignals()
	syscall.CloseOnExec(setupFD)
	conn := os.NewFile(setupFD, "setup")
	defer conn.Close()
	var p spool.Process
	if json.NewDecoder(conn).Decode(&p) != nil {
		return 1
	}
	arguments := plain(p.Arguments)
	failure := prepare(p, arguments[0])
	var rights []byte
	if failure == (progress{}) {
		rights = syscall.UnixRights(syscall.Stderr)
	}
	if syscall.Sendmsg(setupFD, []byte{0}, rights, nil, 0) != nil {
		return 1
	}
	if failure != (progress{}) {
		_ = json.NewEncoder(conn).Encode(failure) // The exit status is a failure either way.
		return 1
	}
	if err := os.Chdir(string(p.WorkDir)); err != nil { // As Slurm does.
		notice(os.Stderr, "couldn't chdir to `%s': %v: going to /tmp instead", p.WorkDir, errors.Unwrap(err))
		_ = os.Chdir("/tmp") // It is in / otherwise.
	}
	environment := append(plain(p.Environment), "SLURM_TASK_PID="+strconv.Itoa(os.Getpid()))
	if p.Login != nil {
		environment = overlay(loginEnvironment(*p.Login), environment)
	}
	err := syscall.Exec(arguments[0], arguments, environment)
	notice(os.Stderr, "execve(): cannot start the interpreter that the script's first line names: %v", err)
	errno, _ := errors.AsType[syscall.Errno](err)
	return int(errno)
}

// resetSignals leaves no signal ignored or blocked, since both last through an exec.
// It asks the kernel itself: Go and the C library will not touch the signals that they keep for threads.
func resetSignals() {
	const signals, setBytes = 64, 8
	runtime.LockOSThread()                                           // The mask is this thread's, which must be the one to exec.
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, nil) // It fails only for bad arguments.
	var byDefault [4]uint64                                          // A struct sigaction, in which zeros mean SIG_DFL.
	for sig := uintptr(1); sig <= signals; sig++ {
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, sig, uintptr(unsafe.Pointer(&byDefault)), 0, setBytes, 0, 0) // SIGKILL and SIGSTOP refuse.
	}
}

// prepare puts the job's files in place of the standard ones, or says whose fault it is that it cannot.
func prepare(p spool.Process, script string) progress {
	if err := unix.Access(script, unix.R_OK|unix.X_OK); err != nil {
		return progress{Fault: spool.FaultNode, Detail: fmt.Sprintf("users cannot run %s: %v", script, err)}
	}
	syscall.Umask(int(p.Umask))
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if !p.Append {
		flags |= os.O_TRUNC
	}
	err := redirect(syscall.Stdin, string(p.Stdin), os.O_RDONLY)
	if err == nil {
		err = redirect(syscall.Stdout, string(p.Stdout), flags)
	}
	if err == nil && p.Stderr == p.Stdout {
		err = unix.Dup3(syscall.Stdout, syscall.Stderr, 0)
	} else if err == nil {
		err = redirect(syscall.Stderr, string(p.Stderr), flags)
	}
	if err != nil {
		return progress{Fault: spool.FaultJob, Detail: err.Error()}
	}
	return progress{}
}

// redirect opens a file as a standard descriptor. The directories of an output
// file are made if need be, since tools make them only after they have submitted.
func redirect(fd int, path string, flags int) error {
	if flags&os.O_CREATE != 0 {
		_ = os.MkdirAll(filepath.Dir(path), 0o777) // Opening the file tells what is wrong.
	}
	file, err := os.OpenFile(path, flags|syscall.O_NOCTTY, 0o666)
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.Dup3(int(file.Fd()), fd, 0)
}

func plain(values []api.Bytes) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = string(value)
	}
	return texts
}
