package leader_test

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice-hpc/sluice/ctld/internal/cluster"
	"github.com/sluice-hpc/sluice/ctld/internal/leader"
	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/internal/nodeproto"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// rig is a leader on a pretend clock, with a store and an outbox that a test can hold up and look into.
type rig struct {
	*leader.Leader
	t *testing.T

	mu       sync.Mutex
	trouble  func(model.Commit) error // What the next commits meet.
	state    model.State
	jobs     map[api.JobID]*model.Job
	setAside []api.JobID
	commits  int
	launches int
}

func (r *rig) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (*rig) Acquire(context.Context) error { return nil }

func (r *rig) Load(context.Context, time.Time) (state *model.State, _ error) {
	r.locked(func() {
		r.state.Epoch++
		state = &model.State{Epoch: r.state.Epoch, Counters: r.state.Counters, Jobs: slices.Collect(maps.Values(r.jobs))}
	})
	return state, nil
}

func (r *rig) Commit(_ context.Context, c model.Commit) (err error) {
	r.locked(func() {
		if r.trouble != nil {
			if err = r.trouble(c); err != nil {
				return
			}
		}
		r.state.Counters = c.Counters
		r.commits++
		for _, change := range c.Changes {
			if job, ok := change.(*model.Job); ok {
				r.jobs[job.ID] = job
			}
		}
	})
	return err
}

func (r *rig) SetAside(_ context.Context, job api.JobID, _ error) error {
	r.locked(func() {
		delete(r.jobs, job)
		r.setAside = append(r.setAside, job)
	})
	return nil
}

func (r *rig) Deliver(orders []cluster.Order) {
	for _, order := range orders {
		if order.Message.Launch != nil {
			r.locked(func() { r.launches++ })
		}
	}
}

func (*rig) Reset() {}

// withRig runs a test with one idle node. prepare may fill the store first.
func withRig(t *testing.T, prepare, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		config := &model.Config{
			Unit: model.UnitCPU, MaxJobCount: 100, NodeTimeout: time.Minute,
			Nodes:      []model.NodeConfig{{NodeSpec: api.NodeSpec{Name: "n1", CPUs: 8, MemoryMiB: 100}}},
			Partitions: []api.Partition{{Name: "p", AllNodes: true, Default: true, State: api.PartitionUp, MaxTime: api.Unlimited}},
		}
		r := &rig{t: t, jobs: map[api.JobID]*model.Job{}}
		if prepare != nil {
			prepare(r)
		}
		r.Leader = leader.New(r, config, slog.New(slog.DiscardHandler))
		go r.Run(t.Context(), r)
		r.connect()
		test(r)
	})
}

func (r *rig) connect() {
	r.Post(r.t.Context(), cluster.Connected{Node: "n1", Session: 1, Hello: nodeproto.Hello{Version: nodeproto.Version, Incarnation: "first"}})
	time.Sleep(time.Second)
}

var user = cluster.Caller{Identity: api.Identity{User: "u1"}, Trust: cluster.TrustUser}

// submit sends a job, and returns where its answer will come.
func (r *rig) submit(name api.Bytes, hold bool) <-chan error {
	answer := make(chan error, 1)
	go func() {
		_, err := leader.Do(r.t.Context(), r.Leader, cluster.Submit{
			Caller: user, Submission: api.Submission{Spec: api.JobSpec{Name: name}, Hold: hold},
			Script: model.NewBlob(nil), Arguments: model.Pack(nil), Environment: model.Pack(nil),
		})
		answer <- err
	}()
	synctest.Wait()
	return answer
}

func (r *rig) queue() (names []api.Bytes) {
	view, err := r.View(r.t.Context())
	if err != nil {
		r.t.Fatal(err)
	}
	list, _ := view.Jobs(time.Now(), user, api.JobQuery{})
	for _, job := range list.Jobs {
		names = append(names, job.Spec.Name)
	}
	return names
}

func (r *rig) meet(trouble func(model.Commit) error) { r.locked(func() { r.trouble = trouble }) }

func away(model.Commit) error { return errors.New("connection refused") }

