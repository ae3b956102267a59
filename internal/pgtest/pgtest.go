// Package pgtest gives each test a schema of its own on the PostgreSQL server
// that scripts/with-postgres starts, so that tests can run in parallel.
package pgtest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

const variable = "SLUICE_TEST_POSTGRES"

// URL returns the URL of a fresh, empty schema, which is dropped when the test
// ends. Without a server it skips the test, or fails it if CI is set.
func URL(t testing.TB) string {
	t.Helper()
	server := os.Getenv(variable)
	if server == "" {
		const missing = variable + " is not set: use make test, or run go test under scripts/with-postgres"
		if os.Getenv("CI") != "" {
			t.Fatal(missing)
		}
		t.Skip(missing)
	}
	address, err := url.Parse(server)
	if err != nil {
		t.Fatalf("%s: %v", variable, err)
	}
	schema := "test_" + strings.ToLower(rand.Text())
	execute(t, server, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { execute(t, server, "DROP SCHEMA "+schema+" CASCADE") })

	query := address.Query()
	query.Set("search_path", schema)
	address.RawQuery = query.Encode()
	return address.String()
}

// execute has a context of its own, because the test's is cancelled before its cleanup runs.
func execute(t testing.TB, server, statement string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, server)
	if err != nil {
		t.Fatalf("connect to %s: %v", variable, err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, statement); err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
}
