package slurmconf

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

const week = 7 * 24 * time.Hour

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestPolicyDefaults(t *testing.T) {
	for _, c := range []*model.Config{mustLoad(t, base), Default(1)} {
		same(t, model.PriorityConfig{Multifactor: true, MaxAge: week, Period: 5 * time.Minute, Dampening: 1, HalfLife: week}, c.Priority)
		same(t, model.PreemptConfig{SuspendGrace: 2 * time.Second, RequeueDelay: 2 * time.Minute}, c.Preempt)
		same(t, model.BackfillConfig{Enabled: true, Depth: model.DefaultBackfillDepth}, c.Backfill)
		if c.Zone != time.Local || c.RequeueDelay != 0 || c.EnforceLimits || c.SafeLimits || c.UserTop || c.Licenses != nil {
			t.Errorf("%+v", c)
		}
	}
}

const policy = base + `AccountingStorageTRES=gres/gpu,license/licA
AccountingStorageEnforce=safe
PriorityFlags=no_normal_all,max_tres_gres,MAX_TRES,depth_oblivious,NO_FAIR_TREE,calculate_running,small_relative_to_time,accrue_always
PriorityFavorSmall=yes
PriorityCalcPeriod=0:30
PriorityMaxAge=1-0
PriorityDecayHalfLife=0
PriorityUsageResetPeriod=weekly
FairShareDampeningFactor=5
PriorityWeightAge=1
PriorityWeightAssoc=2
PriorityWeightFairshare=3
PriorityWeightJobSize=4
PriorityWeightPartition=5
PriorityWeightQOS=6
PriorityWeightTRES=CPU=1k,Mem=-2,GRES/GPU=3
PreemptType=preempt/qos
PreemptMode=suspend,gang,within
PreemptExemptTime=0:30
PreemptParameters=min_exempt_priority=900,reclaim_licenses,send_user_signal,suspend_grace_time=0
SchedulerParameters=bf_max_job_test=7,BF_WINDOW=90,enable_user_top,requeue_delay=5,preempt_youngest_first
Licenses=Foo:2,bar;Foo=3,foo:010
ResvOverRun=UNLIMITED
PartitionName=plain
PartitionName=own QOS=Short ReqResv=YES PreemptMode=cancel GraceTime=9 \
  TRESBillingWeights="CPU=1.0,Mem=0.25G,GRES/gpu=2.0,license/lica=1.5"`

func TestPolicyKeys(t *testing.T) {
	c := mustLoad(t, policy)
	same(t, model.PriorityConfig{
		Multifactor: true, MaxAge: 24 * time.Hour, Period: time.Minute, Dampening: 5, Reset: model.ResetWeekly,
		Weights: api.Factors{
			Age: 1, Association: 2, FairShare: 3, JobSize: 4, Partition: 5, QOS: 6,
			TRES: api.Weights{"cpu": 1.0 / 1024, "mem": -2, "gres/gpu": 3},
		},
		FavorSmall: true, SmallRelativeToTime: true, AccrueAlways: true, CalculateRunning: true,
		RawAssociation: true, RawPartition: true, RawQOS: true, RawTRES: true,
		FairShare: model.DepthOblivious, Billing: model.BillMaxPlusGRES,
	}, c.Priority)
	mode := api.PreemptMode{Action: api.PreemptSuspend, Gang: true, Within: true}
	same(t, model.PreemptConfig{
		By: model.PreemptByQOS, Mode: mode, ExemptTime: 30 * time.Second, ExemptAbove: 900,
		YoungestFirst: true, SendUserSignal: true, ReclaimLicenses: true, RequeueDelay: 5 * time.Second,
	}, c.Preempt)
	same(t, model.BackfillConfig{Enabled: true, Depth: 7, Window: 90 * time.Minute}, c.Backfill)
	same(t, api.TRES{"license/Foo": api.Units(5), "license/bar": api.One, "license/foo": api.Units(10)}, c.Licenses)
	if !c.UserTop || !c.EnforceLimits || !c.SafeLimits || c.RequeueDelay != 5*time.Second || c.ReservationOverRun != api.Unlimited {
		t.Errorf("%+v", c)
	}

	plain, own := c.Partitions[0], c.Partitions[1]
	same(t, mode, plain.PreemptMode)
	same(t, api.PreemptMode{Action: api.PreemptCancel}, own.PreemptMode)
	same(t, api.Weights{"cpu": 1, "mem": 0.25 / 1024, "gres/gpu": 2, "license/licA": 1.5}, own.Billing)
	if plain.Billing != nil || own.QOS != "short" || !own.RequireReservation || own.GraceSeconds != 9 {
		t.Errorf("%+v", c.Partitions)
	}
}

func TestPolicyIsShownAsSlurmShowsIt(t *testing.T) {
	for _, c := range [][3]string{
		{base, "PriorityFlags", ""},
		{base, "PreemptType", "(null)"},
		{base + "PreemptExemptTime=-1", "PreemptExemptTime", "NONE"},
		{base + "PriorityFlags=NO_NORMAL_QOS,NO_FAIR_TREE", "PriorityFlags", "NO_FAIR_TREE,NO_NORMAL_QOS"},
		{policy, "PriorityFlags", "ACCRUE_ALWAYS,SMALL_RELATIVE_TO_TIME,CALCULATE_RUNNING,DEPTH_OBLIVIOUS,NO_FAIR_TREE,MAX_TRES_GRES,NO_NORMAL_ALL"},
		{policy, "PriorityUsageResetPeriod", "WEEKLY"},
		{policy, "PriorityCalcPeriod", "00:01:00"},
		{policy, "PreemptExemptTime", "00:00:30"},
		{policy, "PreemptMode", "GANG,WITHIN,SUSPEND"},
		{policy, "ResvOverRun", "UNLIMITED"},
	} {
		settings := mustLoad(t, c[0]).Shown.Settings
		if got := settings[slices.IndexFunc(settings, func(s api.Setting) bool { return s.Key == c[1] })].Value; got != c[2] {
			t.Errorf("%s is %q, want %q", c[1], got, c[2])
		}
	}
}
