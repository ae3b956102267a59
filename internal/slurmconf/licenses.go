package slurmconf

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// readLicenses reads a list such as matlab:2,ansys. As in Slurm, names keep their case and a repeated one adds up.
func (l *loader) readLicenses() {
	p := l.cluster["Licenses"]
	for _, item := range strings.FieldsFunc(p.value, func(r rune) bool { return r == ',' || r == ';' }) {
		name, count := item, "1"
		if at := strings.IndexAny(item, ":="); at >= 0 {
			name, count = item[:at], item[at+1:]
		}
		n, err := strconv.ParseUint(count, 10, 31)
		switch {
		case name == "" || strings.ContainsFunc(name, unicode.IsSpace):
			l.faultf(p.at, "%s: %.60q is not the name of a licence, which has no spaces", p.key, name)
		case err != nil:
			l.faultf(p.at, "%s: the count of %.60s is %.60q, which is not a number", p.key, name, count)
		default:
			if l.config.Licenses == nil {
				l.config.Licenses = api.TRES{}
			}
			l.config.Licenses.Add(api.LicenseName(name), "", api.Units(int64(n)))
		}
	}
}
