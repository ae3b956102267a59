// Package leader drives the core: it feeds it inputs, commits what they change,
// and only then lets their effects out.
//
// One goroutine owns the core. While one batch commits the next one fills, so
// a busy cluster commits many inputs at once and an idle one waits on no timer.
// Whenever memory and the database might disagree, the term ends: the core is
// dropped, and the next term loads it again under a higher epoch.
package leader

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/sluice-hpc/sluice/ctld/internal/cluster"
	"github.com/sluice-hpc/sluice/internal/daemon"
	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// Store is the database as a leader uses it; package accounting has the contracts.
type Store interface {
	Acquire(ctx context.Context) error
	Load(ctx context.Context, since time.Time) (*model.State, error)
	Commit(ctx context.Context, c model.Commit) error
	SetAside(ctx context.Context, job api.JobID, cause error) error
}

// Outbox carries orders to the nodes. Neither method may block.
type Outbox interface {
	Deliver(orders []cluster.Order)
	// Reset closes every stream, so that each node greets the next term afresh.
	Reset()
}

// Leader runs terms, one after another.
type Leader struct {
	store  Store
	config *model.Config
	log    *slog.Logger

	requests chan *request
	latest   atomic.Pointer[published]
}

// published is a committed view, or none between terms. replaced is closed when there is a newer one.
type published struct {
	view     *cluster.View
	replaced chan struct{}
}

// request is an input on its way through the core and the commit.
type request struct {
	apply func(c *cluster.Cluster, now time.Time) error
	// done gets the verdict once it is durable. It is nil for an event, which nobody waits for.
	done      chan error
	abandoned <-chan struct{} // Closed if its caller gives up.

	verdict  error
	from, to int // The changes that it made, by their positions in the batch.
}

// queuedRequests is how many inputs may wait for the core. Past that, senders wait too.
const queuedRequests = 1024

// New returns a leader that does nothing until it is Run.
func New(store Store, config *model.Config, log *slog.Logger) *Leader {
	l := &Leader{store: store, config: config, log: log, requests: make(chan *request, queuedRequests)}
	l.latest.Store(&published{replaced: make(chan struct{})})
	return l
}

// Do applies an input and returns its answer once that is durable. If ctx ends
// first the code is api.ErrUnavailable when the input certainly had no effect,
// and api.ErrInterrupted when it may yet have.
func Do[R any](ctx context.Context, l *Leader, in cluster.Input[R]) (R, error) {
	var answer, none R
	r := &request{abandoned: ctx.Done(), done: make(chan error, 1), apply: func(c *cluster.Cluster, now time.Time) (err error) {
		answer, err = cluster.Apply(c, now, in)
		return err
	}}
	select {
	case l.requests <- r:
	case <-ctx.Done():
		return none, api.Errorf(api.ErrUnavailable, "the controller is too busy, or its database is away")
	}
	select {
	case err := <-r.done:
		return answer, err
	case <-ctx.Done():
		return none, api.Errorf(api.ErrInterrupted, "the database has not confirmed the request")
	}
}

// Post queues an event, in order with the others that its goroutine posts.
func (l *Leader) Post(ctx context.Context, event cluster.Input[cluster.Done]) {
	r := &request{apply: func(c *cluster.Cluster, now time.Time) error {
		_, err := cluster.Apply(c, now, event)
		return err
	}}
	select {
	case l.requests <- r:
	case <-ctx.Done():
	}
}

// View returns the latest committed state, waiting for a term to begin if none has.
func (l *Leader) View(ctx context.Context) (*cluster.View, error) {
	return l.Await(ctx, func(*cluster.View) bool { return true })
}

// Await returns the first committed state, from the latest on, that satisfies a condition.
func (l *Leader) Await(ctx context.Context, satisfies func(*cluster.View) bool) (*cluster.View, error) {
	for {
		p := l.latest.Load()
		if p.view != nil && satisfies(p.view) {
			return p.view, nil
		}
		select {
		case <-p.replaced:
		case <-ctx.Done():
			return nil, api.Errorf(api.ErrUnavailable, "the controller is not ready")
		}
	}
}

func (l *Leader) publish(view *cluster.View) {
	if view != nil {
		l.config = view.Config()
	}
	close(l.latest.Swap(&published{view, make(chan struct{})}).replaced)
}

// Run leads until ctx ends. The store must have been acquired.
func (l *Leader) Run(ctx context.Context, outbox Outbox) {
	for {
		began := time.Now()
		err := l.term(ctx, outbox)
		l.publish(nil)
		outbox.Reset()
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			l.log.Error("reloading the state from the database", "cause", err)
		}
		if broken, ok := errors.AsType[*cluster.BrokenError](err); ok {
			l.log.Error("the core failed", "job", broken.Job, "stack", string(broken.Stack))
		}
		// A fault that comes straight back must not become a busy loop.
		for pause := 100*time.Millisecond - time.Since(began); daemon.Sleep(ctx, pause); pause = time.Second {
			if failure := l.recover(ctx, err); failure == nil {
				break
			} else if ctx.Err() == nil {
				l.log.Error("cannot take the lead", "cause", failure)
			}
		}
	}
}

// recover takes the lead again, and sets aside the job that ended the last term, if one did.
func (l *Leader) recover(ctx context.Context, cause error) error {
	if err := l.store.Acquire(ctx); err != nil {
		return err
	}
	if poison, ok := errors.AsType[*poisonError](cause); ok {
		return l.store.SetAside(ctx, poison.job, poison.error)
	}
	return nil
}
