package priority

import (
	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// Billing returns what a job is charged for each second, untruncated: its CPUs if there are no weights.
// As in Slurm, a GPU is charged twice where both "gres/gpu" and its model have a weight.
func Billing(weights api.Weights, rule model.BillingRule, tres api.TRES) float64 {
	if len(weights) == 0 {
		return tres[api.ResourceCPU].Float()
	}
	var largest, sum float64
	for _, name := range sortedNames(make([]api.ResourceName, 0, usualNames), weights) {
		term := float64(weights[name] * tres[name].Float())
		switch {
		case name == api.ResourceBilling:
		case competes(name, rule):
			largest = max(largest, term)
		default:
			sum += term
		}
	}
	return max(largest+sum, 0) // A negative weight is a discount, and never a refund.
}

// competes reports whether a resource is among those of which only the dearest is charged.
func competes(name api.ResourceName, rule model.BillingRule) bool {
	if _, generic := name.GRES(); generic {
		return rule == model.BillMax
	}
	return rule != model.BillSum && (name == api.ResourceCPU || name == api.ResourceMemory || name == api.ResourceNode)
}
