package scontrol

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/cli/internal/command"
	"github.com/sluice-hpc/sluice/cli/internal/converse"
	"github.com/sluice-hpc/sluice/cli/internal/listing"
	"github.com/sluice-hpc/sluice/pkg/api"
	"github.com/sluice-hpc/sluice/pkg/client"
	"github.com/sluice-hpc/sluice/pkg/hostlist"
)

// pingPatience is how long ping waits, where other commands wait out a restart.
const pingPatience = 2 * time.Second

func (s *scontrol) ping(ctx context.Context, _ []string) error {
	c, err := s.env.Client()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, pingPatience)
	defer cancel()
	cluster, err := c.Cluster(ctx)
	switch code := api.CodeOf(err); {
	case err == nil:
		fmt.Fprintf(s.env.Stdout, "Slurmctld(primary) at %s is UP\n", cluster.Controller)
		return nil
	case code == api.ErrUnavailable || code == api.ErrInterrupted || ctx.Err() != nil:
		s.env.Stdout.WriteString("Slurmctld(primary) at (unknown) is DOWN\n")
		return fmt.Errorf("the controller does not answer: %s", err.Error())
	default:
		return err
	}
}

func (s *scontrol) reconfigure(ctx context.Context, _ []string) error {
	c, err := s.env.Client()
	if err != nil {
		return err
	}
	if err := c.Reconfigure(ctx); err != nil {
		return failf("slurm_reconfigure error:%s", s.explainAdmin(err))
	}
	return nil
}

// explainAdmin is explain for administrators' requests, where Slurm has other words for a denial.
func (s *scontrol) explainAdmin(err error) string {
	if api.CodeOf(err) == api.ErrDenied && !s.verbose {
		return "Invalid user id"
	}
	return s.explain(err)
}

func (s *scontrol) token(ctx context.Context, args []string) error {
	var request api.TokenRequest
	for _, arg := range args {
		switch key, value, _ := strings.Cut(arg, "="); {
		case strings.EqualFold(key, "username"):
			request.User = value
		case !strings.EqualFold(key, "lifespan"):
			return failf("Invalid option: `%s`", arg)
		case isUnlimited(value):
			request.Seconds = math.MaxInt32 - 1
		default:
			seconds, err := strconv.ParseInt(value, 10, 32)
			if err != nil || seconds <= 0 {
				return listing.Errorf("Invalid numeric value %q for lifespan.", value)
			}
			request.Seconds = seconds
		}
	}
	c, err := s.env.Client()
	if err != nil {
		return err
	}
	token, err := c.IssueToken(ctx, request)
	if err != nil {
		return err
	}
	fmt.Fprintf(s.env.Stdout, "SLURM_JWT=%s\n", token.Token)
	return nil
}

func (s *scontrol) delete(ctx context.Context, args []string) error {
	key, list, named := strings.Cut(strings.Join(args, "="), "=")
	switch {
	case !named:
		return listing.Errorf("Proper format is 'delete <ENTITY>=<ID>' or 'delete <ENTITY> <ID>'")
	case converse.Abbreviates(key, "PartitionName", 3):
		return errors.New("delete PartitionName is not supported: remove it from slurm.conf and reconfigure")
	case converse.Abbreviates(key, "ReservationName", 3):
		return s.deleteReservation(ctx, args[0], list)
	case !converse.Abbreviates(key, "NodeName", 3) || list == "":
		return failf("Invalid deletion entity: %s", args[0])
	}
	c, err := s.env.Client()
	if err != nil {
		return err
	}
	names, err := nodeNames(ctx, c, list)
	if err != nil {
		return err
	}
	var failed error
	for _, name := range names {
		err := c.DeleteNode(ctx, name)
		if err == nil {
			continue
		}
		fmt.Fprintf(s.env.Stderr, "delete_node NodeName=%s: %s\n", name, withCause(err))
		// An outage or a denial would be the same for every other node.
		if failed = errReported(); slices.Contains([]api.ErrorCode{api.ErrUnavailable, api.ErrInterrupted, api.ErrDenied}, api.CodeOf(err)) {
			break
		}
	}
	return failed
}

// withCause gives Slurm's words for an error, and then the controller's if they say more.
func withCause(err error) string {
	text := command.Explain(err)
	if strings.Contains(text, err.Error()) {
		return text
	}
	return text + " (" + err.Error() + ")"
}

// nodeNames expands a host list, or ALL.
func nodeNames(ctx context.Context, c *client.Client, list string) ([]string, error) {
	if !strings.EqualFold(list, "ALL") {
		return hostlist.Expand(list)
	}
	nodes, err := c.Nodes(ctx)
	var names []string
	for _, node := range nodes.Nodes {
		names = append(names, node.Name)
	}
	return names, err
}

func (s *scontrol) write(ctx context.Context, args []string) error {
	switch {
	case converse.Abbreviates(args[0], "config", 1):
		return errors.New("write config is not supported: use show config")
	case !converse.Abbreviates(args[0], "batch_script", 1):
		return failf("invalid write argument:%s", args[0])
	case len(args) == 1:
		return failf("too few arguments for keyword:write")
	}
	c, err := s.env.Client()
	if err != nil {
		return err
	}
	ref, err := api.ParseJobRef(args[1])
	if err != nil {
		return failf("job script retrieval failed: %s", s.explain(api.Errorf(api.ErrUnknownJob, "%v", err)))
	}
	script, err := c.Script(ctx, ref.ID) // The tasks of an array share one script.
	if err != nil {
		return failf("job script retrieval failed: %s", s.explainAdmin(err))
	}
	path := cmp.Or(strings.Join(args[2:], ""), "slurm-"+ref.ID.String()+".sh")
	if path == "-" {
		s.env.Stdout.WriteString(string(script))
		return nil
	}
	if failure, ok := errors.AsType[*fs.PathError](os.WriteFile(path, []byte(script), 0o666)); ok {
		return failf("failed to %s file `%s`: %v", failure.Op, path, failure.Err)
	}
	if !s.quiet {
		fmt.Fprintf(s.env.Stdout, "batch script for job %v written to %s\n", ref.ID, path)
	}
	return nil
}
