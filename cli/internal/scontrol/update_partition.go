package scontrol

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/cli/internal/jobopt"
	"github.com/sluice-hpc/sluice/cli/internal/listing"
	"github.com/sluice-hpc/sluice/internal/slurmtext"
	"github.com/sluice-hpc/sluice/pkg/api"
	"github.com/sluice-hpc/sluice/pkg/client"
)

// partitionEdit is an update of a partition.
type partitionEdit struct {
	api.PartitionUpdate
	name string
	// relative finishes the settings that add to a list or take from it, once the partition has been read.
	relative []func(now *api.Partition) error
}

func (s *scontrol) updatePartition(ctx context.Context, settings []setting) error {
	var edit partitionEdit
	if err := applySettings(partitionFields(), settings, &edit); err != nil {
		return err
	}
	if edit.PartitionUpdate == (api.PartitionUpdate{}) && len(edit.relative) == 0 {
		return listing.Errorf("No changes specified")
	}
	c, err := s.env.Client()
	if err != nil {
		return err
	}
	if err = edit.resolve(ctx, c); err == nil {
		err = c.UpdatePartition(ctx, edit.name, edit.PartitionUpdate)
	}
	if err != nil {
		return failf("slurm_update error: %s", s.explainAdmin(err))
	}
	return nil
}

func (e *partitionEdit) resolve(ctx context.Context, c *client.Client) error {
	unknown := api.Errorf(api.ErrPartition, "there is no partition %q", e.name)
	if e.name == "" {
		return unknown
	} else if len(e.relative) == 0 {
		return nil
	}
	list, err := c.Nodes(ctx)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(list.Partitions, func(p api.Partition) bool { return p.Name == e.name })
	if at < 0 {
		return unknown
	}
	for _, finish := range e.relative {
		if err := finish(&list.Partitions[at]); err != nil {
			return err
		}
	}
	return nil
}

func partitionFields() []field[partitionEdit] {
	type edit = partitionEdit
	toggle := func(name string, place func(*edit) **bool) field[edit] {
		return parsed(name, 0, yesNo, place)
	}
	rate := func(name string, per api.Per, place func(*edit) **api.MemoryRate) field[edit] {
		return parsed(name, 0, func(value string) (api.MemoryRate, error) { return parseRate(value, per) }, place)
	}
	const maxFactor = 65533
	tier := parsed("PriorityTier", 0, number(maxFactor), func(e *edit) **int { return &e.PriorityTier })
	return slices.Concat([]field[edit]{
		custom("PartitionName", 3, func(e *edit, s setting) error {
			e.name = s.value
			return nil
		}),
		parsed("State", 0, parsePartitionState, func(e *edit) **api.PartitionState { return &e.State }),
		custom("Nodes", 0, setPartitionNodes, add, subtract),
		names("AllowAccounts", func(e *edit) **[]string { return &e.AllowAccounts }, func(p *api.Partition) *[]string { return &p.AllowAccounts }),
		names("AllowGroups", func(e *edit) **[]string { return &e.AllowGroups }, func(p *api.Partition) *[]string { return &p.AllowGroups }),
		names("AllowQOS", func(e *edit) **[]string { return &e.AllowQOS }, func(p *api.Partition) *[]string { return &p.AllowQOS }),
		names("DenyAccounts", func(e *edit) **[]string { return &e.DenyAccounts }, func(p *api.Partition) *[]string { return &p.DenyAccounts }),
		names("DenyQOS", func(e *edit) **[]string { return &e.DenyQOS }, func(p *api.Partition) *[]string { return &p.DenyQOS }),
		toggle("Default", func(e *edit) **bool { return &e.Default }),
		toggle("DisableRootJobs", func(e *edit) **bool { return &e.DisableRootJobs }),
		toggle("Hidden", func(e *edit) **bool { return &e.Hidden }),
		toggle("LLN", func(e *edit) **bool { return &e.LeastLoaded }),
		toggle("RootOnly", func(e *edit) **bool { return &e.RootOnly }),
		parsed("DefaultTime", 0, parseDefaultTime, func(e *edit) **api.Minutes { return &e.DefaultTime }),
		parsed("MaxTime", 0, jobopt.ParseTimeLimit, func(e *edit) **api.Minutes { return &e.MaxTime }),
		parsed("OverTimeLimit", 0, slurmtext.ParseMinutes, func(e *edit) **api.Minutes { return &e.OverTime }),
		parsed("MinNodes", 0, number(api.MaxCount), func(e *edit) **int { return &e.MinNodes }),
		parsed("MaxNodes", 0, parseMaxNodes, func(e *edit) **int { return &e.MaxNodes }),
		rate("DefMemPerCPU", api.PerCPU, func(e *edit) **api.MemoryRate { return &e.DefaultMemory }),
		rate("DefMemPerNode", api.PerNode, func(e *edit) **api.MemoryRate { return &e.DefaultMemory }),
		rate("MaxMemPerCPU", api.PerCPU, func(e *edit) **api.MemoryRate { return &e.MaxMemory }),
		rate("MaxMemPerNode", api.PerNode, func(e *edit) **api.MemoryRate { return &e.MaxMemory }),
		parsed("Exclusive", 0, parseExclusive, func(e *edit) **api.Exclusive { return &e.Exclusive }),
		parsed("ExclusiveUser", 0, parseExclusiveUser, func(e *edit) **api.Exclusive { return &e.Exclusive }),
		parsed("OverSubscribe", 0, parseOverSubscribe, func(e *edit) **api.Exclusive { return &e.Exclusive }),
		parsed("QOS", 0, text[string], func(e *edit) **string { return &e.QOS }),
		toggle("ReqResv", func(e *edit) **bool { return &e.RequireReservation }),
		parsed("PreemptMode", 0, slurmtext.ParsePreemptMode, func(e *edit) **api.PreemptMode { return &e.PreemptMode }),
		parsed("GraceTime", 0, number[int](math.MaxInt32), func(e *edit) **int { return &e.GraceSeconds }),
		tier,
		parsed("PriorityJobFactor", 0, number(maxFactor), func(e *edit) **int { return &e.PriorityJobFactor }),
		custom("Priority", 0, func(e *edit, s setting) error { // The old name of both.
			err := tier.set(e, s)
			e.PriorityJobFactor = e.PriorityTier
			return err
		}),
	},
		refused[edit]("AllocNodes Alternate CpuBind ExclusiveTopo MaxCPUsPerNode MaxCPUsPerSocket PowerDownOnIdle Topology",
			"partitions have no such field"),
		refused[edit]("JobDefaults TRESBillingWeights", "change slurm.conf and reconfigure"),
	)
}

