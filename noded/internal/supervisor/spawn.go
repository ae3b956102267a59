package supervisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sluice-hpc/sluice/noded/internal/spool"
)

// ExecArgument makes this program Exec, where it would otherwise Supervise.
const ExecArgument = "exec"

// setupFD is a socket between the two. The supervisor sends a spool.Process. The
// answer is one byte that carries the script's standard error, then perhaps a
// progress, and the socket closes as the script begins.
const setupFD = 3

// progress is news of the setup. Its zero value says that the script has begun.
type progress struct {
	Fault  spool.Fault
	Detail string
	stderr *os.File
}

// spawn writes the script out and starts the program that will become it.
func (s *supervisor) spawn() (<-chan progress, error) {
	attributes := &syscall.SysProcAttr{Setpgid: true}
	err := errors.Join(os.WriteFile(s.dir.Script(), []byte(s.Script), 0o500), os.Chmod(s.dir.Script(), 0o500))
	if c := s.Credential; err == nil && c != nil {
		attributes.Credential = &syscall.Credential{Uid: c.UID, Gid: c.GID, Groups: c.Groups}
		err = os.Lchown(s.dir.Script(), int(c.UID), int(c.GID))
	}
	if err != nil {
		return nil, err
	}
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("socketpair: %w", err)
	}
	// It gets none of the daemon's files: Go opens /dev/null in place of a closed standard one.
	const closed = ^uintptr(0)
	s.script, err = syscall.ForkExec("/proc/self/exe", []string{os.Args[0], ExecArgument}, &syscall.ProcAttr{
		Env: os.Environ(), Sys: attributes, Files: []uintptr{closed, closed, closed, setupFD: uintptr(pair[1])},
	})
	if err := errors.Join(err, syscall.Close(pair[1])); err != nil {
		return nil, fmt.Errorf("start %s as the job's user: %w", os.Args[0], err)
	}
	news := make(chan progress, 2)
	go follow(pair[0], s.Process, news)
	return news, nil
}

// follow hands over the process and relays what comes back. The other side is
// the user's, so nothing that it says is trusted to be small or well formed.
func follow(fd int, process spool.Process, news chan<- progress) {
	conn := os.NewFile(uintptr(fd), "setup")
	defer conn.Close()
	var last progress
	defer func() { news <- last }()
	if json.NewEncoder(conn).Encode(process) != nil {
		return // It has died, and its exit status says how.
	}
	rights := make([]byte, syscall.CmsgSpace(4))
	_, n, _, _, err := syscall.Recvmsg(fd, make([]byte, 1), rights, syscall.MSG_CMSG_CLOEXEC)
	if err != nil {
		return
	}
	if messages, _ := syscall.ParseSocketControlMessage(rights[:n]); len(messages) == 1 {
		if fds, _ := syscall.ParseUnixRights(&messages[0]); len(fds) > 0 {
			news <- progress{stderr: os.NewFile(uintptr(fds[0]), "stderr")}
		}
	}
	if json.NewDecoder(io.LimitReader(conn, 64<<10)).Decode(&last) == nil && last.Fault != spool.FaultNode {
		last.Fault = spool.FaultJob
	}
}

// closedToUsers reports whether a directory of the spool is one that users cannot
// run a script from. A node is never drained on the word of a user's process alone.
func closedToUsers(dir string) bool {
	var mount unix.Statfs_t
	if unix.Statfs(dir, &mount) != nil || mount.Flags&unix.ST_NOEXEC != 0 {
		return true
	}
	resolved, err := filepath.EvalSymlinks(dir)
	for _, path := range []string{dir, resolved} {
		for ; err == nil && path != "/"; path = filepath.Dir(path) {
			var info os.FileInfo
			if info, err = os.Stat(path); err == nil && info.Mode()&0o001 == 0 {
				return true
			}
		}
	}
	return err != nil
}
