package sshare

import (
	"testing"

	"github.com/sluice-hpc/sluice/cli/internal/cannedtest"
	"github.com/sluice-hpc/sluice/cli/internal/listingtest"
	"github.com/sluice-hpc/sluice/pkg/api"
)

func TestListing(t *testing.T) {
	share := func(depth int, account, user string, shares api.Shares) api.Share {
		return api.Share{AssociationKey: api.AssociationKey{Account: account, User: user}, Depth: depth, Shares: shares, NormalShares: 0.5, FairShare: 0.25}
	}
	shares := []api.Share{
		share(0, "root", "", 1), share(1, "root", "root", 1), share(1, "science", "", 60),
		share(2, "chem", "", 10), share(3, "chem", "ann", api.ParentShares), share(3, "chem", "bob", 1),
	}
	shares[2].LevelFS = new(12345.678)
	shares[3].Usage, shares[3].Budget = 99.9, api.TRES{"gres/gpu": api.One, "mem": 5120 * api.One}
	shares[3].RunMinutes = api.Weights{"cpu": 4.9, "gres/gpu": 2}
	listingtest.Check(t, "sshare", Run, cannedtest.Replies{"GET /shares": listingtest.JSON(t, api.ShareList{FairTree: true, Shares: shares})}, []listingtest.Case{
		{Line: "-P", Want: `Account|User|RawShares|NormShares|RawUsage|EffectvUsage|FairShare
root|||0.500000|0|0.000000|
 science||60|0.500000|0|0.000000|
  chem||10|0.500000|99|0.000000|
   chem|ann|parent|0.500000|0|0.000000|0.250000
`},
		{Line: "-an -A root,Chem -o a%-8,u%4,level", Want: "" +
			"root                     \n root    root        inf \nchem                 inf \n chem     ann            \n chem     bob        inf \n"},
		{Line: "-h -A science -o level", Want: "1.2346e+04 \n"},
		{Line: "-nPU -u 0,bob -o account -o user", Want: "root|root\nchem|bob\n"},
		{
			Line: "-nP -A chem -u nobody -o GrpTRESMins,TRESRunMins",
			Want: "mem=5120,gres/gpu=1|cpu=4,mem=0,energy=0,node=0,billing=0,fs/disk=0,vmem=0,pages=0,gres/gpu=2,gres/gpu:a100=0\n",
		},
		{Line: "-o all", Want: "sshare: error: Invalid field requested: \"all\"\n[exit 1]"},
		{Line: "-o id", Want: "sshare: error: the field ID is not supported: associations have no numbers\n[exit 1]"},
	}...)
}
