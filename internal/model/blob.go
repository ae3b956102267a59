package model

import (
	"crypto/sha256"
	"strings"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// Digest is the SHA-256 of a blob or a secret.
type Digest [sha256.Size]byte

// Blob is a script, its arguments or its environment. It is stored once, however
// many jobs have it, and the core holds only its digest.
type Blob struct {
	Digest Digest
	Data   []byte
}

// NewBlob returns the blob of some data.
func NewBlob(data []byte) *Blob { return &Blob{Digest: sha256.Sum256(data), Data: data} }

// Pack makes a blob of arguments or variables. It ends each with a NUL byte, which none can contain.
func Pack(list []api.Bytes) *Blob {
	data := []byte{}
	for _, item := range list {
		data = append(append(data, item...), 0)
	}
	return NewBlob(data)
}

// Unpack returns the list that a blob's data was packed from.
func Unpack(data []byte) []api.Bytes {
	list := []api.Bytes{}
	for item := range strings.SplitSeq(string(data), "\x00") {
		list = append(list, api.Bytes(item))
	}
	return list[:len(list)-1]
}
