package runner

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/noded/internal/spool"
)

// identity is the spool's file "node".
type identity struct {
	Version     int
	Node        string
	Cluster     string
	Boot        string
	Incarnation model.Incarnation
}

// loadIdentity returns the spool's identity. If that begins now, it is yet to be saved.
func loadIdentity(dir, node, cluster string) (id identity, reborn bool, err error) {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return id, false, err
	}
	// A file that a power cut has spoilt is as good as none: the boot has changed anyway.
	if err := spool.ReadJSON(identityPath(dir), &id); errors.Is(err, fs.ErrPermission) {
		return id, false, err
	}
	switch {
	case id.Version > spool.Version:
		return id, false, fmt.Errorf("%s is from a newer version of Sluice: it has version %d, and this one knows %d", dir, id.Version, spool.Version)
	case id.Node != "" && id.Node != node:
		return id, false, fmt.Errorf("%s is the spool of node %s, not of %s", dir, id.Node, node)
	case id.Cluster != "" && cluster != "" && id.Cluster != cluster:
		// What the host has seen of one cluster would make the next think that its database had gone back in time.
		if err := errors.Join(os.RemoveAll(runsPath(dir)), os.RemoveAll(markPath(dir))); err != nil {
			return id, false, err
		}
	case id.Boot == string(boot):
		return id, false, nil
	}
	return identity{Version: spool.Version, Node: node, Cluster: cluster, Boot: string(boot), Incarnation: model.Incarnation(rand.Text())}, true, nil
}

func identityPath(dir string) string { return filepath.Join(dir, "node") }

func markPath(dir string) string { return filepath.Join(dir, "mark") }

func runsPath(dir string) string { return filepath.Join(dir, "runs") }

// markFile is the spool's file "mark". It changes with every launch, so it has a
// fixed size and is overwritten in place, which no crash of a process can tear.
type markFile struct {
	file *os.File
	model.Mark
}

func openMark(dir string) (*markFile, error) {
	file, err := os.OpenFile(markPath(dir), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	m := &markFile{file: file}
	if err := binary.Read(file, binary.LittleEndian, &m.Mark); err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.Join(fmt.Errorf("read %s: %w", file.Name(), err), file.Close())
	}
	return m, nil
}

// raise remembers counters that are higher than those seen so far.
func (m *markFile) raise(seen model.Mark) error {
	if seen = seen.Max(m.Mark); seen == m.Mark {
		return nil
	}
	m.Mark = seen
	return binary.Write(io.NewOffsetWriter(m.file, 0), binary.LittleEndian, seen)
}