// names makes a field for a list of names, where ALL is the empty list.
func names(name string, place func(*partitionEdit) **[]string, current func(*api.Partition) *[]string) field[partitionEdit] {
	return custom(name, 0, func(e *partitionEdit, s setting) error {
		given := listing.Split[string](s.value)
		if s.op == assign {
			if strings.EqualFold(s.value, "ALL") {
				given = []string{}
			}
			*place(e) = &given
			return nil
		}
		e.relative = append(e.relative, func(now *api.Partition) error {
			list := current(now)
			*list = amend(*list, s.op, given)
			if len(*list) == 0 && strings.HasPrefix(name, "Allow") {
				return fmt.Errorf("%s would leave the list empty, which allows everyone; use %s=ALL for that", s.word, name)
			}
			*place(e) = list
			return nil
		})
		return nil
	}, add, subtract)
}

// setPartitionNodes reads a host list, ALL, or changes such as +=n1 and =+n1,-n[2-3].
func setPartitionNodes(e *partitionEdit, s setting) error {
	if !s.signed() {
		e.Nodes = new(wholeHostList(s.value))
		return nil
	}
	changes, err := hostChanges(s)
	e.relative = append(e.relative, func(now *api.Partition) (err error) {
		now.Nodes, err = changes.amendHosts(now.Nodes)
		e.Nodes = &now.Nodes
		return err
	})
	return err
}

func parsePartitionState(value string) (api.PartitionState, error) {
	state, ok := find([]keyword{{name: "UP"}, {name: "DOWN"}, {name: "DRAIN"}, {name: "INACTIVE"}}, value)
	if !ok {
		return "", fmt.Errorf("%q is not UP, DOWN, DRAIN or INACTIVE", value)
	}
	return api.PartitionState(state.name), nil
}

func parseDefaultTime(value string) (api.Minutes, error) {
	if strings.EqualFold(value, "NONE") {
		return 0, nil
	}
	return slurmtext.ParseMinutes(value)
}

func parseMaxNodes(value string) (int, error) {
	if isUnlimited(value) {
		return 0, nil
	}
	n, err := number(api.MaxCount)(value)
	if err == nil && n == 0 {
		return 0, errors.New("a limit of 0 nodes is not supported; set State=DOWN")
	}
	return n, err
}

func parseRate(value string, per api.Per) (api.MemoryRate, error) {
	switch {
	case isUnlimited(value):
		return api.MemoryRate{Per: api.PerNode}, nil
	case value == "0": // The cluster's applies again.
		return api.MemoryRate{}, nil
	}
	mib, err := slurmtext.ParseMiB(value)
	return api.MemoryRate{MiB: mib, Per: per}, err
}

func parseExclusive(value string) (api.Exclusive, error) {
	switch mode := api.Exclusive(strings.ToLower(value)); mode {
	case "no", "none":
		return api.Shared, nil
	case api.ExclusiveNode, api.ExclusiveUser:
		return mode, nil
	}
	return "", fmt.Errorf("%q is not supported; give NO, NODE or USER", value)
}

func parseExclusiveUser(value string) (api.Exclusive, error) {
	if exclusive, err := yesNo(value); !exclusive {
		return api.Shared, err
	}
	return api.ExclusiveUser, nil
}

func parseOverSubscribe(value string) (api.Exclusive, error) {
	switch {
	case strings.EqualFold(value, "NO"):
		return api.Shared, nil
	case strings.EqualFold(value, "EXCLUSIVE"):
		return api.ExclusiveNode, nil
	}
	return "", fmt.Errorf("%q is not supported; give NO or EXCLUSIVE", value)
}
