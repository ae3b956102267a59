// Command sluice-ctld is the controller.
package main

import (
	"os"

	"github.com/sluice-hpc/sluice/ctld"
)

func main() { os.Exit(ctld.Main()) }
