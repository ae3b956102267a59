package runner

import (
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/sluice-hpc/sluice/noded/internal/proctree"
)

// defaultSweepTimeout stands in for UnkillableStepTimeout where the launch that had it is lost.
const defaultSweepTimeout = time.Minute

// orphans describes processes that have no supervisor to end them. One that has
// both dropped its marker and left its session is found only through its parent.
type orphans struct {
	marker func(variable string) bool
	// session is that of a supervisor that has only just died, or zero. The number
	// of one that died unobserved may since have gone to another process.
	session int
}

// sweep kills the processes and those below them, and reports whether they were all gone in time.
func (o orphans) sweep(timeout time.Duration) bool {
	// A dying process loses its environment before its devices, so each is remembered until it is dead.
	killed, self := map[proctree.ID]bool{}, os.Getpid()
	inSession := func(p proctree.Process) bool { return o.session != 0 && p.Session == o.session }
	for deadline := time.Now().Add(timeout); ; time.Sleep(20 * time.Millisecond) {
		left := slices.DeleteFunc(proctree.Trees(func(p proctree.Process) bool {
			return p.PID != self && (killed[p.ID] || inSession(p) || p.Marked(o.marker))
		}), func(p proctree.Process) bool { return p.Dead })
		switch {
		case len(left) == 0:
			return true
		case len(killed) > 0 && time.Now().After(deadline):
			return false
		case !slices.ContainsFunc(left, inSession):
			o.session = 0
		}
		// Children go first, since a parent's death would cut them off from whatever marks them.
		for _, p := range slices.Backward(left) {
			killed[p.ID] = true
			_ = syscall.Kill(p.PID, syscall.SIGKILL) // It may just have ended.
		}
	}
}
