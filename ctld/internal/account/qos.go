package account

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pkg/api"
)

func (e *editor) editQOS(op api.EditOp, patch api.QOSPatch) (err error) {
	name := fold(patch.Name)
	q, exists := e.qos.Get(name)
	if err := cmp.Or(checkName("a QOS", patch.Name), checkPresence(op, exists, "QOS", name)); err != nil {
		return err
	}
	e.touched.qos.Insert(name)
	switch op {
	case api.EditDelete:
		return e.deleteQOS(name)
	case api.EditAdd:
		q = api.QOS{Name: name, Description: name, UsageFactor: 1}
	}
	if err := cmp.Or(
		setText("description", &q.Description, patch.Description),
		setNumbers(&q, patch),
		setList(&q.Flags, patch.Flags, flagName),
		setList(&q.Preempt, patch.Preempt, e.qosName),
	); err != nil {
		return err
	}
	if q.Limits, err = e.editLimits(q.Limits, patch.Limits, onQOS); err != nil {
		return err
	}
	e.qos.Set(name, q)
	if patch.Preempt != nil && e.preempts(name, name, map[string]bool{}) {
		return invalid(name, "QOS Preemption loop detected: %q would preempt itself", name)
	}
	return nil
}

func setNumbers(q *api.QOS, patch api.QOSPatch) error {
	q.PreemptMode = *cmp.Or(patch.PreemptMode, &q.PreemptMode)
	q.Priority = *cmp.Or(patch.Priority, &q.Priority)
	q.GraceSeconds = *cmp.Or(patch.GraceSeconds, &q.GraceSeconds)
	q.UsageFactor = *cmp.Or(patch.UsageFactor, &q.UsageFactor)
	if q.GraceSeconds < 0 || q.GraceSeconds > maxNumber {
		return invalid("grace_seconds", "a grace time of %d seconds is not between 0 and %d", q.GraceSeconds, maxNumber)
	}
	if inRange := q.UsageFactor >= 0 && q.UsageFactor <= maxNumber; !inRange {
		return invalid("usage_factor", "a usage factor of %g is not between 0 and %d", q.UsageFactor, maxNumber)
	}
	return nil
}

func setList[T ~string](list *[]T, edit *api.ListSet, lookUp func(string) (string, error)) error {
	if edit == nil {
		return nil
	}
	set, err := spell(*edit, lookUp)
	var names []string
	for _, name := range *list {
		names = append(names, string(name))
	}
	if *list = nil; !isEmpty(set) {
		for _, name := range derive(names, set) {
			*list = append(*list, T(name))
		}
	}
	return err
}

func flagName(name string) (string, error) {
	for _, flag := range []string{
		"DenyOnLimit", "EnforceUsageThreshold", "NoDecay", "NoReserve", "OverPartQOS", "PartitionMaxNodes",
		"PartitionMinNodes", "PartitionTimeLimit", "Relative", "RequiresReservation", "UsageFactorSafe",
	} {
		if strings.EqualFold(flag, name) {
			return flag, nil
		}
	}
	return "", invalid(name, "%.40q is not a flag of a QOS", name)
}

func (t *Tree) qosName(name string) (string, error) {
	q, exists := t.qos.Get(fold(name))
	if !exists {
		return "", notFound("QOS", name)
	}
	return q.Name, nil
}

// preempts reports whether one QOS preempts another, directly or through others.
func (t *Tree) preempts(from, to string, seen map[string]bool) bool {
	if seen[from] {
		return false
	}
	seen[from] = true
	q, _ := t.qos.Get(from)
	return slices.ContainsFunc(q.Preempt, func(next string) bool { return next == to || t.preempts(next, to, seen) })
}

// deleteQOS also takes the QOS out of every list that names it.
func (e *editor) deleteQOS(name string) error {
	if name == api.NormalQOS {
		return inUse(name, "the QOS normal cannot be deleted")
	}
	without := func(list []string) []string { return derive(list, api.ListSet{Remove: []string{name}}) }
	for _, a := range e.associations.Values() {
		if a.Policy.DefaultQOS == name {
			return inUse(name, "QOS %q is the default QOS of %s", name, describe(a.AssociationKey))
		}
		if set := a.Policy.QOS; slices.Contains(slices.Concat(set.Only, set.Add, set.Remove), name) {
			a.Policy.QOS = api.ListSet{Only: without(set.Only), Add: without(set.Add), Remove: without(set.Remove)}
			e.setAssociation(a)
		}
	}
	e.qos.Delete(name)
	for _, q := range e.qos.Values() {
		if slices.Contains(q.Preempt, name) {
			q.Preempt = without(q.Preempt)
			e.qos.Set(q.Name, q)
			e.touched.qos.Insert(q.Name)
		}
	}
	return nil
}
