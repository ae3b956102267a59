package e2e

import (
	"database/sql"
	"fmt"
	"strconv"
	"testing"
	"time"

	_ "modernc.org/sqlite"
)

// sql runs a statement on the embedded database, and returns the first value that it yields, if any.
func (c *cluster) sql(statement string) (value string) {
	c.t.Helper()
	db, err := sql.Open("sqlite", c.state+"/sluice.db")
	check(c.t, err)
	defer db.Close()
	rows, err := db.Query(statement)
	check(c.t, err)
	defer rows.Close()
	if rows.Next() {
		check(c.t, rows.Scan(&value))
	}
	check(c.t, rows.Err())
	return value
}

func TestDatabaseGoesBackInTime(t *testing.T) {
	c := newCluster(t, oneNode+impatient)
	controller := c.startController()
	c.startNode("n1")
	c.refusedInOneLine("sluice accept-loss", "no loss to accept")
	first, second := c.submit("--no-requeue", pause), c.submit("", "echo again >>second")
	c.paused(first, 0)
	controller.stop()
	c.run("mkdir backup; cp " + c.state + "/sluice.db* backup")

	controller = c.startController()
	c.letGo(first)
	forgotten := c.submit("", pause)
	script := c.paused(forgotten, 0)
	controller.stop()
	c.run("rm " + c.state + "/sluice.db*; cp backup/* " + c.state)

	// This database has the first job running and the second waiting, and has never heard of the third.
	controller = c.startController()
	c.await("sbatch --test-only --wrap true 2>&1 | grep -c accept-loss", "1")
	controller.kill(t)
	c.startController()
	time.Sleep(nodeTimeout + time.Second) // The node is being refused, which must not count as its silence.
	c.refused("sbatch --wrap true", "accept-loss")
	c.refused("scancel "+first, "accept-loss")
	c.expect("squeue -h -S i -o %T; cat second", "RUNNING\nPENDING\nagain")
	mustBeAlive(t, "the job that the database has lost", script)

	c.run("sluice accept-loss")
	c.await(attempts(second), completed)
	mustBeDead(t, "the lost job, after the loss was accepted,", script)
	c.expect(attempts(first), nodeFail)
	next, err := strconv.Atoi(c.run("sbatch --parsable --wait --wrap true"))
	if err != nil || next < 1000 {
		t.Errorf("the id after %s is %d: %v", forgotten, next, err)
	}
}

func TestUpOnALostDatabase(t *testing.T) {
	c := newCluster(t, oneNode)
	c.run(c.upLine() + "-- sbatch --wait --wrap true")
	c.run("rm " + c.state + "/sluice.db*")
	c.refused(c.upLine()+"-- sbatch --wrap true", "accept-loss")
	c.run(c.upLine() + "-- sh -ec 'sluice accept-loss; [ $(sbatch --parsable --wait --wrap true) -gt 1 ]'")
}

func TestCorruptRecordsAreSetAside(t *testing.T) {
	c := newCluster(t, oneNode)
	up := c.up()
	c.run("for i in 1 2 3 4; do sbatch --hold --wrap \"echo $i >>ran\"; done")
	up.stop()
	c.sql(`UPDATE jobs SET record = x'ff00' WHERE job_id = 2`)
	c.sql(`UPDATE blobs SET data = 'echo spoilt >>ran' WHERE CAST(data AS text) LIKE '%echo 3 >>ran%'`)
	c.sql(`INSERT INTO records VALUES ('node', 'n9', x'ff00')`)

	c.up()
	c.expect("squeue -h -S i -o %i", "1\n3\n4")
	c.run("scontrol release 1 3 4")
	c.await("sacct -nXP -S now-1hour -o JobID,State", "1|COMPLETED\n3|FAILED\n4|COMPLETED")
	c.expect("cat ran; sbatch --parsable --wrap true", "1\n4\n5")
	if got := c.sql(`SELECT group_concat(kind || ' ' || name || ' ' || hex(record), ', ' ORDER BY kind) FROM set_aside WHERE reason != ''`); got != "job 2 FF00, node n9 FF00" {
		t.Errorf("set aside: %q", got)
	}
}

func TestDependencyResolvesFromHistory(t *testing.T) {
	c := newCluster(t, oneNode)
	up := c.up()
	good, bad, array := c.submit("", "true"), c.submit("", "false"), c.submit("-a 0-1", `exit "$SLURM_ARRAY_TASK_ID"`)
	c.await("squeue -h", "")
	up.stop()
	c.sql(`UPDATE jobs SET ended_at = '2020-01-01 00:00:00.000000'`)

	c.up()
	c.expect("squeue -h -t all", "")
	for _, met := range []string{"afterok:" + good, "afternotok:" + bad, "afterany:" + array, "afterok:" + array + "_0"} {
		c.run("sbatch --wait --wrap true -d " + met)
	}
	for _, unmet := range []string{"afterok:" + bad, "afternotok:" + good, "afterok:" + array} {
		c.expect(fmt.Sprint("squeue -h -o %r -j ", c.submit("-d "+unmet, "true")), "DependencyNeverSatisfied")
	}
	c.refused("sbatch -d afterok:999 --wrap true", "dependency")
}
