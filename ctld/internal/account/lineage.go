package account

// Lineage returns an account and those above it, nearest first. An account that
// the tree does not know stands alone.
func (t *Tree) Lineage(name string) []string {
	lineage := []string{name}
	for a, ok := t.accounts.Get(name); ok && a.Parent != ""; a, ok = t.accounts.Get(a.Parent) {
		lineage = append(lineage, a.Parent)
	}
	return lineage
}
