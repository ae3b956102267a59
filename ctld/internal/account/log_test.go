package account_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-hpc/sluice/ctld/internal/account"
)

func TestLog(t *testing.T) {
	tree := coordinated(t)
	for script, want := range map[string]string{
		`modify association "account":"science","priority":5`:         ``,
		`add account "name":"x"` + "\n" + `delete account "name":"x"`: ``,
		`add coordinator "account":"science","user":"cora"`:           ``,

		`add account "name":"X","parent":"chem"`: `
			add account x: Description:{ x} Organization:{ chem} Parent:{ chem}
			add association x: Fairshare:{ 1}`,
		`modify association "account":"science","shares":-1,"qos":{"add":["high"]},"limits":{"counts":{"MaxJobs":-1},"tres":{"MaxTRESPerJob":{"cpu":6}}},"quota":{"deserved":{"cpu":2}}`: `
			modify association science: Deserved:{ cpu=2} Fairshare:{1 parent} MaxJobs:{3 } MaxTRESPerJob:{cpu=4,node=2 cpu=6,node=2} QOS:{+low +high,+low}`,
		`modify qos "name":"low","priority":3,"exempt_seconds":0,"flags":{"add":["nodecay"]},"preempt_mode":{"action":"suspend","within":true}`: `
			modify qos low: Flags:{ NoDecay} PreemptExemptTime:{ 0} PreemptMode:{ suspend,within} Priority:{ 3}`,
		`modify user "name":"bob","level":"operator"`: `
			modify user bob: AdminLevel:{ operator}`,
		`add coordinator "account":"chem","user":"bob"`: `
			add coordinator chem bob:`,
		`modify association "account":"Physics","user":"ann","partition":"gpu","clear_usage":true` + "\n" + `modify qos "name":"High","clear_usage":true`: `
			modify association physics ann gpu: RawUsage:{ 0}
			modify qos high: RawUsage:{ 0}`,
		`delete user "name":"cora"`: `
			delete association cheap cora: Fairshare:{1 }
			delete coordinator science cora:
			delete user cora: DefaultAccount:{cheap }`,
		`modify association "account":"science","default_qos":""` + "\n" + `delete qos "name":"low"`: `
			modify qos high: Preempt:{low }
			modify association cheap: QOS:{low }
			modify association science: DefaultQOS:{low } QOS:{+low }
			delete qos low: Description:{low } UsageFactor:{1 }`,
	} {
		list := edits(t, script)
		_, diff, err := tree.Apply(list, known)
		if err != nil {
			t.Fatal(err)
		}
		var got string
		for _, e := range account.Log(tree, diff, list) {
			subject := strings.Fields(fmt.Sprintln(e.Op, e.Entity, e.Account, e.User, e.Partition, e.QOS))
			got += "\n\t\t\t" + strings.TrimSpace(strings.Join(subject, " ")+": "+strings.TrimSuffix(strings.TrimPrefix(fmt.Sprint(e.Changes), "map["), "]"))
		}
		if got != want {
			t.Errorf("%s\n got %s\nwant %s", script, got, want)
		}
	}
}
