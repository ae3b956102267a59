package e2e

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

// reserve makes a reservation for the caller.
func (s shell) reserve(name, terms string) {
	s.t.Helper()
	s.run("scontrol create reservation ReservationName=" + name + ` Users="$(id -un)" ` + terms)
}

func TestReservationKeepsItsNodeAcrossACrash(t *testing.T) {
	onBothDatabases(t, twoNodes, func(_ *testing.T, c *cluster) {
		c.up()
		c.reserve("course", "StartTime=now Duration=60 Nodes=n1 Comment=kept")
		c.reserve("gone", "StartTime=now Duration=60 Nodes=n2")
		c.run("scontrol update ReservationName=course Duration+=30; scontrol delete ReservationName=gone")
		outsider := c.submit("-w n1", "true")
		before := c.says("scontrol show reservation", "Duration=01:30:00", "State=ACTIVE")

		c.crash("ctld")
		c.expect("scontrol show reservation", before)
		c.await("sinfo -h -N -o '%N %T'", "n1 reserved\nn2 idle")
		insider := c.submit("--reservation=course -t 5", `echo "$SLURM_JOB_RESERVATION" >told`+"\n"+pause)
		c.paused(insider, 0)
		c.expect("cat told ran."+insider, "course\nn1")
		c.refused("scontrol delete ReservationName=course", "Requested reservation is in use")
		c.letGo(insider)
		c.await("sacct -nXP -o State,Reservation -j "+insider, "COMPLETED|course")
		c.expect(attempts(outsider), "PENDING|0:0")

		c.run("scontrol delete ReservationName=course")
		c.await(attempts(outsider), completed)
	})
}

func TestJobIsHeldWhenItsReservationEnds(t *testing.T) {
	c := newCluster(t, oneNode)
	c.up()
	c.reserve("brief", "StartTime=now Duration=60 Nodes=n1")
	job := c.submit("--reservation=brief --begin=now+30minutes -t 5", "true")
	c.run("scontrol update ReservationName=brief EndTime=now+5")
	c.await("squeue -h -t RD -o '%i %r'", job+" Reservation brief was deleted")
	c.run("scontrol update JobId=" + job + " ReservationName= StartTime=now")
	c.await(attempts(job), completed)
}

func TestRecurringReservationComesAgain(t *testing.T) {
	c := newCluster(t, oneNode)
	c.env = append(c.env, "TZ=UTC") // A day has 24 hours there.
	c.up()
	const layout = "2006-01-02T15:04:05"
	start := time.Now().UTC()
	c.reserve("daily", "StartTime="+start.Format(layout)+" EndTime="+start.Add(10*time.Second).Format(layout)+" Nodes=n1 Flags=DAILY")
	short := c.submit("-t 60", "true")
	long := c.submit("-t 2-0", "true")

	c.await(attempts(short), completed)
	next := "StartTime=" + start.AddDate(0, 0, 1).Format(layout)
	c.says("scontrol show reservation daily", next, "State=INACTIVE")
	c.crash("ctld")
	c.says("scontrol show reservation daily", next, "Flags=DAILY")
	c.await(attempts(c.submit("-t 60", "true")), completed)
	c.expect(attempts(long), "PENDING|0:0") // It fits between no two windows.
}

func TestReservedLicencesAreKeptForTheirUsers(t *testing.T) {
	c := newCluster(t, bigNode+"Licenses=matlab:3")
	c.up()
	c.reserve("exam", "StartTime=now Duration=60 Licenses=matlab:2")
	first := c.submit("-L matlab -t 5", pause)
	c.paused(first, 0)
	second := c.submit("-L matlab -t 5", "true")
	c.crash("ctld")
	c.await(reason(second), "PENDING Licenses")
	c.says("scontrol show licenses", "Total=3 Used=1", "Reserved=2")

	c.run(`sbatch --wait --reservation=exam -L matlab:2 -t 5 -o told --wrap 'echo $SLURM_JOB_LICENSES'`)
	c.expect("cat told", "matlab:2")
	c.expect(reason(second), "PENDING Licenses")
	c.letGo(first)
	c.await(attempts(second), completed)
}

func TestMaintenanceBeginsByItself(t *testing.T) {
	c := newCluster(t, twoNodes)
	c.up()
	c.reserve("repairs", "StartTime=now+3 Duration=60 Nodes=n1 Flags=MAINT")
	job := c.submit("-w n1 -t 5", "true")
	c.await("sinfo -h -N -o '%N %T'", "n1 maint\nn2 idle")
	c.says("sinfo -T", "repairs", " ACTIVE")
	c.says(reason(job), "PENDING ReqNodeNotAvail")
	c.says("sluice why "+job, "repairs")
	c.run("scontrol delete ReservationName=repairs")
	c.await(attempts(job), completed)
	c.await(nodeState("n1"), "idle")
}

func TestUtilizationAccountsForEveryNode(t *testing.T) {
	onBothDatabases(t, "NodeName=n[1-4] CPUs=1 RealMemory=1000\n", func(t *testing.T, c *cluster) {
		c.up()
		c.run("scontrol update NodeName=n2 State=DRAIN Reason=broken")
		c.reserve("repairs", "StartTime=now Duration=60 Nodes=n3 Flags=MAINT")
		c.run("sbatch --wait -w n1 -t 5 --wrap 'sleep 3'")
		c.crash("ctld")

		columns := []string{"Allocated", "Down", "PlannedDown", "Idle", "Planned", "Reported"}
		row := c.run("sreport -nP -t seconds cluster utilization start=now-1hour end=now format=" + strings.Join(columns, ","))
		seconds := map[string]int{}
		for i, field := range strings.Split(row, "|") {
			var err error
			seconds[columns[i]], err = strconv.Atoi(field)
			check(t, err)
		}
		// Each of the four nodes spent the job's three seconds in another way.
		sum := seconds["Planned"]
		for _, column := range columns[:4] {
			if sum += seconds[column]; seconds[column] < 2 {
				t.Errorf("%s is too small: %v", column, seconds)
			}
		}
		if sum != seconds["Reported"] {
			t.Errorf("the parts do not add up: %v", seconds)
		}
	})
}
