package quota

import (
	"testing"

	"github.com/sluice-hpc/sluice/cli/internal/cannedtest"
	"github.com/sluice-hpc/sluice/cli/internal/listingtest"
)

func TestTree(t *testing.T) {
	listingtest.Check(t, "sluice", Run, cannedtest.Replies{"GET /quotas": `[
		{"account":"root","resource":"gres/gpu","guarantee":2,"deserved":8,"cap":8,"used":6},
		{"account":"vision","depth":1,"resource":"gres/gpu","guarantee":2,"deserved":4,"lent":2},
		{"account":"root","resource":"mem","deserved":4096,"used":100}]`}, listingtest.Case{Want: "" +
		"ACCOUNT   RESOURCE  GUARANTEE  DESERVED  CAP  USED  BORROWED  LENT\n" +
		"root      gres/gpu  2          8         8    6     0         0\n" +
		"  vision  gres/gpu  2          4         -    0     0         2\n" +
		"root      mem       0          4G        -    100M  0         0\n"})
}

func TestNoQuota(t *testing.T) {
	listingtest.Check(t, "sluice", Run, cannedtest.Replies{"GET /quotas": "null"}, []listingtest.Case{
		{Want: "No account has a quota. To give one GPUs that it lends while they are idle:\n" +
			"  sacctmgr modify account NAME set Guarantee=gres/gpu=2 Deserved=gres/gpu=4\n"},
		{Line: "--json", Want: "[]\n"},
		{Line: "-n"},
	}...)
}
