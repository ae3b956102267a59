// Package accounting is the database: the durable form of live state and the
// history of every job, which are the same rows.
//
// The seam is narrow on purpose. A controller takes the lead, loads the live
// state, commits batches and queries the history and usage; nothing here knows how jobs
// are scheduled. PostgreSQL and SQLite share all SQL but what the engine
// interface names, and pass one contract suite.
package accounting

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/migrations"
)

// Store is an open database. Acquire, Load, Commit and SetAside belong to the
// leader and must not overlap; the other methods are safe for concurrent use.
type Store struct {
	db     *sql.DB
	engine engine
	log    *slog.Logger
	blobs  blobCache

	epoch model.Epoch
	seq   int64 // Of the last commit.
	runs  runs  // As of the last commit.
}

// readers is the most queries that run at once. Commits have a connection of their own.
const readers = 8

// engine is what differs between the databases.
type engine interface {
	// dialect returns the directory of its migrations and its name to goose.
	dialect() (dir string, dialect goose.Dialect)
	// lock returns once no other controller can be leading.
	lock(ctx context.Context) error
	// write runs the fence and, if that changed a row, stores the rows in the
	// same transaction; otherwise it returns errFenced. A trial is rolled back.
	write(ctx context.Context, fence statement, sets []*rowSet, trial bool) error
	// rejected reports whether an error lies with the data, so that trying again cannot help.
	rejected(err error) bool
	// time and list return arguments. among tests a column against such a list.
	time(t time.Time) any
	list(values any) any
	among(column, parameter string) string
	close() error
}

type statement struct {
	sql  string
	args []any
}

// Close releases the database, and with it the lead.
func (s *Store) Close() error { return errors.Join(s.engine.close(), s.db.Close()) }

// ErrTooNew is returned for a database that a later release has migrated.
var ErrTooNew = errors.New("the database is from a newer version of Sluice")

// Acquire waits until no other controller leads, and then brings the schema up to date.
func (s *Store) Acquire(ctx context.Context) error {
	if err := s.engine.lock(ctx); err != nil {
		return err
	}
	dir, dialect := s.engine.dialect()
	files, err := fs.Sub(migrations.Files, dir)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, s.db, files, goose.WithTableName("schema_version"))
	if err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("read the schema's version: %w", err)
	case current > known:
		return fmt.Errorf("%w: its schema is at %d, and this one knows up to %d", ErrTooNew, current, known)
	case current < known:
		if _, err := provider.Up(ctx); err != nil {
			return fmt.Errorf("migrate the database: %w", err)
		}
	}
	return nil
}

// Secret returns a key that the cluster keeps for good, storing fresh if there is none yet.
func (s *Store) Secret(ctx context.Context, name string, fresh []byte) (value []byte, err error) {
	_, err = s.db.ExecContext(ctx, `INSERT INTO secrets (name, value) VALUES ($1, $2) ON CONFLICT DO NOTHING`, name, fresh)
	if err == nil {
		err = s.db.QueryRowContext(ctx, `SELECT value FROM secrets WHERE name = $1`, name).Scan(&value)
	}
	return value, err
}

// querier is the database, or one transaction's view of it.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// each runs a query and calls scan for every row.
func each(ctx context.Context, db querier, q statement, scan func(*sql.Rows) error) error {
	rows, err := db.QueryContext(ctx, q.sql, q.args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
