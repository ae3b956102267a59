package cluster

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/internal/nodeproto"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// The properties here hold on a cluster where nothing fails. That no limit is
// exceeded and no guarantee lent is checked under faults too, by TestSimulation.

// forEachSeed runs a property on fresh clusters of four nodes, and requires that it was put to the test at all.
func forEachSeed(t *testing.T, settings map[string]string, property func(s *simulation) (cases int)) {
	t.Parallel()
	cases := 0
	for seed := *firstSeed; seed < *firstSeed+3**seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			s, config := &simulation{Rand: rand.New(rand.NewPCG(seed, 1))}, testConfig(4)
			configure(config, "limits", "")
			for key, value := range settings {
				configure(config, key, value)
			}
			config.MinJobAge, s.world = 0, newWorld(t, config)
			for _, h := range s.hosts {
				s.connect(h)
			}
			s.settle()
			cases += property(s)
		})
	}
	if cases == 0 {
		t.Error("no seed made a case of the property")
	}
}

// run submits a job, and lets all that follows from it happen.
func (s *simulation) run(options ...string) api.JobID {
	id, err := s.submit(pick(s, alice, bob), s.submission(options))
	s.require(err)
	s.settle()
	return id
}

func (s *simulation) someShape() []string {
	return []string{fmt.Sprint("nodes=", pick(s, 1, 1, 1, 2, 3, 4)), fmt.Sprint("cpus=", 1+s.IntN(8)), fmt.Sprint("gpus=", s.IntN(3))}
}

func (s *simulation) jobs(states ...api.JobState) []api.Job {
	return must(s.view.Jobs(s.now, admin, api.JobQuery{JobFilter: api.JobFilter{States: states}})).Jobs
}

// checkPromises runs random jobs to their end, and holds each to the first start that it was told of.
// If jobs end early or have a least time, those ahead may move up or stretch into its
// place, so only the first in line is then held to it.
func (s *simulation) checkPromises(loose bool) (passed int) {
	promised := map[api.JobID]time.Time{}
	for minute := 0; minute < 40 || s.core.unended > 0; minute++ {
		for i := s.IntN(3); minute < 40 && i > 0; i-- {
			options := append(s.someShape(), fmt.Sprint("time=", 2+s.IntN(12)))
			if loose && s.IntN(4) == 0 {
				options = append(options, "time-min=2")
			}
			s.run(options...)
		}
		for i, job := range s.jobs(api.JobPending) {
			if at, told := promised[job.ID]; told && !s.now.Before(at) {
				s.t.Fatalf("job %d was promised %v, and still waits at %v", job.ID, at, s.now)
			} else if !told && (i == 0 || !loose) {
				promised[job.ID] = must(apply(s.world, Diagnose{api.JobRef{ID: job.ID}})).Prospects[0].Expected.Start
			}
			passed += len(slices.DeleteFunc(s.jobs(api.JobRunning), func(r api.Job) bool { return r.ID < job.ID }))
		}
		s.now = s.now.Add(time.Minute)
		if h := pick(s, s.hosts...); loose && len(h.running) > 0 {
			if id := pick(s, h.runIDs()...); h.running[id].Batch != nil {
				h.end(id, nodeproto.Report{Ended: s.now})
			}
		}
		s.settle()
	}
	return passed
}

func TestBackfillDelaysNoPromisedStart(t *testing.T) {
	forEachSeed(t, nil, func(s *simulation) int { return s.checkPromises(s.IntN(2) == 0) })
}

// fitsWithout reports whether enough nodes would have room for a job if some of those that run were gone.
func fitsWithout(job *model.Job, running []api.Job, gone func(api.Job) bool) bool {
	wanted, roomy := job.Spec.Components[0].MinNodes, 0
	for n := range 4 {
		free := api.TRES{api.ResourceCPU: api.Units(8), api.ResourceGPU: api.Units(2)}
		fits := true
		for name := range free {
			for _, other := range slices.DeleteFunc(slices.Clone(running), gone) {
				for _, r := range other.Replicas {
					if r.Node == fmt.Sprint("n", n+1) {
						free[name] -= api.Total(r.Resources, name)
					}
				}
			}
			fits = fits && free[name]*api.Amount(wanted) >= job.Requested[name]
		}
		if fits {
			roomy++
		}
	}
	return roomy >= wanted
}

