// Package migrations holds the database's schema as numbered SQL files, one
// directory for each engine. Both have the same numbers, tables and columns.
// A file is never edited once it has been released.
package migrations

import "embed"

// Files has the directories postgres and sqlite.
//
//go:embed postgres sqlite
var Files embed.FS
