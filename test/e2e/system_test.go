//go:build system

package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// The system tests' users are known only to libnss-extrausers, and only in the
// tests' mount namespace, so the host's own name service is left as it is.
const (
	extraUsers = "/var/lib/extrausers"

	passwd = "alice:x:61001:61001::/tmp:/bin/sh\nbob:x:61002:61002::/tmp:/bin/sh\n"
	group  = "alice:x:61001:\nbob:x:61002:\nlab:x:61010:alice\ngpu:x:61011:alice,bob\n"
)

var (
	alice = &syscall.Credential{Uid: 61001, Gid: 61001}
	bob   = &syscall.Credential{Uid: 61002, Gid: 61002}
)

// as returns a shell of another user. It has none of the user's supplementary groups.
func (s shell) as(user *syscall.Credential) shell {
	s.credential = user
	return s
}

func init() { isolate = inNamespace }

// inNamespace starts the test program again in a mount namespace, where it calls run.
func inNamespace(run func() error) error {
	const variable = "SLUICE_TEST_NAME_SERVICE"
	if dir := os.Getenv(variable); dir != "" {
		err := errors.Join(
			syscall.Mount(dir+"/nsswitch.conf", "/etc/nsswitch.conf", "", syscall.MS_BIND, ""),
			syscall.Mount(dir, extraUsers, "", syscall.MS_BIND, ""),
		)
		if err != nil {
			return fmt.Errorf("set up libnss-extrausers, which must be installed: %w", err)
		}
		return run()
	}
	if os.Getuid() != 0 {
		return errors.New("the system tests need root")
	}
	dir, err := os.MkdirTemp("", "sluice-nss-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	files := map[string]string{"passwd": passwd, "group": group, "nsswitch.conf": "passwd: files extrausers\ngroup: files extrausers\nhosts: files\n"}
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.WriteFile(path, []byte(text), 0o644), os.Chmod(path, 0o644), os.Chmod(dir, 0o755)); err != nil {
			return err
		}
	}
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), variable+"="+dir), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	return cmd.Run()
}
