package accounting

import (
	"context"
	"database/sql"
	"encoding/json"
	"strconv"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// transactionsTable leaves the key to the database. There is one writer, so keys rise in the order of commits.
var transactionsTable = &table{name: "transactions", onMatch: keep, columns: []column{
	{"made_at", "timestamptz"},
	{"actor", "text"},
	{"op", "text"},
	{"entity", "text"},
	{"account", "text"},
	{"user_name", "text"},
	{"partition_name", "text"},
	{"qos", "text"},
	{"changes", "jsonb"},
}}

func (s *Store) transactionColumns(t *model.Transaction) []any {
	return []any{
		s.time(t.At), text(t.Actor), string(t.Op), string(t.Entity),
		text(t.Account), text(t.User), text(t.Partition), text(t.QOS), object(t.Changes),
	}
}

// Transactions returns a page of the log of the account tree.
func (s *Store) Transactions(ctx context.Context, q api.TransactionQuery) (api.TransactionPage, error) {
	where := &conditions{engine: s.engine}
	where.add("transaction_id > %s", q.After)
	if !q.From.IsZero() {
		where.add("made_at >= %s", s.time(q.From))
	}
	if !q.To.IsZero() {
		where.add("made_at < %s", s.time(q.To))
	}
	among(where, "actor", q.Actors)
	among(where, "account", q.Accounts)
	among(where, "user_name", q.Users)
	among(where, "op", q.Ops)
	among(where, "entity", q.Entities)
	page := api.TransactionPage{Transactions: []api.Transaction{}}
	query := where.statement(`SELECT transaction_id, made_at, actor, op, entity, account, user_name, partition_name, qos, changes FROM transactions`,
		`ORDER BY transaction_id LIMIT `+strconv.Itoa(pageRows))
	err := each(ctx, s.db, query, func(rows *sql.Rows) error {
		var t api.Transaction
		var at moment
		var changes sql.RawBytes
		if err := rows.Scan(&t.ID, &at, &t.Actor, &t.Op, &t.Entity, &t.Account, &t.User, &t.Partition, &t.QOS, &changes); err != nil {
			return err
		}
		t.At = at.Time
		err := json.Unmarshal(changes, &t.Changes)
		if page.Transactions = append(page.Transactions, t); len(page.Transactions) == pageRows {
			page.Next = t.ID
		}
		return err
	})
	return page, err
}
