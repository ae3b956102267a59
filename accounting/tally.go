package accounting

import (
	"context"
	"database/sql"
	"encoding/json"
	"iter"
	"time"

	"github.com/sluice-hpc/sluice/pkg/api"
)

const hour = 3600

// A period is Unix times, without its end. Usage is counted in whole seconds, so that it agrees with sacct.
type period struct{ from, to int64 }

// between returns the period of two times, which has not ended if the second is zero.
func between(from, to moment) period {
	if to.IsZero() {
		return period{from.Unix(), never}
	}
	return period{from.Unix(), to.Unix()}
}

func (p period) within(other period) period {
	return period{max(p.from, other.from), min(p.to, other.to)}
}

func (p period) empty() bool { return p.to <= p.from }

// hours yields the start of each hour that the period touches, and its seconds in that hour.
func (p period) hours() iter.Seq2[int64, int64] {
	return func(yield func(int64, int64) bool) {
		for at := p.from; at < p.to; at = hourOf(at) + hour {
			if !yield(hourOf(at), min(p.to, hourOf(at)+hour)-at) {
				return
			}
		}
	}
}

func hourOf(unix int64) int64 { return unix - unix%hour }

func (s *Store) bounds(p period) []any {
	return []any{s.engine.time(time.Unix(p.from, 0)), s.engine.time(time.Unix(p.to, 0))}
}

// A slot is what one row of hourly_usage is about.
type slot struct {
	hour int64
	api.Charge
	resource api.ResourceName
}

// spent is amounts of a resource times seconds.
type spent struct{ used, waiting float64 }

// tally works out the usage of a period from the jobs themselves.
func (s *Store) tally(ctx context.Context, db querier, p period) (map[slot]spent, error) {
	if p.empty() {
		return nil, nil
	}
	pauses, err := s.pauses(ctx, db, p)
	if err != nil {
		return nil, err
	}
	// Like jobs are added up before their amounts are decoded.
	type group struct {
		hour int64
		api.Charge
		amounts string
		waiting bool
	}
	seconds := map[group]int64{}
	add := func(g group, during period, times int) {
		for start, n := range during.within(p).hours() {
			g.hour = start
			seconds[g] += n * int64(times)
		}
	}
	query := statement{`
		SELECT job_id, attempt, account, user_name, qos, partition_name, array_tasks, eligible_at, started_at, ended_at, requested, allocated
		FROM jobs WHERE (ended_at IS NULL OR ended_at > $1) AND (eligible_at < $2 OR started_at < $2)`, s.bounds(p)}
	err = each(ctx, db, query, func(rows *sql.Rows) error {
		var key attempt
		var c api.Charge
		var eligible, started, ended moment
		var tasks, requested, allocated sql.NullString
		err := rows.Scan(&key.job, &key.number, &c.Account, &c.User, &c.QOS, &c.Partition, &tasks, &eligible, &started, &ended, &requested, &allocated)
		if err != nil {
			return err
		}
		waited, size := between(eligible, started), 1
		if started.IsZero() {
			waited = between(eligible, ended)
		} else if allocated.Valid {
			ran := between(started, ended)
			add(group{Charge: c, amounts: allocated.String}, ran, 1)
			for _, pause := range pauses[key] {
				add(group{Charge: c, amounts: allocated.String}, pause.within(ran), -1)
			}
		}
		if indices, err := api.ParseIndexSet(tasks.String); err == nil && tasks.Valid {
			size = indices.Len()
		}
		if !eligible.IsZero() {
			add(group{Charge: c, amounts: requested.String, waiting: true}, waited, size)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	usage := map[slot]spent{}
	for g, n := range seconds {
		var amounts api.TRES
		if err := json.Unmarshal([]byte(g.amounts), &amounts); err != nil {
			return nil, err
		}
		for resource, amount := range amounts {
			key, more := slot{g.hour, g.Charge, resource}, amount.Float()*float64(n)
			switch sum := usage[key]; {
			case more == 0:
			case g.waiting:
				usage[key] = spent{sum.used, sum.waiting + more}
			default:
				usage[key] = spent{sum.used + more, sum.waiting}
			}
		}
	}
	return usage, nil
}

// pauses returns the suspensions that touch a period.
func (s *Store) pauses(ctx context.Context, db querier, p period) (map[attempt][]period, error) {
	pauses := map[attempt][]period{}
	query := statement{
		`SELECT job_id, attempt, started_at, ended_at FROM suspensions WHERE (ended_at IS NULL OR ended_at > $1) AND started_at < $2`, s.bounds(p),
	}
	return pauses, each(ctx, db, query, func(rows *sql.Rows) error {
		var key attempt
		var started, ended moment
		err := rows.Scan(&key.job, &key.number, &started, &ended)
		pauses[key] = append(pauses[key], between(started, ended))
		return err
	})
}
