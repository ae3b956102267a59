package listing

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"time"
)

// Directory is a database of the name service.
type Directory string

// The directories.
const (
	Users  Directory = "passwd"
	Groups Directory = "group"
)

const (
	// lookupTimeout keeps a hung directory server from hanging a report.
	lookupTimeout = 2 * time.Second
	// getentNotFound is the exit status of getent for a name that does not exist.
	getentNotFound = 2
)

// Lacks returns the names that this host's name service denies knowing. It
// starts getent, because a static program cannot use NSS, so ask it only to
// explain an empty report. Numbers, and the caller's own name, cost nothing.
func (d Directory) Lacks(ctx context.Context, names []string) []string {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var unknown []string
	for _, name := range names {
		if strings.Trim(name, "0123456789") == "" || (d == Users && name == os.Getenv("USER")) {
			continue
		}
		err := exec.CommandContext(ctx, "getent", "--", string(d), name).Run()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == getentNotFound {
			unknown = append(unknown, name)
		}
	}
	return unknown
}

// Name returns the name that a numeric id has on this host, or "" if it has none. Anything else is a name already.
func (d Directory) Name(ctx context.Context, id string) string {
	if strings.Trim(id, "0123456789") != "" {
		return id
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	entry, _ := exec.CommandContext(ctx, "getent", "--", string(d), id).Output() // A failure prints nothing.
	name, _, _ := strings.Cut(string(entry), ":")
	return name
}
