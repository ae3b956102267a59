package fairshare

import (
	"math"
	"time"
)

// slurmLn2 is the logarithm of 2 as Slurm rounds it, so that one half-life leaves 0.500073.
const slurmLn2 = 0.693

// Decay is how usage fades. Slurm decays all usage and then charges running jobs once each Period.
type Decay struct {
	HalfLife time.Duration // Zero turns decay off.
	Period   time.Duration
}

// rate returns the logarithm of what one second leaves. A half-life counts as a second at least.
func (d Decay) rate() float64 { return math.Log1p(-slurmLn2 / max(d.HalfLife.Seconds(), 1)) }

// Factor returns the part of any usage that is left after elapsed.
func (d Decay) Factor(elapsed time.Duration) float64 {
	if d.HalfLife <= 0 || elapsed <= 0 {
		return 1
	}
	return math.Exp(d.rate() * elapsed.Seconds())
}

// Accrued returns the seconds of usage that are left, at the end, from running at a rate of one through
// elapsed. Its cost does not depend on elapsed. A Period of zero charges continuously.
func (d Decay) Accrued(elapsed time.Duration) float64 {
	if elapsed <= 0 {
		return 0
	}
	if d.HalfLife <= 0 {
		return elapsed.Seconds()
	}
	rate := d.rate()
	if d.Period <= 0 {
		return math.Expm1(rate*elapsed.Seconds()) / rate
	}
	rest := elapsed % d.Period
	period, whole := d.Period.Seconds(), (elapsed - rest).Seconds()
	// The whole periods are a geometric series.
	charged := period * d.Factor(d.Period) * math.Expm1(rate*whole) / math.Expm1(rate*period)
	return (charged + rest.Seconds()) * d.Factor(rest)
}
