// Command sluice is every user command; a link named sbatch is the same as "sluice sbatch".
package main

import (
	"os"

	"github.com/sluice-hpc/sluice/cli"
)

func main() { os.Exit(cli.Main()) }
