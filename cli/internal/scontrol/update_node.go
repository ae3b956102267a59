package scontrol

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/cli/internal/converse"
	"github.com/sluice-hpc/sluice/pkg/api"
)

func (s *scontrol) updateNodes(ctx context.Context, settings []setting) error {
	var edit api.NodeUpdate
	if err := applySettings(nodeFields(), settings, &edit); err != nil {
		return err
	}
	needsReason := edit.State == api.NodeDrain || edit.State == api.NodeDown || edit.State == api.NodeFail
	switch {
	case edit == api.NodeUpdate{Nodes: edit.Nodes}:
		return failf("No changes specified")
	case needsReason && (edit.Reason == nil || *edit.Reason == ""):
		return failf("You must specify a reason when DOWNING or DRAINING a node. Request denied")
	}
	c, err := s.env.Client()
	if err != nil {
		return err
	}
	if err := c.UpdateNodes(ctx, edit); err != nil {
		return failf("slurm_update error: %s", s.explainAdmin(err))
	}
	return nil
}

func nodeFields() []field[api.NodeUpdate] {
	features := parsed("AvailableFeatures", 0, parseList, func(u *api.NodeUpdate) **[]string { return &u.Features })
	return slices.Concat([]field[api.NodeUpdate]{
		custom("NodeName", 3, func(u *api.NodeUpdate, s setting) error {
			if u.Nodes = s.value; strings.EqualFold(s.value, "ALL") {
				u.Nodes = "ALL"
			} else if s.value == "" {
				return failf("slurm_update error: Invalid node name specified")
			}
			return nil
		}),
		custom("State", 0, setNodeState),
		parsed("Reason", 1, unquoted, func(u *api.NodeUpdate) **api.Bytes { return &u.Reason }),
		parsed("Comment", 0, unquoted, func(u *api.NodeUpdate) **api.Bytes { return &u.Comment }),
		parsed("Extra", 0, unquoted, func(u *api.NodeUpdate) **api.Bytes { return &u.Extra }),
		parsed("Weight", 0, parseWeight, func(u *api.NodeUpdate) **uint32 { return &u.Weight }),
		parsed("ResumeAfter", 0, parseResumeAfter, func(u *api.NodeUpdate) **int32 { return &u.ResumeAfter }),
		// Every feature that a node has is active.
		features, features.alias("ActiveFeatures", 0), features.alias("Features", 0),
	},
		refused[api.NodeUpdate]("CertToken CpuBind InstanceId InstanceType Topology", "nodes have no such field"),
		refused[api.NodeUpdate]("Gres NodeAddr NodeHostname", "change slurm.conf and reconfigure"),
	)
}

func parseResumeAfter(value string) (int32, error) {
	if value == "-1" {
		return -1, nil
	}
	seconds, err := number[int](math.MaxInt32)(value)
	return int32(seconds), err
}

// unquoted drops a pair of double quotes that got past the shell, as Slurm does for a node's texts.
func unquoted(value string) (api.Bytes, error) {
	if len(value) >= 2 && value[0] == '"' && value[len(value)-1] == '"' {
		value = value[1 : len(value)-1]
	}
	return api.Bytes(value), nil
}

func parseWeight(value string) (uint32, error) {
	const heaviest = math.MaxUint32 - 1
	if isUnlimited(value) {
		return heaviest, nil
	}
	return number[uint32](heaviest)(value)
}

func setNodeState(u *api.NodeUpdate, s setting) error {
	for _, action := range []api.NodeAction{api.NodeDrain, api.NodeFail, api.NodeDown, api.NodeUndrain, api.NodeResume, api.NodeIdle} {
		if converse.Abbreviates(s.value, string(action), 3) {
			u.State = action
			return nil
		}
	}
	state := strings.ToUpper(s.value)
	if strings.HasPrefix(state, "POWER") || slices.Contains([]string{"CANCEL_REBOOT", "FUTURE", "NORESP"}, state) {
		return fmt.Errorf("%s is not supported; a node can be set to DRAIN, FAIL, DOWN, UNDRAIN, RESUME or IDLE", state)
	}
	return failf("Invalid input: %s\nRequest aborted\nValid states are: DRAIN FAIL DOWN UNDRAIN RESUME IDLE", s.word)
}
