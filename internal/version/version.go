// Package version names this build.
package version

// Sluice is the release. The linker may replace it.
var Sluice = "0.1.0"

// Slurm is the release of Slurm whose commands Sluice follows. Tools choose
// their flags by it, so the Slurm-named commands report it first.
const Slurm = "26.05.0"