// rejecting is a database that will not take the records that match.
func rejecting(bad func(*model.Job) bool) func(model.Commit) error {
	return func(c model.Commit) error {
		for i, change := range c.Changes {
			if job, ok := change.(*model.Job); ok && bad(job) {
				return &model.RejectedError{Change: i, Cause: errors.New("no")}
			}
		}
		return nil
	}
}

func TestNothingGetsOutBeforeItsCommitAndWaitingInputsShareOne(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.meet(away)
		answers := []<-chan error{r.submit("a", false), r.submit("b", false), r.submit("c", false)}
		time.Sleep(time.Hour)
		var before int
		r.locked(func() {
			if before = r.commits; r.launches > 0 || len(answers[0]) > 0 {
				t.Errorf("with the database away there were %d launches and %d answers", r.launches, len(answers[0]))
			}
		})
		if queue := r.queue(); len(queue) > 0 {
			t.Errorf("with the database away the queue showed %v", queue)
		}
		r.meet(nil)
		for _, answer := range answers {
			if err := <-answer; err != nil {
				t.Error(err)
			}
		}
		r.locked(func() {
			if r.launches != 3 || r.commits != before+2 {
				t.Errorf("there were %d launches in %d commits, and should be 3 in 2", r.launches, r.commits-before)
			}
		})
	})
}

func TestARejectedRequestIsRefusedAndOthersMayRepeat(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.meet(away)
		first, innocent, bad := r.submit("first", true), r.submit("innocent", true), r.submit("bad", true)
		r.meet(rejecting(func(job *model.Job) bool { return job.Spec.Name == "bad" }))
		got := []api.ErrorCode{api.CodeOf(<-first), api.CodeOf(<-innocent), api.CodeOf(<-bad), api.CodeOf(<-r.submit("innocent", true))}
		if want := []api.ErrorCode{"", api.ErrUnavailable, api.ErrInternal, ""}; !slices.Equal(got, want) {
			t.Errorf("the answers were %q, and should be %q", got, want)
		}
		if queue := r.queue(); !slices.Equal(queue, []api.Bytes{"first", "innocent"}) {
			t.Errorf("the queue is %v", queue)
		}
	})
}

func stored(id api.JobID, name api.Bytes) *model.Job {
	spec := &api.JobSpec{Name: name, Partitions: []string{"p"}, Components: []api.Component{{}}, TimeLimit: api.Unlimited, Requeue: new(true)}
	return &model.Job{ID: id, State: api.JobPending, Spec: spec}
}

func TestAStoredJobThatEndsEveryTermIsSetAside(t *testing.T) {
	for name, spoil := range map[string]func(*rig){
		"its start cannot be committed": func(r *rig) { r.trouble = rejecting(func(job *model.Job) bool { return job.ID == 1 }) },
		"it breaks the core":            func(r *rig) { r.jobs[1].Array = &api.Array{Job: 1} },
	} {
		t.Run(name, func(t *testing.T) {
			prepare := func(r *rig) {
				r.jobs[1], r.jobs[2], r.state.Counters.NextJob = stored(1, "bad"), stored(2, "good"), 3
				spoil(r)
			}
			withRig(t, prepare, func(r *rig) {
				r.connect()
				queue := r.queue()
				r.locked(func() {
					if !slices.Equal(r.setAside, []api.JobID{1}) || !slices.Equal(queue, []api.Bytes{"good"}) || r.jobs[2].State != api.JobRunning {
						t.Errorf("%v were set aside, the queue is %v and the good job is %s", r.setAside, queue, r.jobs[2].State)
					}
				})
			})
		})
	}
}

func TestADeposedLeaderActsOnNothingAndLoadsAgain(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.meet(func(model.Commit) error {
			r.trouble = nil
			return model.ErrDeposed
		})
		if err := <-r.submit("a", false); err == nil {
			t.Error("the job was acknowledged")
		}
		queue := r.queue()
		r.locked(func() {
			if len(queue) > 0 || r.launches > 0 || r.state.Epoch != 2 {
				t.Errorf("the queue is %v after %d launches, at epoch %d", queue, r.launches, r.state.Epoch)
			}
		})
	})
}
