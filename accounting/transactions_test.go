package accounting

import (
	"testing"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

func TestTransactionsAreKeptAndSelected(t *testing.T) {
	onBoth(t, func(t *testing.T, d *database) {
		s, _ := d.lead()
		log := []api.Transaction{
			{ID: 1, At: at(1), Actor: "root", Op: api.EditAdd, Entity: api.EntityQOS, QOS: "low"},
			{
				ID: 2, At: at(2), Actor: "o'neil", Op: api.EditModify, Entity: api.EntityAssociation, Account: "ml", User: "ann", Partition: "gpu",
				Changes: map[string]api.SettingChange{"MaxJobs": {Old: "2", New: "5"}, "Comment": {New: `"'; --`}},
			},
			{ID: 3, At: at(3), Actor: "root", Op: api.EditDelete, Entity: api.EntityAccount, Account: "ml"},
		}
		commit(t, s, (*model.Transaction)(&log[0]), (*model.Transaction)(&log[1]))
		s, _ = d.restart(s)
		commit(t, s, (*model.Transaction)(&log[2]))
		for name, c := range map[string]struct {
			query api.TransactionQuery
			want  []api.Transaction
		}{
			"all":     {api.TransactionQuery{}, log},
			"period":  {api.TransactionQuery{From: at(2), To: at(3)}, log[1:2]},
			"actor":   {api.TransactionQuery{Actors: []string{"o'neil", "nobody"}}, log[1:2]},
			"account": {api.TransactionQuery{Accounts: []string{"ml"}}, log[1:]},
			"user":    {api.TransactionQuery{Users: []string{"ann"}}, log[1:2]},
			"op":      {api.TransactionQuery{Ops: []api.EditOp{api.EditAdd, api.EditModify}}, log[:2]},
			"both":    {api.TransactionQuery{Actors: []string{"root"}, Entities: []api.Entity{api.EntityAccount}}, log[2:]},
			"after":   {api.TransactionQuery{After: 3}, log[3:]},
		} {
			page, err := s.Transactions(t.Context(), c.query)
			check(t, err)
			for i := range page.Transactions {
				if len(page.Transactions[i].Changes) == 0 {
					page.Transactions[i].Changes = nil
				}
			}
			equal(t, name, page, api.TransactionPage{Transactions: c.want})
		}
	})
}

func TestTransactionsComeInPagesAndInOrder(t *testing.T) {
	onBoth(t, func(t *testing.T, d *database) {
		s, _ := d.lead()
		var changes []model.Change
		for i := range pageRows + 2 {
			changes = append(changes, &model.Transaction{At: at(float64(i / 2)), Op: api.EditAdd, Entity: api.EntityUser}) // In like pairs.
		}
		check(t, s.write(t.Context(), model.Commit{Changes: changes}, progress{earliest: never}, false)) // A try whose outcome Commit never learnt.
		commit(t, s, changes...)
		first, err := s.Transactions(t.Context(), api.TransactionQuery{})
		check(t, err)
		second, err := s.Transactions(t.Context(), api.TransactionQuery{After: first.Next})
		check(t, err)
		equal(t, "sizes, and what follows", []int{len(first.Transactions), len(second.Transactions), int(second.Next)}, []int{pageRows, 2, 0})
		for i, entry := range append(first.Transactions, second.Transactions...) {
			if !entry.At.Equal(at(float64(i / 2))) {
				t.Fatalf("entry %d is of %v", i, entry.At)
			}
		}
	})
}
