package priority

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

func TestBillingOfTheDocumentedJobs(t *testing.T) {
	weights := api.Weights{"cpu": 1, "mem": 0.25 / 1024, "gres/gpu": 2, "license/licA": 1.5}
	for _, c := range []struct {
		cpus, gib, gpus, licences int64
		want                      [3]float64 // By rule.
	}{
		{cpus: 1, gib: 8, want: [3]float64{3, 2, 2}},
		{cpus: 1, gib: 8, licences: 1, want: [3]float64{4.5, 3.5, 3.5}},
		{cpus: 1, gib: 10, licences: 1, want: [3]float64{5, 4, 4}},
		{cpus: 1, gib: 60, want: [3]float64{16, 15, 15}},
		{cpus: 16, gib: 1, want: [3]float64{16.25, 16, 16}},
		{cpus: 16, gib: 60, want: [3]float64{31, 16, 16}},
		// Slurm's page prints 3 for MAX_TRES_GRES, against its own rule of 2 + max(1, 2).
		{cpus: 1, gib: 8, gpus: 1, want: [3]float64{5, 2, 4}},
	} {
		tres := api.TRES{"cpu": api.Units(c.cpus), "mem": api.Units(c.gib * 1024), "license/licA": api.Units(c.licences)}
		tres.Add(api.ResourceGPU, "a100", api.Units(c.gpus))
		for rule, want := range c.want {
			if got := Billing(weights, model.BillingRule(rule), tres); got != want {
				t.Errorf("%+v under rule %d: got %v", c, rule, got)
			}
		}
		if got := Billing(nil, model.BillSum, tres); got != float64(c.cpus) {
			t.Errorf("%+v without weights: got %v", c, got)
		}
	}
}

func TestRulesAreOrderedAndRepeatable(t *testing.T) {
	names := []api.ResourceName{"cpu", "mem", "node", "gres/gpu", "gres/gpu:a100", "license/a", "license/b", "billing", "fs/disk"}
	rapid.Check(t, func(t *rapid.T) {
		weights, tres := api.Weights{}, api.TRES{}
		for _, name := range names {
			weights[name] = rapid.Float64Range(0, 10).Draw(t, fmt.Sprint("weight of ", name))
			tres[name] = api.Units(rapid.Int64Range(0, 1000).Draw(t, string(name)))
		}
		largest, plusGRES := Billing(weights, model.BillMax, tres), Billing(weights, model.BillMaxPlusGRES, tres)
		sum := Billing(weights, model.BillSum, tres)
		if largest > plusGRES+1e-9 || plusGRES > sum+1e-9 {
			t.Fatalf("MAX_TRES %v, MAX_TRES_GRES %v, sum %v", largest, plusGRES, sum)
		}
		if again := Billing(weights, model.BillSum, tres); again != sum {
			t.Fatalf("%v, and then %v", sum, again)
		}
	})
}
