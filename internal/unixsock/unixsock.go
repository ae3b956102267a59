// Package unixsock opens Unix sockets at paths of any length. The kernel allows
// 107 bytes for a socket's address, which a state directory easily exceeds, so
// the socket is named through a descriptor of its directory.
package unixsock

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Dial connects to the socket at path.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	var conn net.Conn
	err := withShortName(path, func(name string) (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", name)
		return err
	})
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: "unix", Addr: &net.UnixAddr{Name: path}, Err: err}
	}
	return conn, nil
}

// Listen puts a socket of that mode at path, in place of whatever is there and
// with no moment at which the path is missing. The caller must be sure, as by
// holding a lock, that no live process listens there. Closing the listener
// leaves the file.
func Listen(path string, mode fs.FileMode) (*net.UnixListener, error) {
	fresh := path + ".new"
	if err := os.Remove(fresh); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var listener *net.UnixListener
	err := withShortName(fresh, func(name string) (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: name, Net: "unix"})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("listen on %s: %w", path, err)
	}
	listener.SetUnlinkOnClose(false)
	if err := errors.Join(os.Chmod(fresh, mode), os.Rename(fresh, path)); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// withShortName calls use with an alias of path. Errors come back without the alias in them.
func withShortName(path string, use func(name string) error) error {
	dir, err := unix.Open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	err = use(fmt.Sprintf("/proc/self/fd/%d/%s", dir, filepath.Base(path)))
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}
