package sacctmgr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/cli/internal/converse"
	"github.com/sluice-hpc/sluice/cli/internal/listing"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// ReadDump returns the edits that build a dump's tree on a new cluster.
func ReadDump(path string) ([]api.AccountEdit, error) {
	f, err := readDumpFile(path)
	if err != nil {
		return nil, err
	}
	l, err := planLoad(f, newTree(), cleaning{})
	if err != nil {
		return nil, err
	}
	return l.edits, nil
}

// newTree returns what every cluster has, and none can delete.
func newTree() api.Accounts {
	return api.Accounts{
		Accounts:     []api.Account{{Name: api.RootAccount, Description: "default root account"}},
		Users:        []api.User{{Name: rootUser}},
		Associations: []api.Association{{AssociationKey: rootKey()}, {AssociationKey: rootMembership()}},
		QOS:          []api.QOS{{Name: api.NormalQOS, Description: "Normal QOS default"}},
	}
}

const rootUser = "root"

func rootKey() api.AssociationKey { return api.AssociationKey{Account: api.RootAccount} }

func rootMembership() api.AssociationKey {
	return api.AssociationKey{Account: api.RootAccount, User: rootUser}
}

// cleaning says what a load deletes first. An account goes with its association.
type cleaning struct{ associations, users, qos bool }

var loadWords = []word{{"Clean", 3, "clean"}, {"File", 1, "file"}, {"Cluster", 3, byCluster}}

func (m *manager) load(ctx context.Context, words []string) error {
	var path string
	var clean cleaning
	for _, text := range words {
		key, value, isClause := strings.Cut(text, "=")
		switch meaning := lookUp(key, loadWords); {
		case meaning == "clean":
			if err := clean.set(converse.Unquote(value)); err != nil {
				return err
			}
		case isClause && meaning == byCluster:
			if err := m.requireLocal(converse.Unquote(value)); err != nil {
				return err
			}
		case isClause && meaning != "file":
			return failf(" Unknown option: %s", text)
		case path != "":
			return failf(" File name already set to %s", path)
		case isClause:
			path = converse.Unquote(value)
		default:
			path = converse.Unquote(text)
		}
	}
	switch {
	case path == "":
		return failf(" No filename given, specify one with file=''")
	case m.cluster.Level != api.LevelAdmin:
		return failf(" Your user does not have sufficient privileges to load files.")
	}
	f, err := readDumpFile(path)
	if err != nil {
		return err
	}
	l, err := planLoad(f, m.tree, clean)
	if err != nil {
		return err
	}
	for _, note := range f.notes {
		fmt.Fprintf(m.env.Stderr, "%s: warning: %s\n", m.env.Name, note)
	}
	c := &change{edits: l.edits, locate: l.locate}
	if c.sayf("For cluster %s", m.cluster.Name); !listing.IsLocal(f.cluster, m.cluster.Name) {
		c.sayf(" From a dump of cluster %s", f.cluster)
	}
	l.describe(c, m.tree)
	return m.commit(ctx, c)
}

func (c *cleaning) set(list string) error {
	c.associations = true
	for _, item := range splitList(list) {
		switch lookUp(item, entities) {
		case "account":
		case "user":
			c.users = true
		case "qos":
			c.qos = true
		default:
			return fmt.Errorf("clean takes account, user and qos, not %q", item)
		}
	}
	return nil
}

// A loading is the edits that reconcile a tree with a file.
type loading struct {
	file  *dumpFile
	edits []api.AccountEdit
	lines []int // Of each edit; zero for one that cleans.
	// given is what the edits so far set on each user.
	given map[string]api.UserPatch

	// What the tree will have once the edits so far are made.
	qos          map[string]api.QOS
	accounts     map[string]api.Account
	users        map[string]api.User
	associations map[api.AssociationKey]api.Association
}

func planLoad(f *dumpFile, tree api.Accounts, clean cleaning) (*loading, error) {
	l := &loading{file: f, given: map[string]api.UserPatch{}}
	if clean.associations {
		tree = l.clean(tree, clean)
	}
	l.index(tree)
	// A QOS may preempt, and a user coordinate, what a later line defines.
	for _, pass := range []func(*entry) error{l.addQOS, l.addAssociation, l.addReferences} {
		for i := range f.entries {
			if err := pass(&f.entries[i]); err != nil {
				return nil, f.errorAt(f.entries[i].line, err)
			}
		}
	}
	l.setUsers()
	return l, nil
}

