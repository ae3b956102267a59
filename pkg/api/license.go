package api

import "slices"

// Licenses is what a job or a reservation asks for, in the order in which it was written. No name comes twice.
type Licenses []LicenseCount

// LicenseCount is a number of one licence.
type LicenseCount struct {
	Name  string `json:"name"` // Without "license/".
	Count int64  `json:"count"`
	// Implied says that the count, 1, was left unwritten. Slurm shows the list as it was typed.
	Implied bool `json:"implied,omitempty"`
}

// Count returns how many of a licence the list has.
func (l Licenses) Count(name string) int64 {
	if at := slices.IndexFunc(l, func(c LicenseCount) bool { return c.Name == name }); at >= 0 {
		return l[at].Count
	}
	return 0
}

// With returns a copy of the list that has so many of a licence.
func (l Licenses) With(name string, count int64) Licenses {
	if at := slices.IndexFunc(l, func(c LicenseCount) bool { return c.Name == name }); at >= 0 {
		return slices.Replace(slices.Clone(l), at, at+1, LicenseCount{Name: name, Count: count})
	}
	return append(slices.Clip(l), LicenseCount{Name: name, Count: count})
}

// TRES returns the licences as a new vector of resources.
func (l Licenses) TRES() TRES {
	tres := make(TRES, len(l))
	for _, c := range l {
		tres[LicenseName(c.Name)] = Units(c.Count)
	}
	return tres
}

// License is how a licence stands.
type License struct {
	Name     string `json:"name"` // Without "license/".
	Total    int64  `json:"total"`
	Used     int64  `json:"used"`
	Reserved int64  `json:"reserved"` // By the reservations that are active.
}
