package api

import "time"

// TokenRequest asks for a token that stands for a user over HTTPS.
type TokenRequest struct {
	User    string `json:"user,omitempty"`    // The caller if empty; others are for administrators.
	Seconds int64  `json:"seconds,omitempty"` // Half an hour if not given.
}

// Token is a secret and the time at which it stops working.
type Token struct {
	Token   string    `json:"token"`
	Expires time.Time `json:"expires"`
}

// Revocation ends every token issued to a user so far.
type Revocation struct {
	User string `json:"user,omitempty"` // The caller if empty; others are for administrators.
}

// HostRole says whom a joined host may speak for.
type HostRole string

// The roles.
const (
	RoleWorker HostRole = "worker" // Its own node, and the owners of the jobs on it.
	RoleLogin  HostRole = "login"  // Any ordinary user. It runs no jobs.
)

// Invitation asks for a token with which one host can join, once.
type Invitation struct {
	Name string   `json:"name"`
	Role HostRole `json:"role"`
	// Admin lets root and the cluster's administrators act as such from this host.
	Admin   bool  `json:"admin,omitempty"`
	Seconds int64 `json:"seconds,omitempty"` // An hour if not given.
}

// Member is a host that has joined or been invited to.
type Member struct {
	Name   string    `json:"name"`
	Role   HostRole  `json:"role"`
	Admin  bool      `json:"admin,omitempty"`
	Joined time.Time `json:"joined,omitzero"`
}
