package cluster

import (
	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// When a loss is accepted the counters jump this far past the highest that any
// node has shown, to clear those that only absent nodes, or only users, have seen.
const (
	rewindIDMargin    = 100_000
	rewindEpochMargin = 1000
)

// checkMark looks at the first word from a node in this term. Nothing that it
// has seen can be from this term, so if any of it is new to the database as the
// term found it, the database has gone back in time.
func (c *Cluster) checkMark(name string, mark model.Mark) {
	if mark.Epoch < c.epoch && mark.Job < max(c.loaded.NextJob, 1) && mark.Run < max(c.loaded.NextRun, 1) {
		return
	}
	if c.batch.Resign {
		return
	}
	rewind := &model.Rewind{Node: name, Mark: mark}
	if c.rewind != nil {
		if rewind.Mark = mark.Max(c.rewind.Mark); rewind.Mark == c.rewind.Mark {
			return
		}
	}
	c.rewind = rewind
	c.store(rewind)
	c.queue.Reconsider()
}

// requireIntact refuses to take, start or kill jobs while the database is behind the nodes.
func (c *Cluster) requireIntact() error {
	if c.rewind == nil {
		return nil
	}
	return api.Errorf(api.ErrRewound,
		`the database is behind what node %s has seen; restore a later copy, or run "sluice accept-loss"`, c.rewind.Node)
}

// AcceptLoss lets a cluster whose database went back in time run again, in a new term.
type AcceptLoss struct{ Caller Caller }

func (in AcceptLoss) apply(c *Cluster) (Done, error) {
	if err := c.Require(in.Caller, api.LevelAdmin); err != nil {
		return Done{}, err
	}
	if c.rewind == nil || c.batch.Resign {
		return Done{}, api.Errorf(api.ErrInvalid, "no node has seen more than the database holds, so there is no loss to accept")
	}
	seen := c.rewind.Mark.Max(model.Mark{Epoch: c.epoch, Job: c.counters.NextJob, Run: c.counters.NextRun})
	c.counters = model.Counters{
		NextJob: seen.Job + rewindIDMargin, NextRun: seen.Run + rewindIDMargin, EpochFloor: seen.Epoch + rewindEpochMargin,
	}
	// c.rewind stays set, so that nothing happens in what is left of this term.
	c.store(model.Deletion(c.rewind.Key()))
	c.batch.Resign = true
	return Done{}, nil
}
