package account_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-hpc/sluice/ctld/internal/account"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// quota writes the edits for items such as "science guarantee 4", in CPUs.
func quota(items ...string) string {
	var script string
	for _, item := range items {
		words := strings.Fields(item)
		setting := fmt.Sprintf(`"quota":{%q:{"cpu":%s}}`, words[1], words[2])
		if words[1] == "cap" {
			setting = `"limits":{"tres":{"GrpTRES":{"cpu":` + words[2] + `}}}`
		}
		script += fmt.Sprintf("modify association \"account\":%q,%s\n", words[0], setting)
	}
	return script
}

func TestQuotaRules(t *testing.T) {
	tree := apply(t, coordinated(t), quota("science deserved 8", "physics deserved 6", "chem deserved 2"))
	for script, want := range map[string]string{
		quota("physics guarantee 6", "physics cap 6", "science cap 8"): "ok",
		quota("chem deserved 8", "physics deserved 0"):                 "ok",
		quota("science deserved -1", "chem deserved 99"):               "ok",
		quota("cheap guarantee 99"):                                    "ok",

		quota("chem deserved 3"):                           `"science": its children's Deserved of cpu=9 would be more than its Deserved of 8`,
		quota("science deserved 7"):                        `"science": its children's Deserved of cpu=8 would be more than its Deserved of 7`,
		quota("chem guarantee 3"):                          `"chem": its Guarantee of cpu=3 would be more than its Deserved of 2`,
		quota("chem cap 1"):                                `"chem": its Deserved of cpu=2 would be more than its GrpTRES of 1`,
		quota("cheap guarantee 2", "cheap cap 1"):          `"cheap": its Guarantee of cpu=2 would be more than its GrpTRES of 1`,
		quota("root cap 7"):                                `"root": its children's Deserved of cpu=8 would be more than its GrpTRES of 7`,
		quota("science guarantee 1", "optics guarantee 2"): `"science": its children's Guarantee of cpu=2 would be more than its Guarantee of 1`,
		quota("physics deserved -1", "optics guarantee 7"): `"science": its children's Deserved of cpu=9`,

		quota("cheap deserved 1") + `modify account "name":"cheap","parent":"science"`:       `"science": its children's Deserved of cpu=9`,
		`modify association "account":"chem","quota":{"deserved":{"gres/x":1}}`:              `Deserved: no TRES known by type "gres/x"`,
		`modify association "account":"physics","user":"bob","quota":{"deserved":{"cpu":1}}`: "only an account can",
	} {
		if _, _, err := tree.Apply(edits(t, script), known); !strings.Contains(verdict(err), want) || (want == "ok") != (err == nil) {
			t.Errorf("%s got %s\nwant %s", script, verdict(err), want)
		}
	}
}

func TestGuaranteedCountsEachPromiseOnce(t *testing.T) {
	tree := apply(t, coordinated(t), quota("physics guarantee 5", "optics guarantee 3", "chem guarantee 2", "cheap guarantee 1", "science deserved 50"))
	if got := tree.Guaranteed(); len(got) != 1 || got[api.ResourceCPU] != api.Units(8) {
		t.Errorf("got %v, want cpu=8", got)
	}
}

func TestNoAccountPromisesMoreThanItHas(t *testing.T) {
	name := `(science|physics|optics|chem|cheap)`
	rapid.Check(t, func(rt *rapid.T) {
		tree := coordinated(t)
		for range 30 {
			script := quota(rapid.StringMatching(name+` (guarantee|deserved|cap) (-1|[0-9])`).Draw(rt, "setting"))
			if rapid.IntRange(0, 4).Draw(rt, "kind") == 0 {
				script = rapid.StringMatching(`modify account "name":"`+name+`","parent":"`+name+`"`).Draw(rt, "move")
			}
			if next, _, err := tree.Apply(edits(rt, script), known); err == nil {
				tree = next
			}
			requireKeptPromises(rt, tree)
		}
	})
}

// requireKeptPromises sets each account's figures against the topmost ones that are set below it.
func requireKeptPromises(t *rapid.T, tree *account.Tree) {
	list, own := tree.List(), map[string]api.Association{}
	for _, a := range list.Associations {
		if a.User == "" {
			own[a.Account] = a
		}
	}
	var below func(parent string, of func(api.Quota) api.TRES) api.Amount
	below = func(parent string, of func(api.Quota) api.TRES) (sum api.Amount) {
		for _, child := range list.Accounts {
			if amount, isSet := of(own[child.Name].Quota)[api.ResourceCPU]; child.Parent == parent && isSet {
				sum += amount
			} else if child.Parent == parent {
				sum += below(child.Name, of)
			}
		}
		return sum
	}
	for _, a := range list.Accounts {
		q, limit := own[a.Name].Quota, own[a.Name].Policy.Limits.TRES[api.GrpTRES]
		guarantees, deserts := below(a.Name, func(q api.Quota) api.TRES { return q.Guarantee }), below(a.Name, func(q api.Quota) api.TRES { return q.Deserved })
		promised := max(guarantees, q.Guarantee[api.ResourceCPU])
		for i, whole := range []api.TRES{q.Guarantee, q.Deserved, limit} {
			if most, isSet := whole[api.ResourceCPU]; isSet && promised > most {
				t.Fatalf("%s promises %v, beyond its figure %d in %+v", a.Name, promised, i, own[a.Name])
			}
			promised = max(promised, deserts, q.Deserved[api.ResourceCPU])
		}
	}
}

func TestARefusalNamesTheEditAtFault(t *testing.T) {
	const harmless = `add account "name":"x"` + "\n"
	tree := apply(t, coordinated(t), `add qos "name":"top","preempt":{"only":["high"]}`)
	for script, want := range map[string]string{
		`modify qos "name":"low","preempt":{"add":["top"]}`:                                        "loop detected",
		`modify qos "name":"top","preempt":{"add":["top"]}`:                                        "loop detected",
		`modify account "name":"science","parent":"optics"`:                                        "below itself",
		`modify user "name":"bob","default_account":"chem"`:                                        "no association",
		`modify association "account":"chem","default_qos":"top"`:                                  "access to its default QOS",
		`modify association "account":"chem","quota":{"guarantee":{"cpu":2},"deserved":{"cpu":1}}`: "would be more",
	} {
		_, _, err := tree.Apply(edits(t, harmless+script+"\n"+`delete account "name":"x"`), known)
		if refusal, ok := errors.AsType[*api.Error](err); !ok || refusal.Item != 2 || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %#v, want item 2 and %s", script, err, want)
		}
	}
	// The order of two QOS can be turned round, although there is a loop in between.
	apply(t, tree, `modify qos "name":"low","preempt":{"add":["high"]}`+"\n"+`modify qos "name":"high","preempt":{}`)
}
