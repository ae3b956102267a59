package slurmconf

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// maxWeight keeps any sum of weighted amounts finite.
const maxWeight = 1e18

// weights reads a list such as CPU=1.0,Mem=0.25G,GRES/gpu=2, with each name as AccountingStorageTRES spells it.
func (l *loader) weights(p pair) (weights api.Weights) {
	for _, item := range p.words() {
		name, value, _ := strings.Cut(item, "=")
		at := slices.IndexFunc(l.config.Tracked, func(t api.ResourceName) bool { return strings.EqualFold(string(t), name) })
		if at < 0 {
			l.faultf(p.at, "%s: %.60q is not in AccountingStorageTRES", p.key, name)
			continue
		}
		resource := l.config.Tracked[at]
		switch weight, ok := parseWeight(resource, value); {
		case !ok:
			l.faultf(p.at, "%s: the weight of %.60s is %.60q, which is not a number such as 2 or 0.25G", p.key, name, value)
		case resource == api.ResourceBilling:
			l.notef(p.at, "%s: billing cannot have a weight, and is ignored", p.key)
		case weights == nil:
			weights = api.Weights{resource: weight}
		default:
			weights[resource] = weight
		}
	}
	return weights
}

// parseWeight returns the weight of one unit. A suffix names the unit that the number is for, so that
// 0.25G is a quarter for each GiB. As in Slurm, one below the resource's own unit changes nothing.
func parseWeight(resource api.ResourceName, text string) (float64, bool) {
	number, power := strings.TrimSuffix(fold(text), "b"), 0
	for i, suffix := range []string{"k", "m", "g", "t", "p"} {
		if rest, found := strings.CutSuffix(number, suffix); found {
			number, power = rest, i+1
			break
		}
	}
	if resource == api.ResourceMemory || strings.HasPrefix(string(resource), "bb/") {
		power = max(power-2, 0)
	}
	weight, err := strconv.ParseFloat(number, 64)
	return math.Ldexp(weight, -10*power), err == nil && math.Abs(weight) <= maxWeight
}
