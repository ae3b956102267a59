package leader

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/ctld/internal/cluster"
	"github.com/sluice-hpc/sluice/internal/daemon"
	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

const (
	// A batch stops taking inputs at either bound, as when the database is away.
	maxBatchRequests = 4096
	maxBatchChanges  = 50_000

	// The loop wakes every pulse. If it finds that stall has gone by without its
	// listening, the controller was frozen or full, and no node is to blame for its silence.
	pulse = 250 * time.Millisecond
	stall = time.Second

	commitTimeout = time.Minute // Of one try.
)

// term is the life of one core.
type term struct {
	*Leader
	core   *cluster.Cluster
	outbox Outbox

	filling  []*request // Applied, and not yet flushed.
	listened time.Time

	// The batch that is being committed, if committed is not nil.
	batch     cluster.Batch
	flushed   []*request
	committed chan error
}

// poisonError ends a term because of a stored job that would end every later one too.
type poisonError struct {
	error
	job api.JobID
}

func (e *poisonError) Unwrap() error { return e.error }

// now is the core's clock. The database keeps microseconds.
func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

// term returns nil if the core resigned.
func (l *Leader) term(ctx context.Context, outbox Outbox) error {
	state, err := l.store.Load(ctx, now().Add(-l.config.Retention()))
	if err != nil {
		return err
	}
	core, err := cluster.New(now(), l.config, state)
	if core == nil {
		return poison(err)
	}
	if err != nil {
		l.log.Error("some stored records were left out", "cause", err)
	}
	l.log.Info("leading", "epoch", state.Epoch, "jobs", len(state.Jobs))
	t := &term{Leader: l, core: core, outbox: outbox, listened: now()}
	err = t.run(ctx)
	if t.committed != nil { // The batch before the fault is sound, and may well be stored.
		err = errors.Join(err, t.settle(<-t.committed))
	}
	answer(t.filling, api.Errorf(api.ErrUnavailable, "the controller is restarting"))
	return err
}

func (t *term) run(ctx context.Context) error {
	timer := time.NewTimer(pulse)
	defer timer.Stop()
	err := t.flush(ctx)
	for err == nil && (t.committed != nil || !t.batch.Resign) {
		if t.committed == nil && t.due() {
			if err = t.flush(ctx); err != nil {
				break
			}
		}
		err = t.wait(ctx, timer)
	}
	return err
}

func (t *term) full() bool {
	return len(t.filling) >= maxBatchRequests || t.core.Unflushed() >= maxBatchChanges
}

func (t *term) due() bool {
	wake, ok := t.core.Wake()
	return len(t.filling) > 0 || (ok && !wake.After(now()))
}

// wait handles whatever happens next: inputs, the end of a commit, or time.
func (t *term) wait(ctx context.Context, timer *time.Timer) (err error) {
	delay, requests := pulse, t.requests
	if t.full() {
		requests = nil
	}
	if wake, ok := t.core.Wake(); ok && t.committed == nil {
		delay = min(delay, wake.Sub(now()))
	}
	timer.Reset(delay)
	select {
	case r := <-requests:
		err = t.take(r)
		for err == nil && len(requests) > 0 && !t.full() {
			err = t.take(<-requests)
		}
	case outcome := <-t.committed:
		err = t.settle(outcome)
	case <-timer.C:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err == nil && requests != nil {
		err = t.listen(now())
	}
	return err
}

// listen notes that the controller is listening at a moment, and tells the core if it has not been.
func (t *term) listen(at time.Time) (err error) {
	if at.Sub(t.listened) > stall {
		_, err = cluster.Apply(t.core, at, cluster.Stalled{})
	}
	t.listened = at
	return err
}

// take applies a request, unless its caller has given up.
func (t *term) take(r *request) error {
	select {
	case <-r.abandoned:
		return nil
	default:
	}
	r.from = t.core.Unflushed()
	r.verdict = r.apply(t.core, now())
	r.to = t.core.Unflushed()
	broken, ok := errors.AsType[*cluster.BrokenError](r.verdict)
	switch {
	case !ok:
		t.filling = append(t.filling, r)
		return nil
	case r.done == nil:
		return poison(broken)
	default:
		refuse([]*request{r}, broken)
		return broken
	}
}

// flush closes the batch that has been filling and begins to commit it.
func (t *term) flush(ctx context.Context) error {
	at := now()
	if err := t.listen(at); err != nil {
		return err
	}
	batch, err := t.core.Flush(at)
	t.batch, t.flushed, t.filling = batch, t.filling, nil
	switch {
	case err != nil:
		refuse(t.flushed, err) // Any of them may be the cause, so none is to be repeated.
		return poison(err)
	case len(batch.Changes) == 0:
		return t.settle(nil)
	}
	committed := make(chan error, 1)
	t.committed = committed
	go func() { committed <- t.commit(ctx, batch.Commit) }()
	return nil
}

// commit tries until it knows the outcome, however long the database is away.
func (t *term) commit(ctx context.Context, c model.Commit) error {
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		// Stopping the controller lets the try that is under way finish.
		try, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
		err := t.store.Commit(try, c)
		cancel()
		if _, rejected := errors.AsType[*model.RejectedError](err); err == nil || rejected || errors.Is(err, model.ErrDeposed) {
			return err
		}
		t.log.Error("cannot commit; trying again", "cause", err)
		if !daemon.Sleep(ctx, pause) {
			return err
		}
	}
}

// settle acts on the outcome of the batch's commit.
func (t *term) settle(outcome error) error {
	t.committed = nil
	if outcome == nil {
		// The view comes first, so that whoever gets an answer finds it in the queue.
		t.publish(t.batch.View)
		t.outbox.Deliver(t.batch.Orders)
		answer(t.flushed, nil)
		return nil
	}
	rejected, ok := errors.AsType[*model.RejectedError](outcome)
	if !ok {
		answer(t.flushed, api.Errorf(api.ErrInterrupted, "the database has not confirmed the request"))
		return outcome
	}
	culprit := slices.IndexFunc(t.flushed, func(r *request) bool {
		return r.done != nil && r.from <= rejected.Change && rejected.Change < r.to
	})
	if culprit >= 0 {
		refuse(t.flushed[culprit:culprit+1], outcome)
		answer(slices.Delete(t.flushed, culprit, culprit+1), api.Errorf(api.ErrUnavailable, "the controller is restarting"))
		return outcome
	}
	refuse(t.flushed, outcome)
	switch change := t.batch.Changes[rejected.Change].(type) {
	case *model.Job:
		return &poisonError{outcome, change.ID}
	case *model.Step:
		return &poisonError{outcome, change.Job}
	default:
		return outcome
	}
}

// poison blames a failure of the core, which no caller brought about, on the job that it was working on.
func poison(err error) error {
	if broken, ok := errors.AsType[*cluster.BrokenError](err); ok && broken.Job != 0 {
		return &poisonError{err, broken.Job}
	}
	return err
}

// answer gives each waiting caller an error or, if that is nil, its own verdict.
func answer(requests []*request, err error) {
	for _, r := range requests {
		if r.done != nil {
			r.done <- cmp.Or(err, r.verdict)
		}
	}
}

// refuse tells callers that their requests had no effect and must not be repeated.
func refuse(requests []*request, cause error) {
	answer(requests, api.Errorf(api.ErrInternal, "the request was not carried out: %v", cause))
}
