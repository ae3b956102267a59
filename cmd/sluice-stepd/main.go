// Command sluice-stepd supervises one running job.
package main

import (
	"os"

	"github.com/sluice-hpc/sluice/noded/stepd"
)

func main() { os.Exit(stepd.Main()) }
