package runner

import (
	"log/slog"
	"testing"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/internal/nodeproto"
)

func TestAHostThatJoinsAnotherClusterForgetsTheFirst(t *testing.T) {
	dir := t.TempDir()
	hello := func(cluster string, epoch model.Epoch) nodeproto.Hello {
		r, err := Open(Options{Node: "n1", Cluster: cluster, Spool: dir, Log: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		hello := r.Hello()
		if err := r.Obey(nodeproto.ToNode{Epoch: epoch}); err != nil {
			t.Fatal(err)
		}
		return hello
	}
	first, again, moved := hello("a", 7), hello("a", 8), hello("b", 1)
	if again.Mark.Epoch != 7 || again.Incarnation != first.Incarnation {
		t.Errorf("in the same cluster it said %+v after %+v", again, first)
	}
	if moved.Mark != (model.Mark{}) || moved.Incarnation == first.Incarnation {
		t.Errorf("in another cluster it said %+v after %+v", moved, first)
	}
}
