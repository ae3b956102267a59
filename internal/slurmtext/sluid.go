package slurmtext

import "github.com/sluice-hpc/sluice/pkg/api"

// AttemptNumber tells one attempt at a job from every other. Job ids never
// repeat, so it is made of the id and the number of restarts.
func AttemptNumber(job *api.Job) uint64 {
	const restartBits = 15
	return uint64(job.ID)<<restartBits | uint64(job.Restarts)%(1<<restartBits)
}

// SLUID writes AttemptNumber in the form of Slurm's unique ids: "s" and 13 digits of Crockford's base 32.
func SLUID(job *api.Job) string {
	const alphabet = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
	text := []byte("s0000000000000")
	for i, n := len(text)-1, AttemptNumber(job); n > 0; i, n = i-1, n/32 {
		text[i] = alphabet[n%32]
	}
	return string(text)
}
