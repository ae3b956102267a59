package accounting

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The table hourly_usage is worked out from the jobs, beside the commits and not in
// them. Two columns of the leader's row say how far it holds:
//
//   - usage_until is the end of the hours that have been written.
//   - usage_changed is the earliest moment of which a commit has since brought news.
//     That can lie hours back, as when a node reports an end after an outage. A commit
//     sets it in the statement that fences it, and so pays next to nothing.
//
// The rows hold before the earlier of the two, and a report takes the rest from the
// jobs. So reports are right however late, or how often, a rollup is run or cut short.

const (
	rollUpEvery = time.Minute
	// rollUpSpan bounds what is held in memory, and rollUpRows how long one write keeps a commit waiting.
	rollUpSpan = 24 * hour
	rollUpRows = 100
)

// KeepUsage rolls up each hour soon after it ends, until ctx does.
func (s *Store) KeepUsage(ctx context.Context) {
	ticker := time.NewTicker(rollUpEvery)
	defer ticker.Stop()
	for {
		if err := s.rollUp(ctx, time.Now()); err != nil && ctx.Err() == nil {
			s.log.Error("cannot roll usage up; trying again later", "cause", err)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

const earlierMark = `CASE WHEN usage_until < usage_changed THEN usage_until ELSE usage_changed END`

// rolledUntil returns the end of the hours for which hourly_usage holds.
func rolledUntil(ctx context.Context, db querier) (until int64, err error) {
	err = each(ctx, db, statement{sql: `SELECT ` + earlierMark + ` FROM leader`}, func(rows *sql.Rows) error { return rows.Scan(&until) })
	return hourOf(until), err
}

// rollUp writes the hours that have ended and are missing or out of date.
func (s *Store) rollUp(ctx context.Context, now time.Time) error {
	end := hourOf(now.Unix())
	mark, err := rolledUntil(ctx, s.db)
	if err != nil || mark == end {
		return err
	}
	// News from here on is noted afresh, so none is missed that comes while the jobs are read.
	err = s.db.QueryRowContext(ctx, `UPDATE leader SET usage_until = `+earlierMark+`, usage_changed = $1 RETURNING usage_until`, int64(never)).Scan(&mark)
	for done := false; err == nil && !done; {
		span := period{hourOf(mark), min(hourOf(mark)+rollUpSpan, end)}
		if err := s.rewrite(ctx, span); err != nil {
			return err
		}
		_, err = s.db.ExecContext(ctx, `UPDATE leader SET usage_until = $1 WHERE usage_until = $2`, span.to, mark)
		mark, done = span.to, span.to == end
	}
	return err
}

// rewrite replaces the rows of some hours. No report reads those yet, so it needs no
// transaction, which would hold SQLite's one lock.
func (s *Store) rewrite(ctx context.Context, span period) error {
	usage, err := s.tally(ctx, s.db, span)
	if err != nil {
		return err
	}
	for start := range span.hours() {
		if _, err := s.db.ExecContext(ctx, `DELETE FROM hourly_usage WHERE started_at = $1`, s.engine.time(time.Unix(start, 0))); err != nil {
			return err
		}
	}
	for slots := range slices.Chunk(slices.Collect(maps.Keys(usage)), rollUpRows) {
		var rows []string
		var args []any
		for _, k := range slots {
			var parameters []string
			for _, value := range []any{
				s.engine.time(time.Unix(k.hour, 0)), k.Account, k.User, k.QOS, k.Partition, text(k.resource), usage[k].used, usage[k].waiting,
			} {
				args = append(args, value)
				parameters = append(parameters, "$"+strconv.Itoa(len(args)))
			}
			rows = append(rows, "("+strings.Join(parameters, ", ")+")")
		}
		const insert = `INSERT INTO hourly_usage (started_at, account, user_name, qos, partition_name, tres, used_seconds, waiting_seconds) VALUES `
		if _, err := s.db.ExecContext(ctx, insert+strings.Join(rows, ", "), args...); err != nil {
			return err
		}
	}
	return nil
}
