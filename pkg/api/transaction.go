package api

import "time"

// Transaction is an entry of the log of the account tree: who changed one thing, and how.
type Transaction struct {
	ID     int64     `json:"id"` // Rises with each entry.
	At     time.Time `json:"at"`
	Actor  string    `json:"actor"`
	Op     EditOp    `json:"op"`
	Entity Entity    `json:"entity"`

	// These name what was changed. Those that do not apply are empty.
	Account   string `json:"account,omitempty"`
	User      string `json:"user,omitempty"`
	Partition string `json:"partition,omitempty"`
	QOS       string `json:"qos,omitempty"`

	// Changes is by the names of settings in sacctmgr.
	Changes map[string]SettingChange `json:"changes,omitempty"`
}

// Entity is a kind of thing in the account tree.
type Entity string

// The entities.
const (
	EntityAccount     Entity = "account"
	EntityUser        Entity = "user"
	EntityAssociation Entity = "association"
	EntityQOS         Entity = "qos"
	EntityCoordinator Entity = "coordinator"
)

// SettingChange is a setting before and after. It is empty where it was not set.
// Wall times are in minutes, other times in seconds, and memory in MiB.
type SettingChange struct {
	Old string `json:"old,omitempty"`
	New string `json:"new,omitempty"`
}

// TransactionQuery selects from the log. An empty list or a zero time allows any.
type TransactionQuery struct {
	From, To                time.Time // To is the first instant that is left out.
	Actors, Accounts, Users []string
	Ops                     []EditOp
	Entities                []Entity
	// After leaves out the entries up to that ID.
	After int64
}

// TransactionPage is part of the log, oldest first. If there is more, Next is the query's next After.
type TransactionPage struct {
	Transactions []Transaction `json:"transactions"`
	Next         int64         `json:"next,omitempty"`
}
