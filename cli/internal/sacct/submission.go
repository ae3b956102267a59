package sacct

import (
	"context"
	"fmt"
	"strings"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// printSubmissions answers --batch-script and --env-vars.
func (r *report) printSubmissions(ctx context.Context) error {
	title := "Batch Script for %s\n"
	if r.environment {
		title = "Environment used for %s (must be batch to display)\n"
	}
	var root api.JobID // The tasks of an array share one text.
	var text string
	for job, err := range r.jobs(ctx, false) {
		if err == nil && job.Root() != root {
			root = job.Root()
			text, err = r.submitted(ctx, job.ID)
		}
		if err != nil {
			return err
		}
		if !r.style.NoHeader {
			fmt.Fprintf(r.env.Stdout, title, job.Ref())
			fmt.Fprintln(r.env.Stdout, strings.Repeat("-", 80))
		}
		r.env.Stdout.WriteString(text)
	}
	return nil
}

// submitted returns a job's script or variables, or "NONE".
func (r *report) submitted(ctx context.Context, id api.JobID) (string, error) {
	var text strings.Builder
	var err error
	if r.environment {
		var variables []api.Bytes
		variables, err = r.client.Environment(ctx, id)
		for _, v := range variables {
			text.WriteString(string(v) + "\n")
		}
	} else {
		var script api.Bytes
		script, err = r.client.Script(ctx, id)
		text.WriteString(string(script))
	}
	if api.CodeOf(err) == api.ErrNotFound || (err == nil && text.Len() == 0) {
		return "NONE\n", nil
	}
	return text.String(), err
}
