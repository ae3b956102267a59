package replay

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/sluice-hpc/sluice/pkg/api"
)

const oneNode = "NodeName=n1 CPUs=4 RealMemory=1000\n"

// tiers makes the partition urgent preempt main in some way.
func tiers(mode string) string {
	return "PreemptType=preempt/partition_prio\nPreemptMode=" + mode + "\nPartitionName=urgent Nodes=ALL PriorityTier=2\n"
}

// team returns the edits that add an account with some settings.
func team(name string, settings api.AssociationEdit) []api.AccountEdit {
	settings.Account = name
	return []api.AccountEdit{{Op: api.EditAdd, Account: &api.AccountPatch{Name: name}}, {Op: api.EditModify, Association: &settings}}
}

func cpus(n int64) api.TRES { return api.TRES{api.ResourceCPU: api.Units(n)} }

func deserves(name string, n int64) []api.AccountEdit {
	return team(name, api.AssociationEdit{Quota: api.Quota{Deserved: cpus(n)}})
}

func TestPreemption(t *testing.T) {
	for conf, want := range map[string]struct {
		stories []string
		victim  Job
	}{
		mainPartition + tiers("REQUEUE"): {
			[]string{"0-4 lost 6-16 completed", "4-6 completed"},
			Job{Fate: Completed, Waited: 2 * time.Minute, Ran: 10 * time.Minute, Ended: 16 * time.Minute, Preempted: 1},
		},
		mainPartition + tiers("SUSPEND,GANG"): {
			[]string{"0-4 6-12 completed", "4-6 completed"},
			Job{Fate: Completed, Ran: 10 * time.Minute, Ended: 12 * time.Minute, Suspended: 1},
		},
		"PartitionName=main Nodes=ALL GraceTime=60\n" + tiers("CANCEL"): {
			[]string{"0-5 lost evicted", "5-7 completed"},
			Job{Fate: Evicted, Ran: 5 * time.Minute, Ended: 5 * time.Minute, Preempted: 1},
		},
	} {
		o := play(t, newSite(t, oneNode+conf), "submit,run,limit,cpus,partition,account\n0,10,10,4,main,a\n4,2,10,4,urgent,a\n")
		want.victim.Account = "a"
		expect(t, stories(o), want.stories)
		expect(t, o.Jobs[0], want.victim)
	}
}

func TestCapsAndLending(t *testing.T) {
	const conf, jobs = oneNode + mainPartition + "AccountingStorageEnforce=limits", "submit,run,cpus,account\n0,10,2,a\n1,10,2,a\n5,2,2,b\n"
	capped := team("a", api.AssociationEdit{Limits: api.Limits{TRES: map[api.LimitName]api.TRES{api.GrpTRES: cpus(2)}}})
	expect(t, stories(play(t, newSite(t, conf, capped...), jobs)), []string{"0-10 completed", "10-20 completed", "5-7 completed"})

	o := play(t, newSite(t, conf, append(deserves("a", 2), deserves("b", 2)...)...), jobs)
	expect(t, stories(o), []string{"0-10 completed", "1-5 lost 7-17 completed", "5-7 completed"})
	expect(t, o.Jobs[1].Reclaimed, 1)
}

func TestFairShare(t *testing.T) {
	const jobs = "submit,run,cpus,account\n0,60,4,heavy\n1,60,4,heavy\n2,60,4,light\n"
	expect(t, stories(play(t, newSite(t, oneNode+mainPartition+"PriorityWeightFairshare=1000"), jobs)),
		[]string{"0-60 completed", "120-180 completed", "60-120 completed"})
}

// Two jobs look for victims among many, in vain and a few milliseconds apart. If the
// scheduler kept waking for that, the month until they can start would never pass.
func TestHopelessReclaimIsIdle(t *testing.T) {
	site := newSite(t, "NodeName=n1 CPUs=100 RealMemory=1000\n"+mainPartition, append(deserves("a", 100), deserves("b", 1)...)...)
	jobs := newTrace(t, "submit,run,limit,cpus,account\n0,43200,,1,b\n"+strings.Repeat("0,43200,,1,borrower\n", 70)+"1,1,1,100,a\n1.0001,1,2,100,a\n")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	o, err := Run(ctx, jobs, site, func() {})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, stories(o)[71:], []string{"43200-43201 completed", "43201-43202 completed"})
}
