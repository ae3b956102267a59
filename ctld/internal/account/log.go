package account

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// Log returns the entries, less their time and actor, for some edits of a tree and the
// difference that they made. What an edit left as it was is not logged, and what it
// changed in passing is.
func Log(before *Tree, d Diff, edits []api.AccountEdit) []api.Transaction {
	var l log
	for _, q := range d.Put.QOS {
		old, existed := before.qos.Get(q.Name)
		l.put(api.Transaction{Entity: api.EntityQOS, QOS: q.Name}, existed, qosSettings(old), qosSettings(q))
	}
	for _, a := range d.Put.Accounts {
		old, existed := before.accounts.Get(a.Name)
		l.put(api.Transaction{Entity: api.EntityAccount, Account: a.Name}, existed, accountSettings(old), accountSettings(a))
	}
	for _, u := range d.Put.Users {
		old, existed := before.users.Get(u.Name)
		l.put(api.Transaction{Entity: api.EntityUser, User: u.Name}, existed, userSettings(old), userSettings(u))
		l.coordinators(api.EditAdd, u, old)
		l.coordinators(api.EditDelete, old, u)
	}
	for _, a := range d.Put.Associations {
		old, existed := before.association(a.AssociationKey)
		l.put(associationEntry(a.AssociationKey), existed, associationSettings(old), associationSettings(a))
	}
	for _, a := range d.Deleted.Associations {
		l.add(api.EditDelete, associationEntry(a.AssociationKey), associationSettings(a), nil)
	}
	for _, u := range d.Deleted.Users {
		l.coordinators(api.EditDelete, u, api.User{})
		l.add(api.EditDelete, api.Transaction{Entity: api.EntityUser, User: u.Name}, userSettings(u), nil)
	}
	for _, a := range d.Deleted.Accounts {
		l.add(api.EditDelete, api.Transaction{Entity: api.EntityAccount, Account: a.Name}, accountSettings(a), nil)
	}
	for _, q := range d.Deleted.QOS {
		l.add(api.EditDelete, api.Transaction{Entity: api.EntityQOS, QOS: q.Name}, qosSettings(q), nil)
	}
	cleared := settings{"RawUsage": "0"}
	for _, edit := range edits {
		if a := edit.Association; a != nil && a.ClearUsage {
			l.add(api.EditModify, associationEntry(foldKey(a.AssociationKey)), nil, cleared)
		} else if q := edit.QOS; q != nil && q.ClearUsage {
			l.add(api.EditModify, api.Transaction{Entity: api.EntityQOS, QOS: fold(q.Name)}, nil, cleared)
		}
	}
	return l
}

type log []api.Transaction

// settings is a record as text. What is not set is empty or absent.
type settings map[string]string

func (l *log) put(entry api.Transaction, existed bool, was, is settings) {
	if existed {
		l.add(api.EditModify, entry, was, is)
	} else {
		l.add(api.EditAdd, entry, nil, is)
	}
}

func (l *log) add(op api.EditOp, entry api.Transaction, was, is settings) {
	for _, side := range []settings{was, is} {
		for name := range side {
			entry.Changes = with(entry.Changes, name, api.SettingChange{Old: was[name], New: is[name]}, was[name] != is[name])
		}
	}
	if entry.Op = op; op != api.EditModify || len(entry.Changes) > 0 {
		*l = append(*l, entry)
	}
}

// coordinators logs each account that one version of a user coordinates and the other does not.
func (l *log) coordinators(op api.EditOp, u, other api.User) {
	for _, account := range u.Coordinates {
		if !slices.Contains(other.Coordinates, account) {
			l.add(op, api.Transaction{Entity: api.EntityCoordinator, Account: account, User: u.Name}, nil, nil)
		}
	}
}

func associationEntry(k api.AssociationKey) api.Transaction {
	return api.Transaction{Entity: api.EntityAssociation, Account: k.Account, User: k.User, Partition: k.Partition}
}

func accountSettings(a api.Account) settings {
	s := settings{"Parent": a.Parent, "Description": a.Description, "Organization": a.Organization}
	if a.UsersCoordinate {
		s["Flags"] = "UsersAreCoords"
	}
	return s
}

func userSettings(u api.User) settings {
	return settings{"DefaultAccount": u.DefaultAccount, "AdminLevel": string(u.Level)}
}

func associationSettings(a api.Association) settings {
	s, p := limitSettings(a.Policy.Limits), a.Policy
	s["Comment"], s["DefaultQOS"] = a.Comment, p.DefaultQOS
	s["Guarantee"], s["Deserved"] = tresText(a.Quota.Guarantee), tresText(a.Quota.Deserved)
	s["QOS"] = strings.Join(slices.Concat(p.QOS.Only, prefixed("+", p.QOS.Add), prefixed("-", p.QOS.Remove)), ",")
	if s["Fairshare"] = strconv.FormatInt(int64(a.Shares), 10); a.Shares == api.ParentShares {
		s["Fairshare"] = "parent"
	}
	if p.Priority != nil {
		s["Priority"] = strconv.FormatUint(uint64(*p.Priority), 10)
	}
	return s
}

func qosSettings(q api.QOS) settings {
	s := limitSettings(q.Limits)
	s["Description"], s["Flags"], s["Preempt"] = q.Description, strings.Join(prefixed("", q.Flags), ","), strings.Join(q.Preempt, ",")
	s["UsageFactor"] = strconv.FormatFloat(q.UsageFactor, 'f', -1, 64)
	for name, n := range map[string]float64{
		"Priority": float64(q.Priority), "GraceTime": float64(q.GraceSeconds), "UsageThreshold": q.UsageThreshold, "LimitFactor": q.LimitFactor,
	} {
		s = with(s, name, strconv.FormatFloat(n, 'f', -1, 64), n != 0)
	}
	if q.ExemptSeconds != nil {
		s["PreemptExemptTime"] = strconv.FormatInt(*q.ExemptSeconds, 10)
	}
	mode := map[string]bool{
		"gang": q.PreemptMode.Gang, "priority": q.PreemptMode.Priority, "within": q.PreemptMode.Within,
		string(q.PreemptMode.Action): q.PreemptMode.Action != "",
	}
	maps.DeleteFunc(mode, func(_ string, on bool) bool { return !on })
	s["PreemptMode"] = strings.Join(slices.Sorted(maps.Keys(mode)), ",")
	return s
}

func limitSettings(limits api.Limits) settings {
	s := settings{}
	for name, n := range limits.Counts {
		s[string(name)] = strconv.FormatInt(n, 10)
	}
	for name, tres := range limits.TRES {
		s[string(name)] = tresText(tres)
	}
	return s
}

func tresText(tres api.TRES) string {
	var items []string
	for _, resource := range slices.Sorted(maps.Keys(tres)) {
		items = append(items, string(resource)+"="+tres[resource].String())
	}
	return strings.Join(items, ",")
}

func prefixed[T ~string](prefix string, names []T) (items []string) {
	for _, name := range names {
		items = append(items, prefix+string(name))
	}
	return items
}
