package show

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/cli/internal/listing"
	"github.com/sluice-hpc/sluice/pkg/api"
)

func (v *view) licenses(ctx context.Context, name string) error {
	list, err := v.client.Licenses(ctx)
	if err != nil {
		return loadError("slurm_load_license", err)
	}
	if len(list) == 0 {
		fmt.Fprintln(v.env.Stdout, "No licenses configured in Slurm.")
		return nil
	}
	if list = slices.DeleteFunc(list, func(l api.License) bool { return name != "" && l.Name != name }); len(list) == 0 {
		return listing.Errorf("query %q matched zero licenses.", name)
	}
	gap := "\n    "
	if v.OneLiner {
		gap = " "
	}
	for _, l := range list {
		fmt.Fprintf(v.env.Stdout, "LicenseName=%s%sTotal=%d Used=%d Free=%d Reserved=%d Remote=no\n",
			l.Name, gap, l.Total, l.Used, max(0, l.Total-l.Used), l.Reserved)
	}
	return nil
}

// trackedLicenses returns the totals that count among every partition's resources. Most clusters track none, and are not asked.
func (v *view) trackedLicenses(ctx context.Context) (api.TRES, error) {
	totals := api.TRES{}
	isLicense := func(resource api.ResourceName) bool {
		_, is := resource.License()
		return is
	}
	if !slices.ContainsFunc(v.style.Tracked, isLicense) {
		return totals, nil
	}
	list, err := v.client.Licenses(ctx)
	for _, l := range list {
		totals[api.LicenseName(l.Name)] = api.Units(l.Total)
	}
	return totals, err
}
