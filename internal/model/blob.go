package model

import (
	"crypto/sha256"
	"strings"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// Digest is the SHA-256 of a blob or a secret.
type Digest [sha256.Size]byte

// Blob is a script or an environment. It is stored once, however many jobs have
// it, and the core holds only its digest.
type Blob struct {
	Digest Digest
	Data   []byte
}

// NewBlob returns the blob of some data.
func NewBlob(data []byte) *Blob { return &Blob{Digest: sha256.Sum256(data), Data: data} }

// PackEnvironment ends each variable with a NUL byte, which none can contain.
func PackEnvironment(variables []api.Bytes) []byte {
	data := []byte{}
	for _, v := range variables {
		data = append(append(data, v...), 0)
	}
	return data
}

// UnpackEnvironment undoes PackEnvironment.
func UnpackEnvironment(data []byte) []api.Bytes {
	variables := []api.Bytes{}
	for v := range strings.SplitSeq(string(data), "\x00") {
		if v != "" {
			variables = append(variables, api.Bytes(v))
		}
	}
	return variables
}
