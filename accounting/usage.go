package accounting

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// report calls rolled for the whole hours of a period that hourly_usage holds, and
// recent with the usage of the rest. Both see the database at one moment.
func (s *Store) report(ctx context.Context, p period, rolled func(querier, period) error, recent func(slot, spent)) error {
	tx, err := s.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It has written nothing.
	until, err := rolledUntil(ctx, tx)
	if err != nil {
		return err
	}
	whole := period{hourOf(p.from + hour - 1), min(hourOf(p.to), until)}
	if whole.empty() {
		whole = period{p.from, p.from}
	}
	for _, rest := range []period{{p.from, whole.from}, {whole.to, p.to}} {
		usage, err := s.tally(ctx, tx, rest)
		if err != nil {
			return err
		}
		for key, amount := range usage {
			recent(key, amount)
		}
	}
	return rolled(tx, whole)
}

// Usage returns what jobs held between two times, of which the second must not lie ahead.
func (s *Store) Usage(ctx context.Context, from, to time.Time) ([]api.Consumption, error) {
	sums := map[api.Charge]map[api.ResourceName]float64{}
	add := func(key slot, amount spent) {
		if amount.used == 0 {
			return
		}
		if sums[key.Charge] == nil {
			sums[key.Charge] = map[api.ResourceName]float64{}
		}
		sums[key.Charge][key.resource] += amount.used
	}
	err := s.report(ctx, period{from.Unix(), to.Unix()}, func(db querier, whole period) error {
		return each(ctx, db, statement{
			`
			SELECT account, user_name, qos, partition_name, tres, sum(used_seconds) FROM hourly_usage
			WHERE started_at >= $1 AND started_at < $2 GROUP BY account, user_name, qos, partition_name, tres`, s.bounds(whole),
		}, func(rows *sql.Rows) error {
			var key slot
			var amount spent
			err := rows.Scan(&key.Account, &key.User, &key.QOS, &key.Partition, &key.resource, &amount.used)
			add(key, amount)
			return err
		})
	}, add)
	list := make([]api.Consumption, 0, len(sums))
	for charge, seconds := range sums {
		list = append(list, api.Consumption{Charge: charge, Seconds: seconds})
	}
	slices.SortFunc(list, func(a, b api.Consumption) int {
		return cmp.Or(cmp.Compare(a.Account, b.Account), cmp.Compare(a.User, b.User), cmp.Compare(a.QOS, b.QOS), cmp.Compare(a.Partition, b.Partition))
	})
	return list, err
}

// Utilization returns what became of each resource between two times, of which the second must not lie ahead.
func (s *Store) Utilization(ctx context.Context, from, to time.Time) ([]api.Utilization, error) {
	// Waiting is set against what was idle in the same hour. It is kept in Overcommitted until then.
	hours := map[slot]*api.Utilization{}
	in := func(hour int64, resource api.ResourceName) *api.Utilization {
		key := slot{hour: hour, resource: resource}
		if hours[key] == nil {
			hours[key] = &api.Utilization{}
		}
		return hours[key]
	}
	add := func(key slot, amount spent) {
		u := in(key.hour, key.resource)
		u.Allocated, u.Overcommitted = u.Allocated+amount.used, u.Overcommitted+amount.waiting
	}
	p := period{from.Unix(), to.Unix()}
	err := s.report(ctx, p, func(db querier, whole period) error {
		return each(ctx, db, statement{
			`
			SELECT started_at, tres, sum(used_seconds), sum(waiting_seconds) FROM hourly_usage
			WHERE started_at >= $1 AND started_at < $2 GROUP BY started_at, tres`, s.bounds(whole),
		}, func(rows *sql.Rows) error {
			var start moment
			var resource api.ResourceName
			var amount spent
			err := rows.Scan(&start, &resource, &amount.used, &amount.waiting)
			add(slot{hour: start.Unix(), resource: resource}, amount)
			return err
		})
	}, add)
	if err != nil {
		return nil, err
	}
	var latest api.TRES
	err = s.capacities(ctx, p, func(c capacity, during period) {
		latest = c.total
		for start, seconds := range during.hours() {
			for resource, amount := range c.total {
				u, n := in(start, resource), float64(seconds)
				u.Total += amount.Float() * n
				u.Down += c.down[resource].Float() * n
				u.Maintenance += c.maintenance[resource].Float() * n
			}
		}
	})
	sums := map[api.ResourceName]api.Utilization{}
	for key, u := range hours {
		free := max(0, u.Total-u.Allocated-u.Down-u.Maintenance)
		planned, sum := min(free, u.Overcommitted), sums[key.resource]
		sums[key.resource] = api.Utilization{
			Resource: key.resource, Amount: latest[key.resource],
			Total: sum.Total + u.Total, Allocated: sum.Allocated + u.Allocated, Down: sum.Down + u.Down, Maintenance: sum.Maintenance + u.Maintenance,
			Planned: sum.Planned + planned, Idle: sum.Idle + free - planned, Overcommitted: sum.Overcommitted + u.Overcommitted - planned,
		}
	}
	list := slices.AppendSeq([]api.Utilization{}, maps.Values(sums))
	slices.SortFunc(list, func(a, b api.Utilization) int { return cmp.Compare(a.Resource, b.Resource) })
	return list, err
}

type capacity struct{ total, down, maintenance api.TRES }

// capacities visits, in order, each capacity that the cluster had in a period, with its part of that.
func (s *Store) capacities(ctx context.Context, p period, visit func(capacity, period)) error {
	var current capacity
	var since moment
	end := func(until moment) {
		if !since.IsZero() {
			visit(current, between(since, until).within(p))
		}
	}
	err := each(ctx, s.db, statement{
		`
		SELECT changed_at, total, down, maintenance FROM capacity
		WHERE changed_at >= coalesce((SELECT max(changed_at) FROM capacity WHERE changed_at <= $1), $1) AND changed_at < $2
		ORDER BY changed_at`, s.bounds(p),
	}, func(rows *sql.Rows) error {
		var at moment
		var total, down, maintenance sql.RawBytes
		if err := rows.Scan(&at, &total, &down, &maintenance); err != nil {
			return err
		}
		end(at)
		current, since = capacity{}, at
		return errors.Join(json.Unmarshal(total, &current.total), json.Unmarshal(down, &current.down), json.Unmarshal(maintenance, &current.maintenance))
	})
	end(moment{})
	return err
}
