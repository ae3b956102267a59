package slurmtext

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// ErrLicenseChoice is the refusal of a list of licences of which any one would do.
var ErrLicenseChoice = errors.New("a choice of licenses with | cannot be made; name those that are needed")

// ParseLicenses reads NAME[@SERVER][:COUNT], parted by commas or semicolons. An equals sign may
// stand for the colon, and the counts of a name that is repeated add up. The result is never nil.
func ParseLicenses(text string) (api.Licenses, error) {
	licenses := api.Licenses{}
	if strings.Contains(text, "|") {
		return licenses, ErrLicenseChoice
	}
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' }) {
		name, count := strings.TrimSpace(item), "1"
		at := strings.IndexAny(name, ":=")
		if at >= 0 {
			name, count = name[:at], name[at+1:]
		}
		n, ok := number(count, api.MaxAmount.Whole())
		switch {
		case !ok || name == "":
			return api.Licenses{}, fmt.Errorf("%q is not a license and its count, such as matlab:2", item)
		case len(licenses) == api.MaxLicenses && licenses.Count(name) == 0:
			return api.Licenses{}, fmt.Errorf("there are more than %d kinds of license", api.MaxLicenses)
		case at < 0 && licenses.Count(name) == 0:
			licenses = append(licenses, api.LicenseCount{Name: name, Count: 1, Implied: true})
		case n > 0:
			licenses = licenses.With(name, min(licenses.Count(name)+n, api.MaxAmount.Whole()))
		}
	}
	return licenses, nil
}

// FormatLicenses writes a list as it was typed.
func FormatLicenses(licenses api.Licenses) string {
	items := make([]string, len(licenses))
	for i, l := range licenses {
		if items[i] = l.Name; !l.Implied || l.Count != 1 {
			items[i] += fmt.Sprint(":", l.Count)
		}
	}
	return strings.Join(items, ",")
}

// FormatHeldLicenses writes those that a job or a reservation holds, each with its count.
func FormatHeldLicenses(licenses api.Licenses) string {
	items := make([]string, len(licenses))
	for i, l := range licenses {
		items[i] = fmt.Sprint(l.Name, ":", l.Count)
	}
	return strings.Join(items, ";")
}