func (l *loading) index(tree api.Accounts) {
	l.qos = byNames(tree.QOS, func(q api.QOS) string { return q.Name })
	l.accounts = byNames(tree.Accounts, func(a api.Account) string { return a.Name })
	l.users = byNames(tree.Users, func(u api.User) string { return u.Name })
	l.associations = byNames(tree.Associations, func(a api.Association) api.AssociationKey { return a.AssociationKey })
}

func (l *loading) add(line int, edit api.AccountEdit) {
	l.edits, l.lines = append(l.edits, edit), append(l.lines, line)
}

// locate adds the file and line to the controller's refusal.
func (l *loading) locate(err error) error {
	if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Item > 0 && refusal.Item <= len(l.lines) && l.lines[refusal.Item-1] > 0 {
		return l.file.errorAt(l.lines[refusal.Item-1], err)
	}
	return fmt.Errorf("%s: %w", l.file.path, err)
}

func operation(exists bool) api.EditOp {
	if exists {
		return api.EditModify
	}
	return api.EditAdd
}

// keepCase drops a text that differs from the present one only by having been put in lower case.
func keepCase(text **string, present string) {
	if *text != nil && strings.EqualFold(**text, present) {
		*text = nil
	}
}

func (l *loading) addQOS(e *entry) error {
	if e.qosName == "" {
		return nil
	}
	q, exists := l.qos[e.qosName]
	q.Name = e.qosName
	edit := e.qosEdit(operation(exists), q)
	if edit.QOS.Preempt = nil; exists {
		keepCase(&edit.QOS.Description, q.Description)
	}
	l.add(e.line, edit)
	l.qos[q.Name] = q
	return nil
}

func (l *loading) addAssociation(e *entry) error {
	if e.qosName != "" {
		return nil
	}
	parent := *cmp.Or(e.account.Parent, &e.key.Account)
	if _, exists := l.accounts[parent]; !exists {
		return fmt.Errorf("its Parent %q is not an account yet; an Account line must come before the lines below it", parent)
	}
	set := cmp.Or(e.association.QOS, &api.ListSet{})
	for _, name := range slices.Concat(set.Only, set.Add, set.Remove) {
		if _, exists := l.qos[name]; !exists {
			return fmt.Errorf(`QOS %q does not exist; Slurm before 25.05 dumps no QOS, so add it first, or give it a line "QOS - %[1]s"`, name)
		}
	}
	a, exists := l.associations[e.key]
	a.AssociationKey = e.key
	if _, known := l.users[e.key.User]; e.key.User != "" && !known {
		l.add(e.line, e.userEdit(api.EditAdd, e.key.User))
		l.users[e.key.User], l.given[e.key.User] = api.User{Name: e.key.User}, e.user
	}
	if e.key.User == "" {
		edit := e.accountEdit(operation(exists), e.key.Account)
		keepCase(&edit.Account.Description, l.accounts[e.key.Account].Description)
		l.add(e.line, edit)
		l.accounts[e.key.Account], exists = api.Account{Name: e.key.Account}, true
	}
	l.add(e.line, e.associationEdit(operation(exists), a))
	l.associations[e.key] = a
	return nil
}

func (l *loading) addReferences(e *entry) error {
	if e.qos.Preempt != nil {
		l.add(e.line, api.AccountEdit{Op: api.EditModify, QOS: &api.QOSPatch{Name: e.qosName, Preempt: e.qos.Preempt}})
	}
	for _, account := range e.coordinates {
		if u := l.users[e.key.User]; !slices.Contains(u.Coordinates, account) {
			l.add(e.line, api.AccountEdit{Op: api.EditAdd, Coordinator: &api.Coordinator{Account: account, User: u.Name}})
			u.Coordinates = append(slices.Clip(u.Coordinates), account)
			l.users[u.Name] = u
		}
	}
	return nil
}

// setUsers takes a user's default account and level each from the first line that has one.
func (l *loading) setUsers() {
	for _, e := range l.file.entries {
		patch, had := api.UserPatch{Name: e.key.User}, l.given[e.key.User]
		if had.DefaultAccount == nil {
			patch.DefaultAccount, had.DefaultAccount = e.user.DefaultAccount, e.user.DefaultAccount
		}
		if had.Level == nil {
			patch.Level, had.Level = e.user.Level, e.user.Level
		}
		if l.given[e.key.User] = had; patch.DefaultAccount != nil || patch.Level != nil {
			l.add(e.line, api.AccountEdit{Op: api.EditModify, User: &patch})
		}
	}
}

