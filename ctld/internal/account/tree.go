// Package account is the tree of accounts, with its users and QOS.
//
// A Tree never changes, so any number of goroutines may read it. Apply returns
// a new one that shares what it did not touch. Records that go in or come out
// share their maps and slices with the tree, and must not be modified.
//
// Names are kept in lower case. Every account has a path to root and an
// association of its own, and nothing refers to what does not exist.
package account

import (
	"iter"
	"strings"

	"github.com/tidwall/btree"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// The limits of a tree and of one change to it.
const (
	MaxNameBytes    = 128
	MaxTextBytes    = 1024 // A description or an organization.
	MaxDepth        = 32   // Accounts between root and a user.
	MaxAssociations = 1_000_000
	MaxUsers        = 1_000_000
	MaxQOS          = 1000
	MaxEdits        = 250_000 // About what the largest request holds.
)

const rootUser = "root"

// Tree is the accounts, users, associations and QOS at one moment.
type Tree struct {
	accounts     *btree.Map[string, api.Account]
	users        *btree.Map[string, api.User]
	qos          *btree.Map[string, api.QOS]
	associations *btree.Map[path, api.Association]    // By account, user and partition.
	memberships  *btree.Map[path, api.AssociationKey] // By user, account and partition.
	children     *btree.Map[path, string]             // By parent and child.
	coordinators *btree.Map[path, string]             // By account and user.
}

// A path is names, each ended by a byte that sorts before any in a name, so that
// keys with the same first names are neighbours.
type path string

func pathOf(names ...string) path { return path(strings.Join(names, "\x00") + "\x00") }

func byAccount(k api.AssociationKey) path { return pathOf(k.Account, k.User, k.Partition) }
func byUser(k api.AssociationKey) path    { return pathOf(k.User, k.Account, k.Partition) }

// under yields, in order, the values whose keys start with the names.
func under[V any](m *btree.Map[path, V], names ...string) iter.Seq[V] {
	prefix := pathOf(names...)
	return func(yield func(V) bool) {
		m.Ascend(prefix, func(key path, v V) bool {
			return strings.HasPrefix(string(key), string(prefix)) && yield(v)
		})
	}
}

func first[V any](seq iter.Seq[V]) (v V, found bool) {
	for v = range seq {
		return v, true
	}
	return v, false
}

// fork copies a map in constant time. Copy marks its receiver so that later
// writes to it do not show through; there are none, so it gets a stand-in.
func fork[K ~string, V any](m *btree.Map[K, V]) *btree.Map[K, V] {
	standIn := *m
	return standIn.Copy()
}

func (t *Tree) fork() *Tree {
	return &Tree{fork(t.accounts), fork(t.users), fork(t.qos), fork(t.associations), fork(t.memberships), fork(t.children), fork(t.coordinators)}
}

func (t *Tree) putAccount(a api.Account) {
	t.removeAccount(a.Name)
	t.accounts.Set(a.Name, a)
	t.children.Set(pathOf(a.Parent, a.Name), a.Name)
}

func (t *Tree) removeAccount(name string) {
	if old, found := t.accounts.Delete(name); found {
		t.children.Delete(pathOf(old.Parent, name))
	}
}

func (t *Tree) putUser(u api.User) {
	t.removeUser(u.Name)
	t.users.Set(u.Name, u)
	for _, account := range u.Coordinates {
		t.coordinators.Set(pathOf(account, u.Name), u.Name)
	}
}

func (t *Tree) removeUser(name string) {
	old, _ := t.users.Delete(name)
	for _, account := range old.Coordinates {
		t.coordinators.Delete(pathOf(account, name))
	}
}

func (t *Tree) putAssociation(a api.Association) {
	t.associations.Set(byAccount(a.AssociationKey), a)
	if a.User != "" {
		t.memberships.Set(byUser(a.AssociationKey), a.AssociationKey)
	}
}

func (t *Tree) removeAssociation(k api.AssociationKey) {
	t.associations.Delete(byAccount(k))
	t.memberships.Delete(byUser(k))
}

func (t *Tree) association(k api.AssociationKey) (api.Association, bool) {
	return t.associations.Get(byAccount(k))
}

func (t *Tree) parent(account string) string {
	a, _ := t.accounts.Get(account)
	return a.Parent
}

// List returns everything in the tree, with each association's Effective policy.
func (t *Tree) List() api.Accounts {
	list := api.Accounts{Accounts: t.accounts.Values(), Users: t.users.Values(), QOS: t.qos.Values()}
	t.walk(api.RootAccount, t.above(api.RootAccount), func(a api.Association) {
		list.Associations = append(list.Associations, a)
	})
	return list
}

// Level returns what a user may do. The name must match exactly: the login
// "Root" is not root.
func (t *Tree) Level(user string) api.AdminLevel {
	u, _ := t.users.Get(user)
	return u.Level
}
