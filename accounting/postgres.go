package accounting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

// OpenPostgres opens the database that a URL or a libpq connection string names.
// The tables go in the first schema of its search path. It does not connect yet.
func OpenPostgres(url string, log *slog.Logger) (*Store, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 10 * time.Second
	}
	config.RuntimeParams["application_name"] = "sluice-ctld"
	db := stdlib.OpenDB(*config)
	db.SetMaxOpenConns(readers)
	db.SetMaxIdleConns(readers)
	return &Store{db: db, engine: &postgresEngine{config: config, log: log}, log: log}, nil
}

// postgresEngine commits on one connection, whose session holds an advisory lock.
// The lock keeps a second controller waiting; it is the fence that makes writes safe.
type postgresEngine struct {
	config *pgx.ConnConfig
	log    *slog.Logger
	writer *pgx.Conn
	holder uint32 // The server process that last held the lock for this controller.
}

// lockKey is one lock for each schema, so that clusters can share a database.
const lockKey = `hashtextextended('sluice leader ' || coalesce(current_schema(), ''), 0)`

func (*postgresEngine) dialect() (string, goose.Dialect) { return "postgres", goose.DialectPostgres }

func (e *postgresEngine) lock(ctx context.Context) error {
	locked, err := e.connect(ctx)
	if err != nil || locked {
		return err
	}
	e.log.Warn("another controller is using this database; waiting for it to stop")
	_, err = e.writer.Exec(ctx, `SELECT pg_advisory_lock(`+lockKey+`)`)
	e.holder = e.writer.PgConn().PID()
	return err
}

// connect replaces the writer, and takes the lock if it is free.
func (e *postgresEngine) connect(ctx context.Context) (locked bool, err error) {
	_ = e.close() // It is usually broken already.
	if e.writer, err = pgx.ConnectConfig(ctx, e.config); err != nil {
		return false, err
	}
	batch := &pgx.Batch{}
	// An acknowledged job must be on disk, whatever the server's default is.
	batch.Queue(`SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`)
	// The server should notice within a minute that a leader's host has gone.
	batch.Queue(`SELECT set_config('tcp_keepalives_idle', '20', false), set_config('tcp_keepalives_interval', '5', false),
		set_config('tcp_keepalives_count', '4', false)`)
	// It may not have noticed yet that this controller's last connection broke.
	batch.Queue(`SELECT pg_terminate_backend(pid) FROM pg_locks
		WHERE locktype = 'advisory' AND granted AND pid = $1 AND objid::bigint = `+lockKey+` & 4294967295`, int64(e.holder))
	batch.Queue(`SELECT pg_try_advisory_lock(` + lockKey + `)`).QueryRow(func(row pgx.Row) error { return row.Scan(&locked) })
	if err = e.writer.SendBatch(ctx, batch).Close(); locked {
		e.holder = e.writer.PgConn().PID()
	}
	return locked, err
}

// write takes two round trips: one for the fence and the rows, and one to commit.
func (e *postgresEngine) write(ctx context.Context, fence statement, sets []*rowSet, trial bool) error {
	if e.writer == nil || e.writer.IsClosed() {
		if locked, err := e.connect(ctx); err != nil || !locked {
			_ = e.close() // Without the lock it must not be used.
			return cmp.Or(err, errFenced)
		}
	}
	batch := &pgx.Batch{}
	batch.Queue("BEGIN")
	batch.Queue(fence.sql, fence.args...).Exec(func(tag pgconn.CommandTag) error {
		if tag.RowsAffected() == 0 {
			return errFenced
		}
		return nil
	})
	for _, set := range sets {
		parameters, arrays := make([]string, len(set.columns)), make([]any, len(set.columns))
		for i, c := range set.columns {
			values := make([]any, len(set.rows))
			for k, row := range set.rows {
				values[k] = row[i]
			}
			parameters[i], arrays[i] = fmt.Sprintf("$%d::%s[]", i+1, c.kind), values
		}
		batch.Queue(set.statement("SELECT * FROM unnest("+strings.Join(parameters, ", ")+")"), arrays...)
	}
	err := e.writer.SendBatch(ctx, batch).Close()
	if err == nil && !trial {
		_, err = e.writer.Exec(ctx, "COMMIT")
	} else if _, stuck := e.writer.Exec(ctx, "ROLLBACK"); stuck != nil || (err != nil && !e.rejected(err)) {
		_ = e.close() // The next try connects anew, perhaps to a server that has taken over.
	}
	return err
}

// rejected goes by the class of the error: data, integrity, a program limit, or one raised by a trigger.
func (*postgresEngine) rejected(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains([]string{"22", "23", "54", "P0"}, e.Code[:2])
}

func (*postgresEngine) time(t time.Time) any { return t }

func (*postgresEngine) list(values any) any { return values }

func (*postgresEngine) among(column, parameter string) string {
	return column + " = ANY(" + parameter + ")"
}

func (e *postgresEngine) close() error {
	if e.writer == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	return e.writer.Close(ctx)
}
