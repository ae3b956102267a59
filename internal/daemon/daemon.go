// Package daemon is what Sluice's long-running programs do alike: how they run
// and fail, own a directory, and tell whoever started them that they are ready.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluice-hpc/sluice/internal/version"
)

// Main runs a daemon until it returns or gets SIGINT or SIGTERM, and returns its exit status.
func Main(app *cli.App, run func(*cli.Context, *slog.Logger) error) int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	app.Version, app.HideHelpCommand = version.Sluice, true
	app.OnUsageError = func(_ *cli.Context, err error, _ bool) error { return err }
	app.Action = func(c *cli.Context) error {
		if c.Args().Present() {
			return fmt.Errorf("unexpected argument %q", c.Args().First())
		}
		if err := keepDescriptors(); err != nil {
			return err
		}
		return run(c, slog.New(slog.NewTextHandler(os.Stderr, nil)))
	}
	if err := app.RunContext(ctx, os.Args); err != nil && ctx.Err() == nil {
		fmt.Fprintf(os.Stderr, "%s: %s\n", app.Name, strings.Join(strings.Fields(err.Error()), " "))
		return 1
	}
	return 0
}

// keepDescriptors stops the files that a daemon was started with from passing on to users' jobs.
func keepDescriptors() error {
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if fd, _ := strconv.Atoi(entry.Name()); fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}

// Own makes a directory if need be and takes a lock of that name in it, which
// lasts until the file is closed or the process ends. Users can reach what the
// directory holds, so anything private needs a mode of its own.
func Own(dir, name string) (*os.File, error) {
	if err := MakeDir(dir); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, name+".lock"), os.O_CREATE|os.O_RDWR|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	// A predecessor that was killed a moment ago may not have let go yet.
	for deadline := time.Now().Add(2 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) || time.Now().After(deadline) {
			return nil, errors.Join(fmt.Errorf("%s is in use by another %s: %w", dir, name, err), file.Close())
		}
	}
}

// MakeDir makes a directory, and its parents, that everyone can enter whatever the umask is.
func MakeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := MakeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return os.Chmod(dir, 0o755)
}

// NotifyFlag names a descriptor on which a daemon writes a line when it is ready,
// and again whenever it has taken up a new configuration.
const NotifyFlag = "notify-fd"

// Notifier returns the flag's declaration.
func Notifier() cli.Flag {
	return &cli.IntFlag{Name: NotifyFlag, Usage: "write a line to descriptor `N` when ready", Hidden: true}
}

// Notify returns a function that writes such a line, if the flag was given.
func Notify(c *cli.Context) func() {
	if !c.IsSet(NotifyFlag) {
		return func() {}
	}
	file := os.NewFile(uintptr(c.Int(NotifyFlag)), NotifyFlag)
	return func() { _, _ = file.WriteString("ready\n") } // Nobody may be listening any more.
}

// Sibling returns the path of another of Sluice's programs, which lies beside this one.
func Sibling(name string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	return exec.LookPath(filepath.Join(filepath.Dir(self), name))
}

// Sleep reports whether the time passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
