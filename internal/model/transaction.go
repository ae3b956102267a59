package model

import "github.com/sluice-hpc/sluice/pkg/api"

// Transaction is an entry for the log of the account tree, which gives it its ID.
// The core writes it in the commit of the edit, and never reads it back.
type Transaction api.Transaction
