package cluster

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sluice-hpc/sluice/internal/nodeproto"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// BenchmarkBusyCluster times single events on 1,000 full nodes, with 30,000 jobs of some 2,600 kinds
// waiting in 100 accounts, under fair-share, quota and preemption. Nothing is stored or launched.
func BenchmarkBusyCluster(b *testing.B) {
	s, config := &simulation{Rand: rand.New(rand.NewPCG(1, 1))}, testConfig(1000)
	for _, setting := range [][2]string{{"limits", ""}, {"preempt", "requeue"}, {"age", "1000"}, {"fair-share", "1000"}, {"half-life", "168h"}} {
		configure(config, setting[0], setting[1])
	}
	config.MaxJobCount, s.world = 1_000_000, newWorld(b, config)
	s.addQOS()
	s.must(EditAccounts{admin, enrol("lab", api.RootAccount)})
	for i := range 100 {
		s.require(s.editAssociation(fmt.Sprint("team", i), "deserved=20"))
	}
	for _, h := range s.hosts {
		s.connect(h)
	}
	submit := func() {
		must(s.submit(alice, s.submission([]string{
			fmt.Sprint("account=team", s.IntN(100)), fmt.Sprint("gpus=", 1+s.IntN(2)), "nodes=" + pick(s, "1", "1", "1", "4"),
			"qos=" + pick(s, "low", "normal"), "time=" + pick(s, "600", "1200", "2400"),
		})))
	}
	for range 300 {
		for range 100 {
			submit()
		}
		s.decide()
	}
	for _, event := range []struct {
		name string
		do   func()
	}{
		{"submit", submit},
		{"end", func() {
			id, _, _ := s.core.holders.GetAt(s.IntN(s.core.holders.Len()))
			must(apply(s.world, Cancel{admin, api.Cancel{Filter: api.JobFilter{Jobs: []api.JobRef{{ID: id}}}}}))
		}},
		{"why", func() { must(apply(s.world, Diagnose{api.JobRef{ID: s.someJob()}})) }},
	} {
		b.Run(event.name, func(b *testing.B) {
			for b.Loop() {
				event.do()
				s.decide()
			}
		})
	}
}

// decide lets a few milliseconds pass, and the core act until it has no more to do. Runs that are told to stop do so at once.
func (w *world) decide() {
	w.now = w.now.Add(5 * time.Millisecond)
	for busy := true; busy; busy = w.core.queue.Due(w.now) {
		for _, order := range must(w.core.Flush(w.now)).Orders {
			if stop, h := order.Message.Stop, w.hosts[order.Session-1]; stop != nil {
				must(apply(w, Reported{h.name, h.session, nodeproto.Report{Run: stop.Run, Stopped: true}}))
			}
		}
	}
}
