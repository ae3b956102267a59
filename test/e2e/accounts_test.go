package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// dumpSite has the resources that the recorded dump names.
const dumpSite = "GresTypes=gpu\nLicenses=matlab:2\nAccountingStorageTRES=gres/gpu,gres/gpu:a100,license/matlab\nNodeName=n1 CPUs=8 RealMemory=8000 Gres=gpu:a100:4\n"

func (s shell) dump() string { return s.run("sacctmgr dump test file=dumped.cfg; cat dumped.cfg") }

func (s shell) requireDump(what, want string) {
	s.t.Helper()
	if diff := cmp.Diff(want, s.dump()); diff != "" {
		s.t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func TestSlurmsDumpIsImportedAndComesBack(t *testing.T) {
	c, other := newCluster(t, dumpSite), anotherCluster(t, dumpSite)
	c.startController()
	other.startController()
	recorded, err := os.ReadFile("../../cli/internal/sacctmgr/testdata/slurm.cfg")
	check(t, err)
	check(t, os.WriteFile(c.work+"/slurm.cfg", recorded, 0o644))

	c.run("sacctmgr -i load slurm.cfg")
	c.expect("sacctmgr -nP show assoc user=ann.lee partition=gpu format=account,maxjobs,maxwall,qos,defaultqos", "bio-lab|8|11:00:00|high,low|low")
	c.expect("sacctmgr -nP show user ann.lee withcoord", "ann.lee|bio-lab|Operator|chem,class")
	c.expect("sacctmgr -nP show qos all format=preemptexempttime,maxtrespu", "00:10:30|mem=2T")
	imported := c.dump()
	if got, want := strings.Count(imported, " - '"), strings.Count(string(recorded), " - '")+1; got != want { // One is in the comment at its head.
		t.Errorf("the dump has %d records, want %d", got, want)
	}

	c.run(`sacctmgr -i modify account ml set Guarantee=gres/gpu=1 Deserved=gres/gpu=2,mem=1536 Flags=UsersAreCoords Comment="it's: #1"
		sacctmgr -i add qos extra; sacctmgr -i add user zed account=root`)
	edited := c.dump()
	other.run("sacctmgr -i load " + c.work + "/dumped.cfg")
	other.requireDump("on another cluster", edited)

	const logged = "sacctmgr -nP show transaction | wc -l"
	before := c.run(logged)
	c.run("sacctmgr -i load dumped.cfg; sacctmgr -i load dumped.cfg clean=user,qos")
	c.expect(logged, before)

	for bad, why := range map[string]string{
		"Account - x:GrpTRES=gres/npu=1":          `bad.cfg:4: GrpTRES: no TRES known by type "gres/npu"`,
		"QOS - low:Preempt=high":                  "bad.cfg:4: QOS Preemption loop",
		"Account - x:Guarantee=cpu=2:GrpCPUs=1":   `bad.cfg:4: account "x": its Guarantee`,
		"User - u:DefaultAccount=eng":             `bad.cfg:4: user "u" has no association`,
		"Parent - physics\nAccount - science":     `bad.cfg:5: account "science" cannot have "physics" as its parent`,
		"Account - x:Guarantee=gres/gpu:a100=500": "bad.cfg: the guarantees",
	} {
		check(t, os.WriteFile(c.work+"/bad.cfg", []byte("Cluster - test\nAccount - fine\n\n"+bad), 0o644))
		c.refusedInOneLine("sacctmgr -i load bad.cfg", why)
	}
	c.requireDump("after refusals", edited)

	c.run("sacctmgr -i load slurm.cfg clean=user,qos")
	c.requireDump("after a clean load", imported)
}

func TestCoordinatorLooksAfterTheirAccount(t *testing.T) {
	c := newCluster(t, oneNode)
	controller, address := c.listening()
	c.run(`sacctmgr -i add account lab,other MaxJobs=4; sacctmgr -i add user "$(id -un)",cora Account=lab,other
		sacctmgr -i add coordinator Account=lab Names=cora`)
	cora := c.remote(address, c.run("scontrol token username=cora"))
	cora.run("sacctmgr -i add account team Parent=lab MaxJobs=3; sacctmgr -i add user ned Account=team")
	cora.refused("sacctmgr -i modify account team set MaxJobs=5", "can not increase job limits")
	cora.refused("sacctmgr -i modify account lab set MaxJobs=5", "not a coordinator of any account above")
	cora.refused("sacctmgr -i add user nia Account=team,other", `not a coordinator of account "other"`)
	cora.refused("sacctmgr -i modify user cora set AdminLevel=Operator", "denied")
	cora.refused("sacctmgr dump test", "privileges")

	controller.kill(t)
	c.startController()
	theirs, others := c.submit("--hold -A lab", "true"), c.submit("--hold -A other", "true")
	cora.refused("scontrol write batch_script "+theirs+" -", "Invalid user id")
	cora.refused("scancel "+others, "denied")
	c.refused("sacctmgr -i delete account other", "has not ended")
	cora.run("scancel " + theirs)
	c.expect("squeue -h -o %i", others)
	c.expect("sacctmgr -nP show transaction actor=cora format=action,where",
		"Add Accounts|team\nAdd Associations|acct='team'\nAdd Users|ned\nAdd Associations|acct='team' user='ned'")

	c.run("sacctmgr -i delete coordinator Account=lab Names=cora")
	cora.refused("sacctmgr -i delete user ned", "denied")
}

func TestSreportAgreesWithSacct(t *testing.T) {
	onBothDatabases(t, dumpSite, func(_ *testing.T, c *cluster) {
		c.up()
		c.run(`sacctmgr -i add account lab; sacctmgr -i add account team Parent=lab; sacctmgr -i add user "$(id -un)" Account=lab,team
			sbatch --wait -A team -c2 --gres=gpu:3 --wrap 'sleep 2' & sbatch --wait -A lab --wrap 'sleep 1'; wait`)
		figure := func(expression string) string {
			return c.run(`team=$(sacct -nXP -A team -o ElapsedRaw); lab=$(sacct -nXP -o Account,ElapsedRaw | sed -n 's/^lab|//p'); echo $((` + expression + `))`)
		}
		sreport := func(words string) string { return "sreport -nP -t seconds " + words + " start=now-1hour end=now" }
		cpus, ofTeam, gpus := figure("2 * team + lab"), figure("2 * team"), figure("3 * team")
		c.crash("ctld")
		c.expect("sacctmgr rollup; "+sreport("cluster AccountUtilizationByUser tree user= format=account,used"), "root|"+cpus+"\n lab|"+cpus+"\n  team|"+ofTeam)
		c.expect(sreport("-T gres/gpu user top topcount=1 format=login,account,used"), c.run("id -un")+"|team|"+gpus)
		c.expect(sreport("-T cpu,gres/gpu cluster utilization format=tresname,allocated"), "cpu|"+cpus+"\ngres/gpu|"+gpus)
		c.expect("sreport -n user top start=now-9days end=now-2days", "")
	})
}
