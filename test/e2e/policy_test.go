package e2e

import (
	"strconv"
	"strings"
	"testing"
)

const (
	byQOS       = "AccountingStorageEnforce=limits,qos\nPreemptType=preempt/qos\n"
	byFairShare = "AccountingStorageEnforce=limits\nPriorityType=priority/multifactor\nPriorityWeightFairshare=10000\nPriorityCalcPeriod=0:01\n"
	gpuNode     = "GresTypes=gpu\nAccountingStorageTRES=gres/gpu\nNodeName=n1 CPUs=8 RealMemory=8000 Gres=gpu:4\n"
)

// addTeams makes the accounts a and b, with the caller in both.
func (s shell) addTeams() {
	s.run(`sacctmgr -i add account a,b; sacctmgr -i add user "$(id -un)" Account=a,b`)
}

// addQOS makes high, which preempts low, and lets the caller use both by default.
func (s shell) addQOS(low string) {
	s.addTeams()
	s.run("sacctmgr -i add qos low " + low + `; sacctmgr -i add qos high Priority=10 Preempt=low
		sacctmgr -i modify user "$(id -un)" set QOS=normal,low,high`)
}

// says checks that the output of a command line has each of some passages.
func (s shell) says(line string, passages ...string) string {
	s.t.Helper()
	output := s.run(line)
	for _, passage := range passages {
		if !strings.Contains(output, passage) {
			s.t.Fatalf("%s does not say %q:\n%s", line, passage, output)
		}
	}
	return output
}

// evictions is the command that shows who ended each attempt at a job.
func evictions(job string) string { return "sacct -nXPD -o State,StopCause,PreemptedBy -j " + job }

func TestGraceTime(t *testing.T) {
	c := newCluster(t, oneNode+byQOS+"PreemptMode=CANCEL")
	c.up()
	c.addQOS("GraceTime=600")
	victim := c.submit("-q low", pause)
	script := c.paused(victim, 0)
	polite := c.submit("-q high --no-preempt", "true")
	c.expect(evictions(victim), "RUNNING||")
	c.run("scancel " + polite)

	urgent := c.submit("-q high", "true")
	c.await(evictions(victim), "RUNNING|preempted|"+urgent)
	c.crash("ctld")
	c.says("sluice why "+victim, "preempted by job "+urgent, "grace time")
	c.says("sluice why "+urgent, "has been told to go")
	mustBeAlive(t, "the victim", script)
	c.letGo(victim) // Even a success within the grace time counts as preempted.
	c.await(attempts(urgent), completed)
	c.expect(evictions(victim), "PREEMPTED|preempted|"+urgent)

	c.run("sacctmgr -i modify qos low set GraceTime=1")
	victim = c.submit("-q low", pause)
	c.paused(victim, 0)
	c.await(attempts(c.submit("-q high", "true")), completed)
	c.says("cat slurm-"+victim+".out", "CANCELLED AT", "DUE TO PREEMPTION ***")
}

func TestIdleQuotaIsLentAndReclaimed(t *testing.T) {
	c := newCluster(t, gpuNode+"AccountingStorageEnforce=limits")
	c.up()
	c.addTeams()
	c.says("sluice quota", "No account has a quota")
	c.run("sacctmgr -i modify account a set Guarantee=gres/gpu=1 Deserved=gres/gpu=2; sacctmgr -i modify account b set Deserved=gres/gpu=2")
	const standing = "sluice quota -n | while read -r account _ _ _ _ rest; do [ $account = root ] || echo $account $rest; done"

	own := c.submit("-A b --gres=gpu:2", pause)
	c.paused(own, 0)
	borrower := c.submit("-A b --gres=gpu:1", pause)
	c.paused(borrower, 0)
	beyond := c.submit("-A b --gres=gpu:1", pause)
	c.expect("squeue -h -o %r -j "+beyond, "QuotaGuarantee")
	c.says("sluice why "+beyond, "guaranteed to other accounts")
	c.expect(standing, "a 0 0 1\nb 3 1 0")

	owner := c.submit("-A a --gres=gpu:2", pause)
	c.paused(owner, 0)
	c.expect(standing, "a 2 0 0\nb 2 0 0")
	c.expect(evictions(own), "RUNNING||")
	c.expect(evictions(borrower), "PREEMPTED|reclaimed|"+owner+"\nPENDING||")
	c.says("sluice why "+borrower, "requeued 1 time", "reclaimed for job "+owner)
}

