package accounting

import (
	"context"
	"database/sql"
	"errors"
	"sync"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// Blob returns a script or an environment, which the caller must not change.
// If there is none, the error has the code api.ErrNotFound.
func (s *Store) Blob(ctx context.Context, digest model.Digest) ([]byte, error) {
	if data, ok := s.blobs.get(digest); ok {
		return data, nil
	}
	var data []byte
	err := s.db.QueryRowContext(ctx, `SELECT data FROM blobs WHERE digest = $1`, digest[:]).Scan(&data)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, api.Errorf(api.ErrNotFound, "the job's script or environment is missing from the database")
	}
	if err == nil {
		s.blobs.add(digest, data)
	}
	return data, err
}

// blobCache keeps the blobs last stored or read, since a job is usually launched
// soon after it is submitted and an array's tasks one after another. It holds
// two generations, and drops the older when the newer is full.
type blobCache struct {
	mu           sync.Mutex
	newer, older map[model.Digest][]byte
	size         int // Of newer.
}

const blobGenerationBytes = 8 << 20

func (c *blobCache) get(digest model.Digest) ([]byte, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	data, ok := c.newer[digest]
	if !ok {
		data, ok = c.older[digest]
	}
	return data, ok
}

func (c *blobCache) add(digest model.Digest, data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, ok := c.newer[digest]; ok {
		return
	}
	if c.newer == nil || c.size > blobGenerationBytes {
		c.newer, c.older, c.size = map[model.Digest][]byte{}, c.newer, 0
	}
	c.newer[digest], c.size = data, c.size+len(digest)+len(data)
}

func (c *blobCache) addAll(changes []model.Change) {
	for _, change := range changes {
		if blob, ok := change.(*model.Blob); ok {
			c.add(blob.Digest, blob.Data)
		}
	}
}
