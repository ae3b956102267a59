package priority

import (
	"math"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

const day = 24 * time.Hour

var cluster = Scale{Association: 8, QOS: 100, Partition: 20, Nodes: 16, CPUs: 512}

func sized(nodes, cpus int64) api.TRES {
	return api.TRES{api.ResourceNode: api.Units(nodes), api.ResourceCPU: api.Units(cpus)}
}

func TestPartitionFactor(t *testing.T) {
	for _, c := range []struct {
		raw    bool
		factor float64
		want   uint32
	}{{false, 20, 5000}, {false, 10, 2500}, {true, 20, 100000}, {true, 10, 50000}} {
		config := &model.PriorityConfig{Weights: api.Factors{Partition: 5000}, RawPartition: c.raw}
		if got := Total(Sum(config.Weights, Factors(config, cluster, Job{Partition: c.factor})), 0, 0); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestEveryTermTogether(t *testing.T) {
	config := &model.PriorityConfig{MaxAge: 7 * day, Weights: api.Factors{Age: 1000, FairShare: 10000, JobSize: 1000, Partition: 1000, QOS: 2000}}
	factors := Factors(config, cluster, Job{Association: 4, FairShare: 0.6, Requested: sized(4, 64), Partition: 10, QOS: 50})
	factors.Age = Age(config, 7*day/2)
	if diff := cmp.Diff(api.Factors{Age: 0.5, FairShare: 0.6, JobSize: 0.1875, Partition: 0.5, QOS: 0.5}, factors); diff != "" {
		t.Error(diff)
	}
	if got := Total(Sum(config.Weights, factors), 0, 100); got != 8087 {
		t.Errorf("the priority is %d", got)
	}
	if early, late := Age(config, -time.Second), Age(config, 8*day); early != 0 || late != 1 {
		t.Errorf("age runs from %v to %v", early, late)
	}
}

func TestSizeFactor(t *testing.T) {
	for _, c := range []struct {
		small, relative bool
		nodes, cpus     int64
		limit           api.Minutes
		want            float64
	}{
		{nodes: 4, want: 0.25},
		{nodes: 32, cpus: 1024, want: 1},
		{small: true, nodes: 4, cpus: 64, want: (0.75 + 0.875) / 2},
		{small: true, nodes: 1, want: 15.0 / 16},
		{relative: true, nodes: 4, cpus: 64, limit: 2, want: 0.125},
		{relative: true, nodes: 1, cpus: 64, limit: 2, want: 0.0625},
		{relative: true, small: true, nodes: 4, cpus: 64, limit: 2, want: 0.875},
		{relative: true, nodes: 16, cpus: 512, want: 1.0 / math.MaxInt32},
	} {
		config := &model.PriorityConfig{Weights: api.Factors{JobSize: 1}, FavorSmall: c.small, SmallRelativeToTime: c.relative}
		if got := Factors(config, cluster, Job{Requested: sized(c.nodes, c.cpus), Limit: c.limit}).JobSize; got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestNormalAndRawFactors(t *testing.T) {
	config := &model.PriorityConfig{Weights: api.Factors{Association: 1, QOS: 1, TRES: api.Weights{"cpu": 1000, "gres/gpu": 10, "mem": 0}}}
	job := Job{Association: 2, QOS: 50, Requested: sized(1, 8), PartitionTotal: sized(4, 64)}
	want := api.Factors{Association: 0.25, QOS: 0.5, TRES: api.Weights{"cpu": 0.125, "gres/gpu": 0}}
	if diff := cmp.Diff(want, Factors(config, cluster, job)); diff != "" {
		t.Error(diff)
	}
	config.RawAssociation, config.RawQOS, config.RawTRES = true, true, true
	if got := Sum(config.Weights, Factors(config, cluster, job)); got != 8052 {
		t.Errorf("the raw sum is %v", got)
	}
}

func TestTotalTruncatesOnceAndClamps(t *testing.T) {
	for _, c := range []struct {
		sum        float64
		site, nice int32
		want       uint32
	}{
		{0, 0, 0, 1},
		{10.9, 5, 2, 13},
		{10, 0, 2147483645, 1},
		{1, 2147483645, -2147483645, 4294967291},
		{1e12, 0, 0, math.MaxUint32},
	} {
		if got := Total(c.sum, c.site, c.nice); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestALargerJobNeverScoresAgainstTheRule(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		config := &model.PriorityConfig{
			Weights:    api.Factors{JobSize: 1},
			FavorSmall: rapid.Bool().Draw(t, "small"), SmallRelativeToTime: rapid.Bool().Draw(t, "relative"),
		}
		limit := api.Minutes(rapid.IntRange(0, 100).Draw(t, "limit"))
		nodes, cpus := rapid.Int64Range(1, 20).Draw(t, "nodes"), rapid.Int64Range(1, 600).Draw(t, "cpus")
		low := Factors(config, cluster, Job{Requested: sized(nodes, cpus), Limit: limit}).JobSize
		high := Factors(config, cluster, Job{Requested: sized(nodes+1, cpus+1), Limit: limit}).JobSize
		if config.FavorSmall {
			low, high = high, low
		}
		if !(0 <= low && low <= high && high <= 1) {
			t.Fatalf("the factors are %v and %v", low, high)
		}
	})
}
