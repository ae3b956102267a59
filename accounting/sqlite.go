package accounting

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// OpenSQLite opens the embedded database at an absolute path, creating it if need
// be. The caller must keep other controllers from it, as by locking its directory.
func OpenSQLite(path string, log *slog.Logger) (*Store, error) {
	// It holds keys and users' environments, and SQLite gives its other files the same mode.
	file, err := os.OpenFile(path, os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	settings := url.Values{
		"_pragma": {"busy_timeout(10000)", "journal_mode(WAL)", "synchronous(FULL)"},
		"_txlock": {"immediate"},
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: settings.Encode()}).String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(readers + 1)
	db.SetMaxIdleConns(readers + 1)
	return &Store{db: db, engine: &sqliteEngine{db: db}, log: log}, nil
}

const sqliteTime = "2006-01-02 15:04:05.000000"

type sqliteEngine struct {
	db       *sql.DB
	writer   *sql.Conn
	prepared map[*table]*sql.Stmt
}

func (*sqliteEngine) dialect() (string, goose.Dialect) { return "sqlite", goose.DialectSQLite3 }

func (e *sqliteEngine) lock(ctx context.Context) (err error) {
	if e.writer == nil {
		e.writer, err = e.db.Conn(ctx)
		e.prepared = map[*table]*sql.Stmt{}
	}
	return err
}

// write uses plain BEGIN and COMMIT because a sql.Tx would prepare every statement anew.
func (e *sqliteEngine) write(ctx context.Context, fence statement, sets []*rowSet, trial bool) (err error) {
	ctx = context.WithoutCancel(ctx) // A local write is short, and to interrupt one spoils the connection.
	if _, err := e.writer.ExecContext(ctx, "BEGIN IMMEDIATE"); err != nil {
		return err
	}
	defer func() {
		if err != nil || trial {
			_, _ = e.writer.ExecContext(ctx, "ROLLBACK") // Some errors have rolled back already.
		}
	}()
	result, err := e.writer.ExecContext(ctx, fence.sql, fence.args...)
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); err != nil || n == 0 {
		return errors.Join(err, errFenced)
	}
	for _, set := range sets {
		if err := e.writeRows(ctx, set); err != nil {
			return err
		}
	}
	if !trial {
		_, err = e.writer.ExecContext(ctx, "COMMIT")
	}
	return err
}

func (e *sqliteEngine) writeRows(ctx context.Context, set *rowSet) error {
	if e.prepared[set.table] == nil {
		prepared, err := e.writer.PrepareContext(ctx, set.statement("VALUES (?"+strings.Repeat(", ?", len(set.columns)-1)+")"))
		if err != nil {
			return err
		}
		e.prepared[set.table] = prepared
	}
	for _, row := range set.rows {
		if _, err := e.prepared[set.table].ExecContext(ctx, row...); err != nil {
			return err
		}
	}
	return nil
}

func (*sqliteEngine) rejected(err error) bool {
	e, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return false
	}
	primary := e.Code() & 0xff
	return primary == sqlite3.SQLITE_CONSTRAINT || primary == sqlite3.SQLITE_TOOBIG || primary == sqlite3.SQLITE_MISMATCH
}

func (*sqliteEngine) time(t time.Time) any { return t.UTC().Format(sqliteTime) }

func (*sqliteEngine) list(values any) any {
	encoded, _ := json.Marshal(values) // Numbers and strings always encode.
	return string(encoded)
}

func (*sqliteEngine) among(column, parameter string) string {
	return column + " IN (SELECT value FROM json_each(" + parameter + "))"
}

func (e *sqliteEngine) close() (err error) {
	for _, prepared := range e.prepared {
		err = errors.Join(err, prepared.Close())
	}
	if e.writer != nil {
		err = errors.Join(err, e.writer.Close())
	}
	return err
}
