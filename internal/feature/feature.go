// Package feature reads the expressions of sbatch --constraint and matches
// nodes against them.
//
// As sbatch(1) says, & and | have no precedence: they apply from left to right,
// so a|b&c is (a|b)&c. Parentheses do not nest, and an expression has at most
// one pair of brackets. Features are case-sensitive.
package feature

import "slices"

// Constraint is a parsed expression. It is immutable.
type Constraint struct {
	names        []string
	alternatives []Alternative
}

// Names returns the features that the expression mentions, sorted, each once.
func (c *Constraint) Names() []string { return c.names }

// Alternatives returns the ways to satisfy the constraint, in the order written:
// one for each branch of a matching or, such as [a|b], and otherwise just one.
// All of a job's nodes must come from the same alternative.
func (c *Constraint) Alternatives() []Alternative { return c.alternatives }

// Alternative is one way to satisfy a Constraint.
type Alternative struct {
	Every  Expr // What each node of the job must satisfy.
	Counts []Count
}

// Count asks for at least so many of a job's nodes to satisfy an expression.
type Count struct {
	Expr  Expr
	Nodes int
}

// Expr is a condition on one node. The zero Expr matches every node.
type Expr struct{ terms []term }

// A term is a feature or a group, and the operator that joins it to all that is left of it.
type term struct {
	or    bool
	name  string
	group Expr
}

// Matches reports whether a node with these features satisfies the expression.
func (e Expr) Matches(features []string) bool {
	result := true
	for _, t := range e.terms {
		switch {
		case result == t.or: // "true or ..." and "false and ..." are settled.
		case t.name != "":
			result = slices.Contains(features, t.name)
		default:
			result = t.group.Matches(features)
		}
	}
	return result
}