func TestNoEvictionIsNeedless(t *testing.T) {
	forEachSeed(t, map[string]string{"preempt": "cancel"}, func(s *simulation) (evictions int) {
		s.addQOS()
		for range 60 {
			before, qos := s.jobs(api.JobRunning), pick(s, "low", "low", "low", "normal", "high")
			job := s.core.Job(s.run(append(s.someShape(), "qos="+qos, "time=1000")...))
			evicted := func(other api.Job) bool { return s.core.Job(other.ID).State == api.JobPreempted }
			weaker := func(other api.Job) bool { return slices.Contains(s.core.accounts.QOS(qos).Preempt, other.Spec.QOS) }
			if could := fitsWithout(job, before, weaker); could != (job.State == api.JobRunning) {
				s.t.Fatalf("job %d is %s, and that it could start is %v", job.ID, job.State, could)
			}
			for _, victim := range before {
				if !evicted(victim) {
					continue
				}
				spared := func(other api.Job) bool { return evicted(other) && other.ID != victim.ID }
				if stop := s.core.Job(victim.ID).Ending.Stop; job.State != api.JobRunning || !weaker(victim) || stop.For.ID != job.ID || fitsWithout(job, before, spared) {
					s.t.Fatalf("job %d was evicted for job %d, which is %s, without need", victim.ID, job.ID, job.State)
				}
				evictions++
			}
			// Nothing is left waiting, so that no promise has a say. Some jobs end, to make room for weak ones.
			_ = failure(apply(s.world, Cancel{admin, api.Cancel{Filter: api.JobFilter{States: []api.JobState{api.JobPending}}}}))
			_ = failure(apply(s.world, Cancel{admin, api.Cancel{Filter: api.JobFilter{Jobs: []api.JobRef{{ID: s.someJob()}}}}}))
			s.settle()
		}
		return evictions
	})
}

// evictions counts the attempts that have been ended for a cause.
func (s *simulation) evictions(causes ...api.StopCause) (n int) {
	for _, job := range s.db.jobs {
		if job.Ending != nil && job.Ending.Stop != nil && slices.Contains(causes, job.Ending.Stop.Cause) {
			n++
		}
	}
	return n
}

// checkSettled requires that a cluster with no input falls quiet: after a while nothing more is
// stored, and the core soon stops asking to be woken. The world's settle has already refused to go round for ever.
func (s *simulation) checkSettled() {
	follow := func(span time.Duration) (flushes, changes int) {
		end := s.now.Add(span)
		for wake, ok := s.core.Wake(); ok && wake.Before(end); wake, ok = s.core.Wake() {
			s.now, flushes, changes = laterOf(s.now, wake), flushes+1, changes-s.db.changes
			s.settle()
			if changes += s.db.changes; flushes > 1000 {
				break
			}
		}
		s.now = end
		return flushes, changes
	}
	follow(10 * time.Second)
	if flushes, changes := follow(2 * time.Minute); changes > 0 || flushes > 30 {
		s.t.Fatalf("with no input, the core made %d changes in %d flushes", changes, flushes)
	}
	s.checkLimits()
	s.checkReload()
}

func TestReclaimSettles(t *testing.T) {
	forEachSeed(t, map[string]string{"preempt": "requeue", "qos-weight": "100", "age": "1"}, func(s *simulation) int {
		s.addQOS("mode=" + pick(s, "requeue", "suspend"))
		s.growTree(s.IntN(2) == 0)
		for range 30 {
			options := append(s.someShape(), "account="+pick(s, s.accounts...), "qos="+pick(s, "low", "normal", "high"), "time=20")
			if _, err := s.submit(alice, s.submission(options)); api.CodeOf(err) != api.ErrLimit {
				s.require(err)
			}
			s.settle()
			s.checkLimits()
		}
		s.checkSettled()
		return s.evictions(api.StopReclaimed)
	})
}

func TestOwnersGetWhatTheyDeserve(t *testing.T) {
	forEachSeed(t, map[string]string{"preempt": "requeue", "qos-weight": "100"}, func(s *simulation) int {
		s.addQOS()
		s.growTree(false)
		s.commit()
		deserved, wanted := map[string]api.Amount{}, map[string]api.Amount{}
		var leaves []string
		for _, q := range s.view.Quotas() {
			if deserved[q.Account] = q.Deserved; len(s.core.children[q.Account]) == 0 {
				leaves = append(leaves, q.Account)
			}
		}
		if len(leaves) == 0 || deserved[api.RootAccount] > api.Units(8) {
			return 0
		}
		for range 20 {
			account := pick(s, leaves...)
			s.run("gpus=1", "account="+account, "qos="+pick(s, "low", "normal", "high"), "time=1000")
			wanted[account] += api.One
			for _, q := range s.view.Quotas() {
				if q.Used < min(q.Deserved, wanted[q.Account]) {
					s.t.Fatalf("%s wants %v, deserves %v and has %v", q.Account, wanted[q.Account], q.Deserved, q.Used)
				}
			}
		}
		s.checkSettled()
		return s.evictions(api.StopReclaimed)
	})
}
