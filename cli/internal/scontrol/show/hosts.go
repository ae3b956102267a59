package show

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/cli/internal/command"
	"github.com/sluice-hpc/sluice/cli/internal/table"
	"github.com/sluice-hpc/sluice/pkg/api"
	"github.com/sluice-hpc/sluice/pkg/hostlist"
)

// maxHostFileBytes has room for the longest list of the longest names, with DOS line ends.
const maxHostFileBytes = hostlist.MaxHosts * (api.MaxNameBytes + 2)

func invalidHostList(list string, err error) error {
	return command.Exitf(1, "Invalid hostlist: %s (%v)", table.Truncate(list, 80), err)
}

// hostNames prints each name in a list, which by default is the calling job's.
func (v *view) hostNames(_ context.Context, list string) error {
	if list = cmp.Or(list, os.Getenv("SLURM_JOB_NODELIST"), os.Getenv("SLURM_NODELIST")); list == "" {
		v.env.Errorf("host list is empty") // Slurm exits with 0 all the same.
		return nil
	}
	names, err := hostlist.Expand(list)
	if err != nil {
		return invalidHostList(list, err)
	}
	for _, name := range names {
		fmt.Fprintln(v.env.Stdout, name)
	}
	return nil
}

func (v *view) hostList(_ context.Context, source string) error { return v.compress(source, false) }

func (v *view) sortedHostList(_ context.Context, source string) error {
	return v.compress(source, true)
}

func (v *view) compress(source string, sorted bool) error {
	list, err := v.readHosts(source)
	if err != nil {
		return err
	}
	names, err := hostlist.Expand(list)
	if err != nil {
		return invalidHostList(source, err)
	}
	if sorted {
		slices.SortFunc(names, hostlist.Compare)
	}
	fmt.Fprintln(v.env.Stdout, hostlist.Compress(names))
	return nil
}

// readHosts returns the list that source is or, for an absolute path or "-", holds.
func (v *view) readHosts(source string) (string, error) {
	in := v.env.Stdin
	switch {
	case source == "":
		return "", command.Exitf(1, "invalid encode argument: give host names, the absolute path of a file of them, or -")
	case strings.HasPrefix(source, "/"):
		file, err := os.Open(source)
		if err != nil {
			return "", command.Exitf(1, "Can not open %s", source)
		}
		defer file.Close()
		in = file
	case source != "-":
		return source, nil
	}
	data, err := io.ReadAll(io.LimitReader(in, maxHostFileBytes+1))
	if len(data) > maxHostFileBytes {
		return "", fmt.Errorf("%s is longer than %d bytes", source, maxHostFileBytes)
	}
	return string(data), err
}
