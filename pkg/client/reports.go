package client

import (
	"context"
	"iter"
	"net/url"
	"strconv"
	"time"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// Transactions yields the entries of the account tree's log, oldest first. An error is its last item.
func (c *Client) Transactions(ctx context.Context, q api.TransactionQuery) iter.Seq2[api.Transaction, error] {
	return func(yield func(api.Transaction, error) bool) {
		query := periodQuery(q.From, q.To)
		addAll(query, "actor", q.Actors)
		addAll(query, "account", q.Accounts)
		addAll(query, "user", q.Users)
		addAll(query, "op", q.Ops)
		addAll(query, "entity", q.Entities)
		for after := q.After; ; {
			query.Set("after", strconv.FormatInt(after, 10))
			page, err := get[api.TransactionPage](ctx, c, "/transactions", query)
			if err != nil {
				yield(api.Transaction{}, err)
				return
			}
			for _, t := range page.Transactions {
				if !yield(t, nil) {
					return
				}
			}
			if after = page.Next; after == 0 {
				return
			}
		}
	}
}

// Usage returns what jobs held between two times, or until now if that is sooner. A zero time sets no bound.
func (c *Client) Usage(ctx context.Context, from, to time.Time) ([]api.Consumption, error) {
	return get[[]api.Consumption](ctx, c, "/usage", periodQuery(from, to))
}

// Utilization returns what became of each resource in a period, which is given as for Usage.
func (c *Client) Utilization(ctx context.Context, from, to time.Time) ([]api.Utilization, error) {
	return get[[]api.Utilization](ctx, c, "/utilization", periodQuery(from, to))
}

func periodQuery(from, to time.Time) url.Values {
	query := url.Values{}
	setTime(query, "from", from)
	setTime(query, "to", to)
	return query
}
