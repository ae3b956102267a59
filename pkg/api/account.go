package api

// RootAccount is the top of the account tree, and NormalQOS the QOS that every cluster starts with.
const (
	RootAccount = "root"
	NormalQOS   = "normal"
)

// Accounts is the whole account tree, with its users and QOS. Associations come
// depth first: an account's own, then its users', then its children's.
type Accounts struct {
	Accounts     []Account     `json:"accounts"`
	Users        []User        `json:"users"`
	Associations []Association `json:"associations"`
	QOS          []QOS         `json:"qos"`
}

// Account is a node of the tree. Its shares and limits are on its Association.
type Account struct {
	Name         string `json:"name"`
	Parent       string `json:"parent,omitempty"`
	Description  string `json:"description,omitempty"`
	Organization string `json:"organization,omitempty"`
	// UsersCoordinate makes each of its users a coordinator of it.
	UsersCoordinate bool `json:"users_coordinate,omitempty"`
}

// User is someone whom the account tree knows.
type User struct {
	Name           string     `json:"name"`
	DefaultAccount string     `json:"default_account,omitempty"`
	Level          AdminLevel `json:"level,omitempty"`
	// Coordinates lists the accounts that the user was made a coordinator of.
	Coordinates []string `json:"coordinates,omitempty"`
}

// Coordinator is a user who looks after what is below an account, and its jobs.
type Coordinator struct {
	Account string `json:"account"`
	User    string `json:"user"`
}

// AdminLevel is what a user may do beyond their own jobs.
type AdminLevel string

// The levels.
const (
	LevelNone     AdminLevel = ""
	LevelOperator AdminLevel = "operator"      // Any job, and accounts and users.
	LevelAdmin    AdminLevel = "administrator" // Everything.
)

// AssociationKey names an account's own association or, with User, a user's in
// that account, for one partition or for all.
type AssociationKey struct {
	Account   string `json:"account"`
	User      string `json:"user,omitempty"`
	Partition string `json:"partition,omitempty"`
}

// Association is the policy set on one place in the tree.
type Association struct {
	AssociationKey
	Comment string `json:"comment,omitempty"`
	Shares  Shares `json:"shares"`
	Policy  Policy `json:"policy,omitzero"`
	Quota   Quota  `json:"quota,omitzero"` // Only an account's own association has one.
	// Effective is filled in replies: Policy with what is inherited from above.
	Effective Policy `json:"effective,omitzero"`
}

// Shares is an association's weight among its siblings.
type Shares int64

// ParentShares makes an association use its parent's fair-share.
const ParentShares Shares = -1

// Policy is the part of an association that passes down the tree. Grp limits do
// not pass down, since they bind a whole subtree.
type Policy struct {
	Priority   *uint32 `json:"priority,omitempty"`
	DefaultQOS string  `json:"default_qos,omitempty"`
	QOS        ListSet `json:"qos,omitzero"`
	Limits     Limits  `json:"limits,omitzero"`
}

// ListSet derives a list from an earlier one: Only replaces it if it is not
// empty, and then Add and Remove are applied.
type ListSet struct {
	Only   []string `json:"only,omitempty"`
	Add    []string `json:"add,omitempty"`
	Remove []string `json:"remove,omitempty"`
}

// AccountEdits are applied in order, all or none. A refusal's Item is the edit at fault.
type AccountEdits struct {
	Edits []AccountEdit `json:"edits"`
}

// AccountEdit adds, modifies or deletes one thing: exactly one of its pointers
// is set. Within it, a nil field is left alone or takes its default.
type AccountEdit struct {
	Op          EditOp           `json:"op"`
	Account     *AccountPatch    `json:"account,omitempty"`
	User        *UserPatch       `json:"user,omitempty"`
	Association *AssociationEdit `json:"association,omitempty"`
	QOS         *QOSPatch        `json:"qos,omitempty"`
	Coordinator *Coordinator     `json:"coordinator,omitempty"` // Is added or deleted.
}

// EditOp is what an AccountEdit does.
type EditOp string

// The operations. Adding an account adds its own association; deleting an
// account or a user deletes their associations.
const (
	EditAdd    EditOp = "add"
	EditModify EditOp = "modify"
	EditDelete EditOp = "delete"
)

// AccountPatch is an edit of an Account.
type AccountPatch struct {
	Name            string  `json:"name"`
	Parent          *string `json:"parent,omitempty"`
	Description     *string `json:"description,omitempty"`
	Organization    *string `json:"organization,omitempty"`
	UsersCoordinate *bool   `json:"users_coordinate,omitempty"`
}

// UserPatch is an edit of a User.
type UserPatch struct {
	Name           string      `json:"name"`
	DefaultAccount *string     `json:"default_account,omitempty"`
	Level          *AdminLevel `json:"level,omitempty"`
}

// AssociationEdit is an edit of an Association.
type AssociationEdit struct {
	AssociationKey
	Comment    *string  `json:"comment,omitempty"`
	Shares     *Shares  `json:"shares,omitempty"`
	Priority   *int64   `json:"priority,omitempty"`    // Negative to inherit again.
	DefaultQOS *string  `json:"default_qos,omitempty"` // Empty to inherit again.
	QOS        *ListSet `json:"qos,omitempty"`         // Empty to inherit again.
	Limits     Limits   `json:"limits,omitzero"`
	Quota      Quota    `json:"quota,omitzero"`
	// ClearUsage zeroes the usage of the association and of all below it.
	ClearUsage bool `json:"clear_usage,omitempty"`
}
