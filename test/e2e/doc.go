// Package e2e drives Sluice's real programs as users do, through faults too.
//
// The programs are those in the directory SLUICE_BIN, or else are built once. Go
// cannot see that the tests depend on their source, so run them with -count=1.
//
// Each test has a cluster of its own, on its own sockets, and fails if it leaves
// a process behind. The tests tagged "system" need root, libnss-extrausers and a
// freezer cgroup; the others pass with or without root.
package e2e
