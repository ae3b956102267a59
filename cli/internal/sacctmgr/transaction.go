package sacctmgr

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/cli/internal/table"
	"github.com/sluice-hpc/sluice/internal/slurmtext"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// A deed is what Slurm calls a transaction's action.
type deed struct {
	op     api.EditOp
	entity api.Entity
}

var deeds = map[deed]string{
	{api.EditAdd, api.EntityAccount}:        "Add Accounts",
	{api.EditAdd, api.EntityAssociation}:    "Add Associations",
	{api.EditAdd, api.EntityCoordinator}:    "Add Account Coord",
	{api.EditAdd, api.EntityQOS}:            "Add QOS",
	{api.EditAdd, api.EntityUser}:           "Add Users",
	{api.EditModify, api.EntityAccount}:     "Modify Accounts",
	{api.EditModify, api.EntityAssociation}: "Modify Associations",
	{api.EditModify, api.EntityQOS}:         "Modify QOS",
	{api.EditModify, api.EntityUser}:        "Modify Users",
	{api.EditDelete, api.EntityAccount}:     "Remove Accounts",
	{api.EditDelete, api.EntityAssociation}: "Remove Associations",
	{api.EditDelete, api.EntityCoordinator}: "Remove Account Coords",
	{api.EditDelete, api.EntityQOS}:         "Remove QOS",
	{api.EditDelete, api.EntityUser}:        "Remove Users",
}

func (m *manager) showTransactions(ctx context.Context, r *request) error {
	q, err := transactionQuery(r.where)
	if err != nil {
		return err
	}
	format := "Time,Action,Actor,Where,Info"
	if m.withAssoc || r.words[withAssoc] {
		format += ",User,Account,Cluster"
	}
	chosen, err := choose(m.transactionColumns(), r, format)
	if err != nil {
		return err
	}
	out := table.New(m.env.Stdout, m.style, chosen)
	if !m.isAsked(r.where) {
		return nil
	}
	for t, err := range m.client.Transactions(ctx, q) {
		if err != nil {
			return err
		}
		if r.where.allow(byAction, deeds[deed{t.Op, t.Entity}]) && r.where.allow(byID, strconv.FormatInt(t.ID, 10)) {
			out.Row(t)
		}
	}
	return nil
}

func transactionQuery(where conditions) (q api.TransactionQuery, err error) {
	q.Actors, q.Accounts, q.Users = where[byActor], where[byAccount], where[byUser]
	for _, action := range where[byAction] {
		asked := len(q.Ops)
		for d, name := range deeds {
			if strings.EqualFold(name, action) {
				q.Ops, q.Entities = append(q.Ops, d.op), append(q.Entities, d.entity)
			}
		}
		if len(q.Ops) == asked {
			return q, fmt.Errorf("there is no action %q; the log has %s", action, strings.Join(slices.Sorted(maps.Values(deeds)), ", "))
		}
	}
	for key, bound := range map[string]*time.Time{byStart: &q.From, byEnd: &q.To} {
		for _, text := range where[key] {
			if *bound, err = slurmtext.ParsePastTime(text, time.Now()); err != nil {
				return q, fmt.Errorf("%s: %w", key, err)
			}
		}
	}
	if !q.To.IsZero() { // Users give whole seconds, and mean all of the last.
		q.To = q.To.Truncate(time.Second).Add(time.Second)
	}
	return q, nil
}

func (m *manager) transactionColumns() []table.Column[api.Transaction] {
	return []table.Column[api.Transaction]{
		{Name: "Account", Aliases: []string{"Acct"}, Shortest: 3, Width: 10, Value: func(t api.Transaction) string { return t.Account }},
		{Name: "Action", Shortest: 4, Width: 20, Value: func(t api.Transaction) string { return deeds[deed{t.Op, t.Entity}] }},
		{Name: "Actor", Shortest: 4, Width: 10, Value: func(t api.Transaction) string { return t.Actor }},
		{Name: "Clusters", Title: "Cluster", Shortest: 2, Width: 10, Value: func(api.Transaction) string { return m.cluster.Name }},
		{Name: "ID", Shortest: 2, Width: 6, Overflow: table.Spill, Value: func(t api.Transaction) string { return strconv.FormatInt(t.ID, 10) }},
		{Name: "Info", Shortest: 2, Width: 20, Value: transactionInfo},
		{Name: "Partition", Shortest: 4, Width: 10, Value: func(t api.Transaction) string { return t.Partition }},
		{Name: "TimeStamp", Title: "Time", Shortest: 2, Width: 19, Overflow: table.Mask, Value: func(t api.Transaction) string { return slurmtext.FormatTime(t.At) }},
		{Name: "User", Shortest: 1, Width: 10, Value: func(t api.Transaction) string { return t.User }},
		{Name: "Where", Shortest: 2, Width: 20, Value: transactionWhere},
	}
}

// transactionWhere is Slurm's, but for an association, which has no number here.
func transactionWhere(t api.Transaction) string {
	name := t.Account + t.User + t.QOS
	switch {
	case t.Entity == api.EntityCoordinator && t.Op == api.EditAdd:
		return t.User
	case t.Entity == api.EntityCoordinator:
		return fmt.Sprintf("(user='%s') && (acct='%s')", t.User, t.Account)
	case t.Entity == api.EntityAssociation:
		return associationCondition(api.AssociationKey{Account: t.Account, User: t.User, Partition: t.Partition})
	case t.Op == api.EditAdd:
		return name
	case t.Op == api.EditModify:
		return "(name='" + name + "')"
	default:
		return "name in('" + name + "')"
	}
}

func associationCondition(k api.AssociationKey) string {
	text := "acct='" + k.Account + "'"
	if k.User != "" {
		text += " user='" + k.User + "'"
	}
	if k.Partition != "" {
		text += " partition='" + k.Partition + "'"
	}
	return text
}

func transactionInfo(t api.Transaction) string {
	if t.Entity == api.EntityCoordinator && t.Op == api.EditAdd {
		return t.Account
	}
	var items []string
	for _, name := range slices.Sorted(maps.Keys(t.Changes)) {
		switch c := t.Changes[name]; {
		case c.Old == "":
			items = append(items, name+"="+c.New)
		case c.New == "":
			items = append(items, name+" was "+c.Old)
		default:
			items = append(items, name+"="+c.New+" (was "+c.Old+")")
		}
	}
	return strings.Join(items, ", ")
}
