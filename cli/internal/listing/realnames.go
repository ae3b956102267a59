package listing

import (
	"context"
	"os/exec"
	"strings"
)

// RealNames returns the full names that this host's name service gives, in time, for some users.
func RealNames(ctx context.Context, users []string) map[string]string {
	names := map[string]string{}
	if len(users) == 0 { // getent would list everyone.
		return names
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	// It fails if it lacks one, and prints the others.
	entries, _ := exec.CommandContext(ctx, "getent", append([]string{"--", string(Users)}, users...)...).Output()
	for entry := range strings.Lines(string(entries)) {
		const comment = 4
		if fields := strings.Split(entry, ":"); len(fields) > comment {
			names[fields[0]], _, _ = strings.Cut(fields[comment], ",")
		}
	}
	return names
}
