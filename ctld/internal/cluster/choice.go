package cluster

import (
	"encoding/json"
	"iter"

	"github.com/sluice-hpc/sluice/ctld/internal/account"
	"github.com/sluice-hpc/sluice/ctld/internal/sched"
	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// shapeOf returns a spec's sched.Key.Shape.
func shapeOf(spec *api.JobSpec) string {
	shape, err := json.Marshal(struct {
		Components []api.Component
		Licenses   api.Licenses
	}{spec.Components, spec.Licenses})
	if err != nil {
		panic(err)
	}
	return string(shape)
}

// choices yields a key for each partition and QOS that a job may run in. One
// that has started, or that others have been evicted for, has made its choice.
func choices(job *model.Job, shape string) iter.Seq[sched.Key] {
	spec := job.Spec
	key := sched.Key{
		User: job.Owner.User, Account: spec.Account, Reservation: spec.Reservation, Shape: shape,
		TimeLimit: spec.TimeLimit, TimeMin: spec.TimeMin, Deadline: spec.Deadline, Waived: job.Waived,
		Nice: spec.Nice, Site: spec.SiteFactor, Fixed: spec.Priority, NoPreempt: spec.NoPreempt, Reclaimed: job.Reclaimed,
	}
	if job.Array != nil && job.Array.Limit > 0 {
		key.Array, key.ArrayLimit = job.Array.Job, job.Array.Limit
	}
	partitions, qos := spec.Partitions, spec.QOSChoices
	if len(qos) == 0 || job.Partition != "" {
		qos = []string{spec.QOS}
	}
	if job.Claim != nil {
		key.Claimant, partitions, qos = job.ID, []string{job.Claim.Partition}, []string{job.Claim.QOS}
	} else if job.Partition != "" {
		partitions = []string{job.Partition}
	}
	return func(yield func(sched.Key) bool) {
		key := key
		for _, key.Partition = range partitions {
			for _, key.QOS = range qos {
				if !yield(key) {
					return
				}
				key.Choice++
			}
		}
	}
}

func chargeIn(key sched.Key) account.Charge {
	return account.Charge{User: key.User, Account: key.Account, Partition: key.Partition, QOS: key.QOS}
}
