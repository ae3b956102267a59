package account

import (
	"cmp"
	"fmt"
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
		setPreemptMode(&q, patch.PreemptMode),
		setList(&q.Flags, patch.Flags, flagName),
		setList(&q.Preempt, patch.Preempt, e.qosName),
	); err != nil {
		return err
	}
	if q.Limits, err = e.editLimits(q.Limits, patch.Limits, onQOS); err != nil {
		return err
	}
	e.qos.Set(name, q)
	if patch.Preempt != nil {
		e.preemptors = append(e.preemptors, preemptor{name, e.item})
	}
	return nil
}

func setNumbers(q *api.QOS, patch api.QOSPatch) error {
	q.Priority = *cmp.Or(patch.Priority, &q.Priority)
	switch {
	case patch.ExemptSeconds == nil:
	case *patch.ExemptSeconds < 0:
		q.ExemptSeconds = nil
	default:
		q.ExemptSeconds = new(*patch.ExemptSeconds)
	}
	return cmp.Or(
		setNumber("a grace time", &q.GraceSeconds, patch.GraceSeconds),
		setNumber("an exempt time", new(int64), q.ExemptSeconds),
		setNumber("a usage factor", &q.UsageFactor, patch.UsageFactor),
		setNumber("a usage threshold", &q.UsageThreshold, patch.UsageThreshold),
		setNumber("a limit factor", &q.LimitFactor, patch.LimitFactor),
	)
}

// setNumber copies a number from a patch, if it has one.
func setNumber[T int64 | float64](what string, to, from *T) error {
	if from == nil {
		return nil
	}
	if inRange := *from >= 0 && *from <= maxNumber; !inRange {
		return invalid(fmt.Sprint(*from), "%s of %v is not between 0 and %d", what, *from, maxNumber)
	}
	*to = *from
	return nil
}

// setPreemptMode takes off to mean the cluster's action, as Slurm does: what spares
// a QOS is that no other lists it.
func setPreemptMode(q *api.QOS, mode *api.PreemptMode) error {
	if mode == nil {
		return nil
	}
	switch q.PreemptMode = *mode; mode.Action {
	case api.PreemptOff:
		q.PreemptMode.Action = ""
	case "", api.PreemptCancel, api.PreemptRequeue, api.PreemptSuspend:
	default:
		return invalid(string(mode.Action), "%.20q is not off, cancel, requeue or suspend", mode.Action)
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
	for _, flag := range api.QOSFlags() {
		if strings.EqualFold(string(flag), name) {
			return string(flag), nil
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

// A preemptor is a QOS whose Preempt list an edit set.
type preemptor struct {
	name string
	item int
}

// checkPreemption blames a loop on the last edit that had a part in it.
func (e *editor) checkPreemption() error {
	cleared := map[string]bool{}
	for _, p := range slices.Backward(e.preemptors) {
		if !cleared[p.name] && e.preempts(p.name, p.name, map[string]bool{}) {
			return blame(p.item, invalid(p.name, "QOS Preemption loop detected: %q would preempt itself", p.name))
		}
		cleared[p.name] = true
	}
	return nil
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
