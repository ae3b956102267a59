package show

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/cli/internal/describe"
	"github.com/sluice-hpc/sluice/internal/slurmtext"
	"github.com/sluice-hpc/sluice/pkg/api"
)

const unlimited = "UNLIMITED"

func (v *view) partitions(ctx context.Context, name string) error {
	list, err := v.loadNodes(ctx)
	if err != nil {
		return loadError("slurm_load_partitions", err)
	}
	shown := slices.DeleteFunc(list.Partitions, func(p api.Partition) bool { return name != "" && p.Name != name })
	if len(shown) == 0 && name != "" {
		return v.missing("Partition", name)
	}
	if len(shown) == 0 {
		fmt.Fprintln(v.env.Stdout, "No partitions in the system")
	}
	licenses, err := v.trackedLicenses(ctx)
	if err != nil {
		return loadError("slurm_load_partitions", err)
	}
	for i := range shown {
		total := maps.Clone(licenses)
		for k := range list.Nodes {
			if n := &list.Nodes[k]; slices.Contains(n.Partitions, shown[i].Name) {
				addConfigured(total, n)
				total[api.ResourceNode] += api.One
			}
		}
		v.printPartition(&shown[i], total)
	}
	return nil
}

// printPartition leaves no value empty, because portals split every word at "=".
func (v *view) printPartition(p *api.Partition, total api.TRES) {
	defaultTime, overTime := "NONE", "NONE"
	if p.DefaultTime != 0 {
		defaultTime = slurmtext.FormatMinutes(p.DefaultTime)
	}
	if p.OverTime != nil && *p.OverTime == api.Unlimited {
		overTime = unlimited
	} else if p.OverTime != nil {
		overTime = strconv.Itoa(int(*p.OverTime))
	}
	r := v.record()
	r.linef("PartitionName=%s", p.Name)
	r.linef("AllowGroups=%s %s %s", describe.List(p.AllowGroups, "ALL"),
		access("Accounts", p.AllowAccounts, p.DenyAccounts), access("Qos", p.AllowQOS, p.DenyQOS))
	r.linef("AllocNodes=ALL Default=%s QoS=%s", yesNo(p.Default), cmp.Or(p.QOS, "N/A"))
	r.linef("DefaultTime=%s DisableRootJobs=%s Exclusive=%s GraceTime=%d Hidden=%s",
		defaultTime, yesNo(p.DisableRootJobs), describe.Exclusive(p.Exclusive), p.GraceSeconds, yesNo(p.Hidden))
	r.linef("MaxNodes=%s MaxTime=%s MinNodes=%d LLN=%s MaxCPUsPerNode=UNLIMITED MaxCPUsPerSocket=UNLIMITED",
		describe.Count(p.MaxNodes, unlimited), slurmtext.FormatMinutes(p.MaxTime), p.MinNodes, yesNo(p.LeastLoaded))
	r.linef("Nodes=%s", describe.Null(p.Nodes))
	r.linef("PriorityJobFactor=%d PriorityTier=%d RootOnly=%s ReqResv=%s OverSubscribe=NO",
		p.PriorityJobFactor, p.PriorityTier, yesNo(p.RootOnly), yesNo(p.RequireReservation))
	r.linef("OverTimeLimit=%s PreemptMode=%s", overTime, describe.PreemptMode(p))
	r.linef("State=%s TotalCPUs=%s TotalNodes=%s SelectTypeParameters=NONE", p.State, total[api.ResourceCPU], total[api.ResourceNode])
	r.linef("JobDefaults=%s", describe.Null(gpuDefaults(p.Defaults)))
	r.linef("DefMem%s MaxMem%s", memoryRate(p.Defaults.Memory), memoryRate(p.Defaults.MaxMemory))
	r.linef("TRES=%s", describe.Null(v.style.TRES(total)))
	r.optional("TRESBillingWeights", p.BillingText)
	r.end()
}

func yesNo(on bool) string {
	if on {
		return "YES"
	}
	return "NO"
}

// access writes whichever of an Allow and a Deny list is in force.
func access(what string, allow, deny []string) string {
	if len(allow) == 0 && len(deny) > 0 {
		return "Deny" + what + "=" + strings.Join(deny, ",")
	}
	return "Allow" + what + "=" + describe.List(allow, "ALL")
}

func gpuDefaults(d api.Defaults) string {
	var items []string
	if d.CPUsPerGPU > 0 {
		items = append(items, fmt.Sprint("DefCpuPerGPU=", d.CPUsPerGPU))
	}
	if d.MemoryPerGPU > 0 {
		items = append(items, fmt.Sprint("DefMemPerGPU=", d.MemoryPerGPU))
	}
	return strings.Join(items, ",")
}

func memoryRate(rate api.MemoryRate) string {
	switch {
	case rate.MiB == 0:
		return "PerNode=" + unlimited
	case rate.Per == api.PerCPU:
		return fmt.Sprint("PerCPU=", rate.MiB)
	default:
		return fmt.Sprint("PerNode=", rate.MiB)
	}
}
