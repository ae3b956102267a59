package configcheck_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-hpc/sluice/cli/internal/cannedtest"
	"github.com/sluice-hpc/sluice/cli/internal/configcheck"
)

func check(t *testing.T, text string) cannedtest.Result {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "slurm.conf"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return cannedtest.Run(t, "sluice", configcheck.Run, nil, nil, dir)
}

func TestValid(t *testing.T) {
	r := check(t, "ClusterName=c\nAuthType=x\nGresTypes=gpu,mps\nNodeName=n[1-3] CPUs=4 Gres=gpu:2,mps:100\nPartitionName=p\n")
	if r.Status != 0 || !strings.Contains(r.Stdout, "slurm.conf:2: AuthType") || !strings.HasSuffix(r.Stdout, "\n3 nodes, 1 partitions, 12 CPUs, 6 GPUs\n") {
		t.Errorf("%+v", r)
	}
}

func TestInvalid(t *testing.T) {
	r := check(t, "ClusterName=c\nColour=blue\nKillWait=x\n")
	if r.Status != 1 || r.Stdout != "" || !strings.Contains(r.Stderr, "slurm.conf:2: ") || !strings.Contains(r.Stderr, "slurm.conf:3: ") {
		t.Errorf("%+v", r)
	}
}
