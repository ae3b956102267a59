package scontrol

import (
	"regexp"
	"strings"
	"testing"

	"github.com/sluice-hpc/sluice/cli/internal/cannedtest"
	"github.com/sluice-hpc/sluice/cli/internal/listingtest"
)

func reserving(t *testing.T) cannedtest.Replies {
	t.Setenv("PATH", "") // Without getent, any name will do.
	return cannedtest.Replies{
		"GET /reservations": listingtest.JSON(t, listingtest.Reservations()), "POST /reservations": `{"name":"made"}`,
		"PATCH /reservations/course": "{}", "PATCH /reservations/every-morning": "{}", "DELETE /reservations/course": "{}",
	}
}

func TestReservationRequests(t *testing.T) {
	const create, course, morning = "create res start=now dur=5 ", "update res=course ", "update res=every-morning "
	head := regexp.MustCompile(`^\w+ /reservations\S* ?\{?(name:[\w-]+,)?(start:[^,]+,)?(duration:5,)?|\}$`)
	for line, want := range map[string]string{
		create + "users=a,b nodes=all flags=maint,daily":        "nodes:ALL,users:{names:[a,b]},flags:[MAINT],repeat:DAILY",
		create + "accounts=-a,-b NodeCnt=2 features=ib":         "node_count:2,features:ib,accounts:{names:[a,b],deny:true}",
		create + "qos=q tres=node=1,license/m=2":                "node_count:1,licenses:[{name:m,count:2}],qos:{names:[q]}",
		create + "groups=g partition=p":                         "nodes:ALL,partition:p,groups:[g],flags:[PART_NODES]",
		create + "u=a licenses=m flags=license_only,STATIC":     "licenses:[{name:m,count:1,implied:true}],users:{names:[a]},flags:[ANY_NODES,STATIC_ALLOC]",
		course + "users+=cy nodes-=n1 duration+=30":             "duration:90,nodes:n2,users:{names:[ann,bob,cy]}",
		course + "users=-ann accounts-=ml":                      "users:{names:[bob]},accounts:{names:[ml],deny:true}",
		course + "flags=overlap flags-=flex":                    "flags:[STATIC_ALLOC,OVERLAP]",
		course + "users= groups=g":                              "users:{},groups:[g]",
		morning + "accounts+=ml accounts-=bio flags=-daily":     "accounts:{names:[chem,bio],deny:true},repeat:",
		morning + "accounts+=ml,chem flags=weekly flags-=daily": "accounts:{},repeat:WEEKLY",
		"delete reservation course":                             "",
	} {
		got := run(t, reserving(t), line)
		if got.Status != 0 {
			t.Errorf("%s: %+v", line, got)
		} else if sent := head.ReplaceAllString(strings.ReplaceAll(got.Sent[len(got.Sent)-1], `"`, ""), ""); sent != want {
			t.Errorf("%s:\n got %s\nwant %s", line, sent, want)
		}
	}
}

func TestBadReservationsAreNotSent(t *testing.T) {
	const create = "create reservation start=now dur=5 users=a nodes=n1 "
	for line, want := range map[string]string{
		"create reservation":                  "A start time must be given.  No reservation created.",
		"create res start=now":                "An end time or duration must be given",
		"create res start=now dur=5 users=a":  "Nodes, NodeCnt, Licenses or PartitionName must be specified",
		"create res start=now dur=5 nodes=n1": "Either Users/Groups",
		create + "end=now+1hour":              "does not equal EndTime",
		create + "groups=g":                   "mutually exclusive",
		create + "accounts=a,-b":              "either every entry has a sign or none has",
		create + "flags=part_nodes":           "PART_NODES flag requires",
		create + "flags=daily,weekly":         "not both",
		create + "flags=frob":                 `"frob" is not a flag`,
		create + "flags=purge_comp=5":         "PURGE_COMP is not supported",
		create + "CoreCnt=4":                  "CoreCnt is not supported",
		create + "tres=gres/gpu=1":            "gres/gpu is not supported",
		"create PartitionName=p":              "create PartitionName is not supported",
		"update res=course skip":              "Skip is not supported",
		"update res=course users-=cy":         "cy is not on the list",
		"update res=course duration-=60":      "Invalid time specified",
		"update res=none users+=a":            "slurm_update error: Requested reservation is invalid",
		create + "frob=1":                     "Unknown parameter frob=1.  No reservation created.",
		"update res=course frob=1":            "Unknown parameter frob=1.  No reservation update.",
		"delete reservation":                  "Proper format is",
		"delete res=":                         "delete_reservation res=: Requested reservation is invalid",
	} {
		got := run(t, cannedtest.Replies{"GET /reservations": reserving(t)["GET /reservations"]}, line)
		if got.Status != 1 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: got %+v, want %q", line, got, want)
		}
	}
}
