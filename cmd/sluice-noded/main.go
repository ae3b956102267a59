// Command sluice-noded is the node daemon.
package main

import (
	"os"

	"github.com/sluice-hpc/sluice/noded"
)

func main() { os.Exit(noded.Main()) }
