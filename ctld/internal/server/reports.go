package server

import (
	"cmp"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sluice-hpc/sluice/pkg/api"
)

func (s *Server) addReportRoutes(routes huma.API) {
	route(routes, "GET /transactions", "list-transactions", "List the changes to the account tree, a page at a time", s.transactions)
	route(routes, "GET /usage", "usage", "Say what jobs held in a period", func(c call, in *PeriodParameters) ([]api.Consumption, error) {
		usage, err := s.Store.Usage(c, in.start(), in.end())
		return usage, s.database(err)
	})
	route(routes, "GET /utilization", "utilization", "Say what became of each resource in a period", func(c call, in *PeriodParameters) ([]api.Utilization, error) {
		utilization, err := s.Store.Utilization(c, in.start(), in.end())
		return utilization, s.database(err)
	})
}

// PeriodParameters is a period in a query string.
type PeriodParameters struct {
	From time.Time `query:"from"`
	To   time.Time `query:"to" doc:"The first instant that is left out"`
}

// start and end keep a period to the time in which anything can have run.
func (p *PeriodParameters) start() time.Time { return time.Unix(max(p.From.Unix(), 0), 0) }

func (p *PeriodParameters) end() time.Time {
	now := time.Now()
	return time.Unix(max(min(cmp.Or(p.To, now).Unix(), now.Unix()), 0), 0)
}

type transactionParameters struct {
	PeriodParameters
	Actors   []string `query:"actor,explode" maxItems:"10000"`
	Accounts []string `query:"account,explode" maxItems:"10000"`
	Users    []string `query:"user,explode" maxItems:"10000"`
	Ops      []string `query:"op,explode" enum:"add,modify,delete"`
	Entities []string `query:"entity,explode" enum:"account,user,association,qos,coordinator"`
	After    int64    `query:"after" doc:"The previous page's next"`
}

func (s *Server) transactions(c call, in *transactionParameters) (api.TransactionPage, error) {
	page, err := s.Store.Transactions(c, api.TransactionQuery{
		From: in.From, To: in.To, Actors: in.Actors, Accounts: in.Accounts, Users: in.Users,
		Ops: retyped[api.EditOp](in.Ops), Entities: retyped[api.Entity](in.Entities), After: in.After,
	})
	return page, s.database(err)
}
