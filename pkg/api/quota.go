package api

// Quota is what an account can count on. Its cap is its GrpTRES. In an edit, a negative amount clears one.
type Quota struct {
	// Guarantee is kept free for the account, and never lent.
	Guarantee TRES `json:"guarantee,omitempty"`
	// Deserved is lent while the account leaves it idle, and reclaimed when it has work.
	Deserved TRES `json:"deserved,omitempty"`
}

// QuotaUse is how an account stands with one resource. Each figure covers the account's subtree.
type QuotaUse struct {
	Account  string       `json:"account"`
	Depth    int          `json:"depth"` // Root has 0.
	Resource ResourceName `json:"resource"`

	// Guarantee and Deserved are the account's own or, where it sets none, the sum of its children's.
	Guarantee Amount `json:"guarantee"`
	Deserved  Amount `json:"deserved"`
	// Cap is its GrpTRES, if it has one. Root's is at most what the nodes in service have.
	Cap *Amount `json:"cap,omitempty"`

	Used     Amount `json:"used"`
	Borrowed Amount `json:"borrowed"` // What it uses beyond Deserved.
	Lent     Amount `json:"lent"`     // What others use of Deserved.
}
