package e2e

import (
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// deafVariable makes the test program a wrapper, like nohup, that runs its arguments with every
// signal ignored and blocked. No shell or env can do that for the signals that the C library keeps.
const deafVariable = "SLUICE_TEST_DEAF"

// execDeaf returns only if it fails.
func execDeaf(args []string) error {
	path, err := exec.LookPath(args[0])
	if err != nil {
		return err
	}
	runtime.LockOSThread()
	const signals, setBytes, sigIgn = 64, 8, 1
	ignore, every := [4]uint64{sigIgn}, unix.Sigset_t{}
	for i := range every.Val {
		every.Val[i] = ^every.Val[i]
	}
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &every, nil); err != nil {
		return err
	}
	for sig := syscall.Signal(1); sig <= signals; sig++ {
		_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&ignore)), 0, setBytes, 0, 0)
		if errno != 0 && sig != syscall.SIGKILL && sig != syscall.SIGSTOP {
			return errno
		}
	}
	return syscall.Exec(path, args, os.Environ())
}
