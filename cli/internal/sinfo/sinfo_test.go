package sinfo

import (
	"strings"
	"testing"

	"github.com/sluice-hpc/sluice/cli/internal/cannedtest"
	"github.com/sluice-hpc/sluice/cli/internal/listingtest"
	"github.com/sluice-hpc/sluice/pkg/api"
)

type cases = []listingtest.Case

func TestDefaultFormats(t *testing.T) {
	listingtest.Check(t, "sinfo", Run, nil, cases{
		{Want: `PARTITION AVAIL  TIMELIMIT  NODES  STATE NODELIST
debug     inact      30:00      1  drain n2
debug     inact      30:00      1    mix n1
batch*       up   infinite      1  down* n10
batch*       up   infinite      1  drain n2
batch*       up   infinite      1    mix n1
batch*       up   infinite      1   idle n3
`},
		{Line: "-sa", Want: `PARTITION AVAIL  TIMELIMIT   NODES(A/I/O/T) NODELIST
debug     inact      30:00          1/0/1/2 n[1-2]
batch*       up   infinite          1/1/2/4 n[1-3,10]
secret       up   infinite          0/1/0/1 n3
`},
		{Line: "-Nlh -n n10,n3", Want: "n3             1    batch*        idle 16      2:4:2  16000        0      1   (null) none                \n" +
			"n10            1    batch*       down* 8       2:4:1  16000        0      1   (null) Not responding      \n"},
		{Line: "-R", Want: `REASON               USER      TIMESTAMP           NODELIST
bad disk             root      1000000003          n2
Not responding       root      1000000004          n10
`},
		{Line: "-h -t idle", Want: "debug     inact      30:00      1  drain n2\nbatch*       up   infinite      1  drain n2\nbatch*       up   infinite      1   idle n3\n"},
		{Line: "-hd", Want: "debug     inact      30:00      0    n/a \nbatch*       up   infinite      1  down* n10\n"},
		{Line: "-T", Want: "No reservations in the system\n"},
	}...)
}

func TestGrouping(t *testing.T) {
	listingtest.Check(t, "sinfo", Run, nil, cases{
		{Line: "-h -o %D|%c|%z|%C|%A|%O|%N", Want: "4|8+|2:4:1+|2/22/16/40|1/1|0.50|n[1-3,10]\n"},
		{Line: "-he -S -c -o %c|%N", Want: "16|n3\n8|n[1-2,10]\n"},
		{Line: "-h -S N -o %n|%e", Want: "n1|900\nn2|N/A\nthird|N/A\nn10|N/A\n"},
		{Line: "-h -S P -o %P|%L|%s", Want: "batch*|1:00:00|1-infinite\ndebug|n/a|1\n"},
		{Line: "-h -p secret -o %R", Want: "secret\n"},
		{Line: "-h -n n1 -O gres:/,gresused:/,allocmem:/,features:", Want: "gpu:a100:2/gpu:a100:1(IDX:1)/2048/intel,ib\n"},
		{Line: "-h -n n10 -O statecomplete:/,userlong:", Want: "down+not_responding/root(0)\n"},
		{Line: "-h", Env: "SINFO_FORMAT=%R", Want: "debug\nbatch\n"},
		{Line: "-M far", Want: "sinfo: error: No cluster 'far' known by database.\n[exit 1]"},
	}...)
	operator := cannedtest.Replies{"GET /cluster": listingtest.JSON(t, api.Cluster{Level: api.LevelOperator})}
	listingtest.Check(t, "sinfo", Run, operator, listingtest.Case{Line: "-h -o %R", Want: "debug\nbatch\nsecret\n"})
}

func TestStateFilters(t *testing.T) {
	var table cases
	for states, want := range map[string]string{
		"ALLOC": "n1\n", "dr": "n2\n", "drained": "n2\n", "drng": "", "idle+drain": "n2\n", "idle&~drain": "n3\n",
		"mix,down": "n[1,10]\n", "no_respond": "n10\n", "resv": "", "~maint": "n[1-3,10]\n", "all": "n[1-3,10]\n",
	} {
		table = append(table, listingtest.Case{Line: "-h -o %N -t " + states, Want: want})
	}
	listingtest.Check(t, "sinfo", Run, nil, table...)
	if _, err := parseStates("idle,sleepy"); err == nil || !strings.HasPrefix(err.Error(), `Bad state string: "sleepy"`) {
		t.Errorf("an unknown state gives %v", err)
	}
}

func TestStateWords(t *testing.T) {
	for want, change := range map[string]func(*api.Node){
		"mixed mix mixed":                               func(*api.Node) {},
		"allocated alloc allocated":                     func(n *api.Node) { n.CPUs = 2 },
		"allocated+ alloc+ allocated+completing":        func(n *api.Node) { n.CPUs, n.Jobs, n.Completing = 2, 2, true },
		"completing comp idle+completing":               func(n *api.Node) { n.Completing = true },
		"draining drng mixed+drain":                     func(n *api.Node) { n.Drain = true },
		"failing failg mixed+fail":                      func(n *api.Node) { n.Drain, n.Fail = true, true },
		"drained drain down+drain":                      func(n *api.Node) { n.Drain, n.Down = true, true },
		"unknown* unk* unknown+not_responding":          func(n *api.Node) { n.Registered, n.Responding = false, false },
		"mixed* mix* mixed+dynamic_norm+not_responding": func(n *api.Node) { n.Dynamic, n.Responding = true, false },
	} {
		n := node{Node: &listingtest.Nodes().Nodes[0]}
		change(n.Node)
		if got := n.State().Long + " " + n.State().Short + " " + n.FullState(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestLongNamesWidenTheDefaultFormat(t *testing.T) {
	list := listingtest.Nodes()
	list.Nodes[0].Name, list.Nodes[0].Partitions, list.Partitions[1].Name = "a-long-named-node", []string{"long-partition"}, "long-partition"
	listingtest.Check(t, "sinfo", Run, cannedtest.Replies{"GET /nodes": listingtest.JSON(t, list)}, listingtest.Case{
		Line: "-N -p long-partition",
		Want: "NODELIST           NODES       PARTITION STATE \na-long-named-node      1 long-partition* mix   \n",
	})
}

func FuzzParseStates(f *testing.F) {
	f.Add("idle")
	f.Fuzz(func(t *testing.T, word string) {
		plain, err := parseStates(word)
		negated, negatedErr := parseStates("~" + word)
		n := node{Node: &listingtest.Nodes().Nodes[0]}
		if err == nil && negatedErr == nil && len(plain.tests) == 1 && plain.passes(n) == negated.passes(n) {
			t.Errorf("%q and its negation agree", word)
		}
	})
}
