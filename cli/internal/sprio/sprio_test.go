package sprio

import (
	"testing"

	"github.com/sluice-hpc/sluice/cli/internal/cannedtest"
	"github.com/sluice-hpc/sluice/cli/internal/listingtest"
	"github.com/sluice-hpc/sluice/pkg/api"
)

func TestListing(t *testing.T) {
	ann := api.Identity{User: "ann"}
	list := api.PriorityList{
		Multifactor: true,
		Weights:     api.Factors{FairShare: 1000, QOS: 100000, TRES: api.Weights{"cpu": 1000, "mem": 2000, "gres/gpu": 3000}},
		Jobs: []api.JobPriority{
			{Job: 4, Owner: ann, Account: "chem", Partition: "batch", QOS: "normal", Priority: 52727, Site: 7, Nice: 30, Factors: api.Factors{
				Age: 0.5, FairShare: 1, QOS: 0.5, TRES: api.Weights{"gres/gpu": 0.5, "mem": 0.0625, "cpu": 0.125, "node": 1},
			}},
			{Job: 4, Owner: ann, Partition: "debug", Priority: 1},
			{Job: 5, Owner: ann, Partition: "batch", Priority: 77, Fixed: true, Nice: 5, Factors: api.Factors{QOS: 1}},
		},
	}
	const header = "          JOBID PARTITION   PRIORITY       SITE  FAIRSHARE        QOS                 TRES\n"
	listingtest.Check(t, "sprio", Run, cannedtest.Replies{
		"GET /priorities":    listingtest.JSON(t, list),
		"GET /configuration": `{"settings":[{"key":"PriorityWeightTRES","value":"CPU=1000,Mem=2000,GRES/gpu=3000"}]}`,
	}, []listingtest.Case{
		{Line: "-p batch", Want: header +
			"              4 batch          52727          7       1000      50000 cpu=125,mem=125,gres\n" +
			"              5 batch             77          0          0          0                     \n"},
		{Line: "-w", Want: header + "        Weights                               1       1000     100000 CPU=1000,Mem=2000,GR\n"},
		{Line: "-hn -u ann -p batch", Want: "" +
			"              4 batch          ann 0.00001227 1.0000000  0.5000000  cpu=0.12,mem=0.06,gr\n" +
			"              5 batch          ann 77.0000000 0          0                              \n"},
		{Line: "-h -S -r,y -o %i|%r|%a|%N|%T", Want: "4|debug|0.0000000|0|\n5|batch|0|0|\n4|batch|0.0000000|30|cpu=125,mem=125,gres/gpu=1500\n"},
		{Line: "-p debug -j 4", Env: "SPRIO_FORMAT=%z-%s", Want: "SLUID\ns0000000004000\nsprio: error: Invalid job format specification: z\n"},
		{Line: "-j x", Want: "sprio: error: Invalid job id: x\n[exit 1]"},
		{Line: "4", Want: "sprio: error: Unrecognized option: 4\n[exit 1]"},
		{Line: "-S z", Want: "sprio: error: Invalid sort specification: z\n[exit 1]"},
	}...)
}

func TestNothingToList(t *testing.T) {
	listingtest.Check(t, "sprio", Run, cannedtest.Replies{"GET /priorities": `{"multifactor":true}`},
		listingtest.Case{Line: "-j 5", Want: "Unable to find jobs matching user/id(s) specified\n"})
	listingtest.Check(t, "sprio", Run, cannedtest.Replies{"GET /priorities": `{}`}, listingtest.Case{
		Want: "You are not running a supported priority plugin\n(priority/basic).\nOnly 'priority/multifactor' is supported.\n[exit 1]",
	})
}