// clean adds the edits that empty a tree, and returns what is left. The controller
// keeps only the difference, so what the file has again keeps its jobs and its usage.
func (l *loading) clean(tree api.Accounts, what cleaning) api.Accounts {
	left := newTree()
	l.add(0, api.AccountEdit{Op: api.EditModify, User: &api.UserPatch{Name: rootUser, DefaultAccount: new(api.RootAccount)}})
	l.add(0, api.AccountEdit{Op: api.EditModify, Account: &api.AccountPatch{Name: api.RootAccount, UsersCoordinate: new(false)}})
	for _, a := range slices.Backward(tree.Associations) {
		switch {
		case a.AssociationKey == rootKey() || a.AssociationKey == rootMembership():
			l.add(0, api.AccountEdit{Op: api.EditModify, Association: resetAssociation(a)})
		case a.User == "":
			l.add(0, api.AccountEdit{Op: api.EditDelete, Account: &api.AccountPatch{Name: a.Account}})
		case a.Account == api.RootAccount:
			l.add(0, api.AccountEdit{Op: api.EditDelete, Association: &api.AssociationEdit{AssociationKey: a.AssociationKey}})
		}
	}
	for _, u := range tree.Users {
		if slices.Contains(u.Coordinates, api.RootAccount) {
			l.add(0, api.AccountEdit{Op: api.EditDelete, Coordinator: &api.Coordinator{Account: api.RootAccount, User: u.Name}})
		}
		if what.users && u.Name != rootUser {
			l.add(0, api.AccountEdit{Op: api.EditDelete, User: &api.UserPatch{Name: u.Name}})
		} else {
			left.Users = append(left.Users, api.User{Name: u.Name})
		}
	}
	for _, q := range tree.QOS {
		switch {
		case !what.qos:
			left.QOS = append(left.QOS, q)
		case q.Name == api.NormalQOS:
			l.add(0, api.AccountEdit{Op: api.EditModify, QOS: resetQOS(q, left.QOS[0].Description)})
		default:
			l.add(0, api.AccountEdit{Op: api.EditDelete, QOS: &api.QOSPatch{Name: q.Name}})
		}
	}
	return left
}

func resetAssociation(a api.Association) *api.AssociationEdit {
	return &api.AssociationEdit{
		AssociationKey: a.AssociationKey, Comment: new(""), Shares: new(api.Shares(1)), Priority: new(int64(-1)),
		DefaultQOS: new(""), QOS: &api.ListSet{}, Limits: resetLimits(a.Policy.Limits),
		Quota: api.Quota{Guarantee: cleared(a.Quota.Guarantee), Deserved: cleared(a.Quota.Deserved)},
	}
}

func resetQOS(q api.QOS, description string) *api.QOSPatch {
	return &api.QOSPatch{
		Name: q.Name, Description: &description, Priority: new(uint32), Flags: &api.ListSet{}, Preempt: &api.ListSet{}, PreemptMode: &api.PreemptMode{},
		GraceSeconds: new(int64), ExemptSeconds: new(int64(-1)), UsageFactor: new(1.0), UsageThreshold: new(float64), LimitFactor: new(float64),
		Limits: resetLimits(q.Limits),
	}
}

func resetLimits(limits api.Limits) api.Limits {
	reset := api.Limits{Counts: map[api.LimitName]int64{}, TRES: map[api.LimitName]api.TRES{}}
	for name := range limits.Counts {
		reset.Counts[name] = -1
	}
	for name, tres := range limits.TRES {
		reset.TRES[name] = cleared(tres)
	}
	return reset
}

// describe counts what the load adds to a tree, and names what it deletes.
func (l *loading) describe(c *change, tree api.Accounts) {
	var before loading
	before.index(tree)
	name := func(name string) string { return name }
	describeKind(c, "QOS", before.qos, l.qos, name)
	describeKind(c, "Accounts", before.accounts, l.accounts, name)
	describeKind(c, "Users", before.users, l.users, name)
	describeKind(c, "Associations", before.associations, l.associations, associationCondition)
}

func describeKind[K comparable, V any](c *change, kind string, before, after map[K]V, name func(K) string) {
	var gone []string
	for key := range before {
		if _, stays := after[key]; !stays {
			gone = append(gone, name(key))
		}
	}
	kept := len(before) - len(gone)
	c.sayf(" %-12s %d new, %d kept, %d deleted", kind, len(after)-kept, kept, len(gone))
	for _, name := range slices.Sorted(slices.Values(gone)) {
		c.sayf("  Deleting %s", name)
	}
}
