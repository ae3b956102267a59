package account

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/btree"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// New builds a tree from stored records, in any order, laid over what every
// cluster starts with: the account root, the administrator root in it, and the
// QOS normal.
//
// The tree is always usable. The error names each record that was left out, and
// each reference that was dropped, because what it refers to is missing.
func New(stored api.Accounts) (*Tree, error) {
	l := &loader{Tree: builtIn()}
	l.loadQOS(stored.QOS)
	l.loadAccounts(stored.Accounts)
	for _, u := range stored.Users {
		if u.Name == rootUser {
			u.Level = api.LevelAdmin
		}
		u.Coordinates = existing(l, l.accounts, fmt.Sprintf("user %q", u.Name), "account", u.Coordinates)
		l.putUser(u)
	}
	l.loadAssociations(stored.Associations)
	for _, u := range l.users.Values() {
		if _, member := first(under(l.memberships, u.Name, u.DefaultAccount)); !member && u.DefaultAccount != "" {
			l.faultf("user %q is not in the default account %q", u.Name, u.DefaultAccount)
			u.DefaultAccount = ""
			l.putUser(u)
		}
	}
	return l.Tree, errors.Join(l.faults...)
}

func builtIn() *Tree {
	t := &Tree{
		accounts:     new(btree.Map[string, api.Account]),
		users:        new(btree.Map[string, api.User]),
		qos:          new(btree.Map[string, api.QOS]),
		associations: new(btree.Map[path, api.Association]),
		memberships:  new(btree.Map[path, api.AssociationKey]),
		children:     new(btree.Map[path, string]),
		coordinators: new(btree.Map[path, string]),
	}
	t.qos.Set(api.NormalQOS, api.QOS{Name: api.NormalQOS, Description: "Normal QOS default", UsageFactor: 1})
	t.putAccount(api.Account{Name: api.RootAccount, Description: "default root account", Organization: api.RootAccount})
	t.users.Set(rootUser, api.User{Name: rootUser, DefaultAccount: api.RootAccount, Level: api.LevelAdmin})
	root := newAssociation(api.AssociationKey{Account: api.RootAccount})
	root.Policy.QOS.Only = []string{api.NormalQOS}
	t.putAssociation(root)
	t.putAssociation(newAssociation(rootMembership()))
	return t
}

type loader struct {
	*Tree
	faults []error
}

func (l *loader) faultf(format string, args ...any) {
	l.faults = append(l.faults, fmt.Errorf(format, args...))
}

func (l *loader) loadQOS(stored []api.QOS) {
	for _, q := range stored {
		l.qos.Set(q.Name, q)
	}
	for _, q := range l.qos.Values() {
		q.Preempt = l.existingQOS(fmt.Sprintf("QOS %q", q.Name), q.Preempt)
		l.qos.Set(q.Name, q)
	}
}

func (l *loader) existingQOS(owner string, names []string) []string {
	return existing(l, l.qos, owner, "QOS", names)
}

func existing[V any](l *loader, records *btree.Map[string, V], owner, kind string, names []string) (kept []string) {
	for _, name := range names {
		if _, exists := records.Get(name); exists {
			kept = append(kept, name)
		} else {
			l.faultf("%s names %s %q, which does not exist", owner, kind, name)
		}
	}
	return kept
}

// loadAccounts works down from root, which never reaches an orphan or a cycle.
func (l *loader) loadAccounts(stored []api.Account) {
	children := map[string][]api.Account{}
	for _, a := range stored {
		if a.Name == api.RootAccount {
			a.Parent = ""
			l.putAccount(a)
		} else {
			children[a.Parent] = append(children[a.Parent], a)
		}
	}
	for queue := slices.Clone(children[api.RootAccount]); len(queue) > 0; queue = queue[1:] {
		a := queue[0]
		if _, seen := l.accounts.Get(a.Name); !seen && a.Name != "" {
			l.putAccount(a)
			l.putAssociation(newAssociation(api.AssociationKey{Account: a.Name}))
			queue = append(queue, children[a.Name]...)
		}
	}
	for _, a := range stored {
		if _, reached := l.accounts.Get(a.Name); !reached {
			l.faultf("account %q has no path to root through its parent %q", a.Name, a.Parent)
		}
	}
}

func (l *loader) loadAssociations(stored []api.Association) {
	for _, a := range stored {
		owner := "the association of " + describe(a.AssociationKey)
		if err := l.checkKey(a.AssociationKey); err != nil {
			l.faultf("%s: %w", owner, err)
			continue
		}
		p := &a.Policy
		p.QOS = api.ListSet{
			Only:   l.existingQOS(owner, p.QOS.Only),
			Add:    l.existingQOS(owner, p.QOS.Add),
			Remove: l.existingQOS(owner, p.QOS.Remove),
		}
		if p.DefaultQOS != "" && l.existingQOS(owner, []string{p.DefaultQOS}) == nil {
			p.DefaultQOS = ""
		}
		a.Effective = api.Policy{}
		l.putAssociation(a)
	}
}
