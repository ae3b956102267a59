package slurmtext

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// ParseDependency reads the value of --dependency. Empty text and "0" are no
// dependency, and a bare job id means afterany.
func ParseDependency(text string) (api.Dependency, error) {
	if text == "" || text == "0" {
		return api.Dependency{}, nil
	}
	d := api.Dependency{Any: strings.Contains(text, "?")}
	separator := ","
	if d.Any {
		if separator = "?"; strings.Contains(text, ",") {
			return api.Dependency{}, fmt.Errorf(`%q mixes "," and "?"`, text)
		}
	}
	for item := range strings.SplitSeq(text, separator) {
		if err := addConditions(&d, item); err != nil {
			return api.Dependency{}, err
		}
	}
	return d, nil
}

// addConditions reads "KIND:JOB[:JOB...]", "singleton" or "JOB".
func addConditions(d *api.Dependency, item string) error {
	name, jobs, typed := strings.Cut(item, ":")
	kind := api.ConditionKind(strings.ToLower(name))
	switch {
	case kind == api.Singleton && !typed:
		return addCondition(d, api.Condition{Kind: kind})
	case !typed && item != "" && isDigit(item[0]):
		kind, jobs = api.AfterAny, item
	case kind == "afterburstbuffer": // There is never a burst buffer to wait for.
		kind = api.AfterAny
	case kind != api.After && kind != api.AfterAny && kind != api.AfterOK && kind != api.AfterNotOK && kind != api.AfterCorr:
		return fmt.Errorf("%q is not a dependency such as afterok:JOB or singleton", item)
	}
	for job := range strings.SplitSeq(jobs, ":") {
		if err := addJob(d, kind, job); err != nil {
			return fmt.Errorf("in %q, %w", item, err)
		}
	}
	return nil
}

// addJob reads "JOB[+MINUTES]", where JOB may name tasks of an array.
func addJob(d *api.Dependency, kind api.ConditionKind, text string) error {
	job, delay, delayed := strings.Cut(text, "+")
	ref, err := api.ParseJobRef(job)
	if err != nil {
		return err
	}
	c := api.Condition{Kind: kind, Job: ref.ID}
	if delayed {
		minutes, ok := number(delay, int64(api.Unlimited)-1)
		if !ok || kind != api.After {
			return fmt.Errorf("%q is not a delay: only after:JOB takes one, in whole minutes", "+"+delay)
		}
		c.Delay = api.Minutes(minutes)
	}
	if ref.Tasks.IsZero() {
		return addCondition(d, c)
	}
	for task := range ref.Tasks.All() {
		c.Task = &task
		if err := addCondition(d, c); err != nil {
			return err
		}
	}
	return nil
}

func addCondition(d *api.Dependency, c api.Condition) error {
	if len(d.Conditions) == api.MaxDependencies {
		return fmt.Errorf("a job may wait for at most %d others", api.MaxDependencies)
	}
	d.Conditions = append(d.Conditions, c)
	return nil
}

// FormatDependency writes what a job still waits for, as squeue and scontrol do:
// "afterok:7(unfulfilled),afterany:8_*(failed)". It is empty if there is nothing.
func FormatDependency(d api.Dependency) string {
	separator := ","
	if d.Any {
		separator = "?"
	}
	items := make([]string, len(d.Conditions))
	for i, c := range d.Conditions {
		state := "(unfulfilled)"
		if c.Failed {
			state = "(failed)"
		}
		items[i] = formatCondition(c) + state
	}
	return strings.Join(items, separator)
}

func formatCondition(c api.Condition) string {
	if c.Kind == api.Singleton {
		return string(c.Kind)
	}
	text := string(c.Kind) + ":" + c.Job.String()
	if c.Task != nil {
		text += "_" + strconv.Itoa(*c.Task)
	} else if c.WholeArray {
		text += "_*"
	}
	if c.Delay > 0 {
		text += "+" + strconv.Itoa(int(c.Delay))
	}
	return text
}