func TestWhyOffersAChangeThatWorks(t *testing.T) {
	c := newCluster(t, gpuNode+"AccountingStorageEnforce=limits")
	c.up()
	c.addTeams()
	// follow types the first command that is offered.
	follow := func(job string, passages ...string) {
		t.Helper()
		_, offer, _ := strings.Cut(c.says("sluice why "+job, append(passages, "To start it now")...), "scontrol update ")
		offer, _, _ = strings.Cut(offer, "\n")
		c.run("scontrol update " + offer)
		c.await(attempts(job), completed)
	}
	base := c.submit("-A a -t 60 -c 4 --gres=gpu:3", pause)
	c.paused(base, 0)
	c.says("sluice why "+base, "is running on n1", "3 GPUs")
	follow(c.submit("-A a -t 10 --gres=gpu:2", "true"), "too few free GPUs", "(--gres=gpu:1)")

	c.run("sacctmgr -i modify account a set GrpTRES=cpu=6")
	follow(c.submit("-A a -t 10 -c 3", "true"), "The GrpTRES of account a is 6 CPUs: other jobs have 4, and this job needs 3.")

	wide := c.submit("-A b -t 10 -c 8", "true")
	c.says("sluice why "+wide, "waits for 1 running job", "It should start")
	follow(c.submit("-A b -t 120", "true"), "It is behind 1 other job", "promised to a job ahead", "--time=00:5")

	held := c.submit("-A b --hold -d afterok:"+base, "true")
	c.says("sluice why "+held, "scontrol release "+held, "job "+base+" to succeed")
	c.says("sluice why "+held+" --json", `"gates"`)
	c.refused("sluice why 999", "there is no job 999")
}

// rawUsage is the command that shows an account's usage.
func rawUsage(account string) string { return "sshare -nP -u nobody -o RawUsage -A " + account }

func TestUsageSurvivesACrash(t *testing.T) {
	onBothDatabases(t, bigNode+byFairShare, func(t *testing.T, c *cluster) {
		c.up()
		c.addTeams()
		job := c.submit("-A a -c 8", pause)
		c.await("[ $("+rawUsage("a")+") -ge 16 ] && echo accruing", "accruing")
		c.letGo(job)
		c.await(attempts(job), completed)
		before, err := strconv.Atoi(c.run(rawUsage("a")))
		check(t, err)
		c.crash("ctld")
		after, err := strconv.Atoi(c.run(rawUsage("a")))
		check(t, err)
		if after < before-1 || after > before+16 { // It decays, and what is shown may be a period or two old.
			t.Errorf("the usage was %d, and is %d", before, after)
		}
		c.expect(rawUsage("b"), "0")
	})
}

func TestLightTeamPassesHeavyTeam(t *testing.T) {
	c := newCluster(t, oneNode+byFairShare)
	c.up()
	c.addTeams()
	first := c.submit("-A a", pause)
	c.paused(first, 0)
	heavy := c.submit("-A a", "echo heavy >>order")
	light := c.submit("-A b", "echo light >>order")
	c.await("sprio -h -S -y -o %i", light+"\n"+heavy)
	c.letGo(first)
	c.await("cat order", "light\nheavy")
}

func TestUsageIsCleared(t *testing.T) {
	onBothDatabases(t, bigNode+byFairShare, func(_ *testing.T, c *cluster) {
		c.up()
		c.addTeams()
		c.run("sbatch --wait -A a -c 4 --wrap 'sleep 2' & sbatch --wait -A b -c 4 --wrap 'sleep 2'; wait")
		charged := func(account string) string { return "[ $(" + rawUsage(account) + ") -ge 4 ] && echo charged" }
		c.await(charged("a"), "charged")
		c.run("sacctmgr -i modify account a set RawUsage=0")
		const cleared = "sshare -nP -A a -o RawUsage | uniq" // The account's, and its user's.
		c.expect(cleared, "0")
		c.crash("ctld")
		c.expect(cleared, "0")
		c.expect(charged("b"), "charged")
	})
}

func TestTopReordersTheOwnersJobs(t *testing.T) {
	c := newCluster(t, oneNode)
	c.up()
	first := c.submit("", pause)
	c.paused(first, 0)
	job := map[string]string{}
	for _, name := range []string{"a", "b", "c", "d"} {
		job[name] = c.submit("", "echo "+name+" >>order")
	}
	c.run("scontrol top " + job["d"] + "," + job["b"])
	c.crash("ctld")
	c.letGo(first)
	c.await("cat order", "d\nb\na\nc")
}
