package slurmtext

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// ErrLicenseChoice is the refusal of a list of licences of which any one would do.
var ErrLicenseChoice = errors.New("a choice of licenses with | cannot be made; name those that are needed")

// ParseLicenses reads NAME[@SERVER][:COUNT], parted by commas or semicolons. An equals sign may
// stand for the colon, and the counts of a name that is repeated add up. The result is never nil.
func ParseLicenses(text string) (api.TRES, error) {
	if strings.Contains(text, "|") {
		return api.TRES{}, ErrLicenseChoice
	}
	licenses := api.TRES{}
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' }) {
		name, count := strings.TrimSpace(item), "1"
		if at := strings.IndexAny(name, ":="); at >= 0 {
			name, count = name[:at], name[at+1:]
		}
		n, ok := number(count, api.MaxAmount.Whole())
		if !ok || name == "" {
			return api.TRES{}, fmt.Errorf("%q is not a license and its count, such as matlab:2", item)
		}
		if n > 0 {
			licenses.Add(api.LicenseName(name), "", api.Units(n))
		}
	}
	return licenses, nil
}

// FormatLicenses writes the licences of a vector as NAME:COUNT, in order of name.
func FormatLicenses(tres api.TRES, separator string) string {
	var items []string
	for _, resource := range slices.Sorted(maps.Keys(tres)) {
		if name, ok := resource.License(); ok {
			items = append(items, name+":"+tres[resource].String())
		}
	}
	return strings.Join(items, separator)
}

// JobLicenses writes the licences that a job asks for.
func JobLicenses(spec *api.JobSpec) string { return FormatLicenses(spec.Licenses, ",") }
