package account_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sluice-hpc/sluice/ctld/internal/account"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// TestMain fixes the seed, which -rapid.seed can still replace.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func known(name api.ResourceName) bool { return name == api.ResourceCPU || name == api.ResourceNode }

// edits reads lines of an operation, a kind of record and the fields of its patch.
func edits(t rapid.TB, script string) (list []api.AccountEdit) {
	for line := range strings.Lines(strings.TrimSpace(script)) {
		parts := strings.SplitN(strings.TrimSpace(line), " ", 3)
		var edit api.AccountEdit
		if err := json.Unmarshal(fmt.Appendf(nil, `{"op":%q,%q:{%s}}`, parts[0], parts[1], parts[2]), &edit); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		list = append(list, edit)
	}
	return list
}

func apply(t rapid.TB, tree *account.Tree, script string) *account.Tree {
	t.Helper()
	tree, _, err := tree.Apply(edits(t, script), known)
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

func site(t rapid.TB) *account.Tree {
	tree, err := account.New(api.Accounts{})
	if err != nil {
		t.Fatal(err)
	}
	return apply(t, tree, `
		add qos "name":"low"
		add qos "name":"High","preempt":{"only":["LOW"]}
		add account "name":"science"
		add account "name":"physics","parent":"science"
		add account "name":"cheap"
		modify association "account":"science","default_qos":"low","priority":5,"qos":{"add":["low"]},"limits":{"counts":{"MaxJobs":3,"GrpJobs":9},"tres":{"MaxTRESPerJob":{"cpu":4,"node":2}}}
		modify association "account":"cheap","qos":{"only":["low"]}
		add user "name":"ann"
		add association "account":"physics","user":"ann","limits":{"tres":{"MaxTRESPerJob":{"cpu":1}}}
		add association "account":"physics","user":"ann","partition":"gpu","qos":{"add":["high"]},"default_qos":"high"
		add association "account":"cheap","user":"ann","partition":"gpu"`)
}

func find(tree *account.Tree, key api.AssociationKey) api.Association {
	list := tree.List().Associations
	return list[slices.IndexFunc(list, func(a api.Association) bool { return a.AssociationKey == key })]
}

func TestInheritance(t *testing.T) {
	tree := site(t)
	var order []string
	for _, a := range tree.List().Associations {
		order = append(order, a.Account+":"+a.User+":"+a.Partition)
	}
	if got := strings.Join(order, " "); got != "root:: root:root: cheap:: cheap:ann:gpu science:: physics:: physics:ann: physics:ann:gpu" {
		t.Errorf("order: %s", got)
	}
	ann := api.AssociationKey{Account: "physics", User: "ann"}
	want := api.Policy{Priority: new(uint32(5)), DefaultQOS: "low", QOS: api.ListSet{Only: []string{"low", "normal"}}, Limits: api.Limits{
		Counts: map[api.LimitName]int64{api.MaxJobs: 3},
		TRES:   map[api.LimitName]api.TRES{api.MaxTRESPerJob: {"cpu": api.One, "node": 2 * api.One}},
	}}
	if diff := cmp.Diff(want, find(tree, ann).Effective); diff != "" {
		t.Error(diff)
	}
	cleared := apply(t, tree, `
		modify association "account":"science","default_qos":"","priority":-1,"qos":{},"limits":{"counts":{"MaxJobs":-1},"tres":{"MaxTRESPerJob":{"cpu":-1,"node":-1}}}
		modify association "account":"physics","user":"ann","limits":{"tres":{"MaxTRESPerJob":{"cpu":-1}}}`)
	if diff := cmp.Diff(api.Policy{QOS: api.ListSet{Only: []string{"normal"}}}, find(cleared, ann).Effective); diff != "" {
		t.Error(diff)
	}
}

func TestResolve(t *testing.T) {
	tree := site(t)
	for _, c := range []struct {
		asked   account.Charge
		enforce string
		want    string
	}{
		{account.Charge{User: "ann"}, "qos", "physics low"},
		{account.Charge{User: "ann", Partition: "GPU"}, "qos", "physics high"},
		{account.Charge{User: "ann", Account: "Physics", QOS: "NORMAL"}, "qos", "physics normal"},
		{account.Charge{User: "ann", Account: "cheap", Partition: "gpu"}, "qos", "cheap low"},
		{account.Charge{User: "ann", Account: "cheap", Partition: "cpu"}, "associations", "invalid_account"},
		{account.Charge{User: "ann", Account: "science"}, "associations", "invalid_account"},
		{account.Charge{User: "ann", QOS: "high"}, "qos", "invalid_qos"},
		{account.Charge{User: "ann", QOS: "high"}, "associations", "physics high"},
		{account.Charge{User: "root", QOS: "high"}, "qos", "invalid_qos"},
		{account.Charge{User: "root"}, "qos", "root normal"},
		{account.Charge{User: "bob"}, "associations", "invalid_account"},
		{account.Charge{Account: "root"}, "associations", "invalid_account"},
		{account.Charge{User: "bob", Account: "any"}, "", "any normal"},
	} {
		charge, err := tree.Resolve(c.asked, c.enforce != "", c.enforce == "qos")
		got := charge.Account + " " + charge.QOS
		if err != nil {
			got = string(api.CodeOf(err))
		}
		if got != c.want {
			t.Errorf("%+v under %q: %s, want %s", c.asked, c.enforce, got, c.want)
		}
	}
	if tree.Level("root") != api.LevelAdmin || tree.Level("Root") != api.LevelNone || tree.Level("ann") != api.LevelNone {
		t.Error("only root is an administrator")
	}
}

func TestApplyRefuses(t *testing.T) {
	deep := `add account "name":"a0"`
	for i := range account.MaxDepth {
		deep += fmt.Sprintf("\n"+`add account "name":"a%d","parent":"a%d"`, i+1, i)
	}
	tree := site(t)
	for script, want := range map[string]string{
		`add account "name":"x","parent":"nowhere"`:          `not_found: parent account "nowhere"`,
		`add account "name":"SCIENCE"`:                       `exists: account "science"`,
		`add account "name":"a|b"`:                           `invalid: "a|b" cannot name`,
		`add account "name":"x","description":"a\u0000"`:     `invalid: the description`,
		`modify account "name":"science","parent":"physics"`: `below itself`,
		`modify account "name":"root","parent":"cheap"`:      `below itself`,
		deep:                                `more than 32 deep`,
		`delete account "name":"science"`:   `in_use: account "science" is the parent`,
		`delete account "name":"physics"`:   `in_use: account "physics" is the default account of user "ann"`,
		`delete account "name":"root"`:      `in_use: the root account`,
		`delete user "name":"root"`:         `in_use: the user root`,
		`delete qos "name":"normal"`:        `in_use: the QOS normal`,
		`delete qos "name":"low"`:           `in_use: QOS "low" is the default`,
		`rename qos "name":"low"`:           `not add, modify or delete`,
		`delete qos "name":"x"},"user":{`:   `exactly one`,
		`modify qos "name":"x"`:             `not_found: QOS "x"`,
		`add user "name":"x","level":"god"`: `not an admin level`,

		`modify user "name":"root","level":""`:                                  `always an administrator`,
		`modify user "name":"ann","default_account":"science"`:                  `no association with the default account`,
		`modify qos "name":"low","preempt":{"add":["high"]}`:                    `loop detected`,
		`modify qos "name":"low","flags":{"add":["Shiny"]}`:                     `not a flag`,
		`modify qos "name":"low","preempt_mode":{"action":"maim"}`:              `"maim" is not off`,
		`modify qos "name":"low","limits":{"counts":{"MaxJobs":1}}`:             `"MaxJobs" is not a limit`,
		`modify qos "name":"low","limits":{"tres":{"GrpTRES":{"gres/x":1}}}`:    `no TRES known by type "gres/x"`,
		`modify association "account":"science","default_qos":"high"`:           `access to its default QOS "high"`,
		`modify association "account":"physics","qos":{"remove":["low"]}`:       `access to its default QOS "low"`,
		`modify association "account":"science","qos":{"add":["x"]}`:            `not_found: QOS "x"`,
		`add association "account":"cheap","partition":"p"`:                     `only a user's association`,
		`add association "account":"cheap","user":"bob"`:                        `not_found: user "bob"`,
		`delete association "account":"root","user":"root"`:                     `in_use`,
		`add user "name":"` + strings.Repeat("x", account.MaxNameBytes+1) + `"`: `1 to 128 bytes`,
	} {
		_, _, err := tree.Apply(edits(t, script), known)
		if got := fmt.Sprintf("%s: %v", api.CodeOf(err), err); !strings.Contains(got, want) {
			t.Errorf("%.80s\n got %s\nwant %s", script, got, want)
		}
	}
}

func TestDeletingAQOSTakesItOutOfLists(t *testing.T) {
	tree := apply(t, site(t), `
		modify association "account":"science","default_qos":""
		delete qos "name":"low"`)
	if text, err := json.Marshal(tree.List()); err != nil || strings.Contains(string(text), `"low"`) {
		t.Errorf("%s, %v", text, err)
	}
}

func TestNewSetsAsideWhatDangles(t *testing.T) {
	want, stored := site(t).List(), site(t).List()
	stored.Accounts = append(stored.Accounts,
		api.Account{Name: "orphan", Parent: "gone"}, api.Account{Name: "hen", Parent: "egg"}, api.Account{Name: "egg", Parent: "hen"})
	stored.Associations = append(stored.Associations, api.Association{AssociationKey: api.AssociationKey{Account: "cheap", User: "ghost"}})
	stored.QOS[0].Preempt = []string{"low", "vanished"}
	tree, err := account.New(stored)
	for _, name := range []string{"orphan", "hen", "egg", "ghost", "vanished"} {
		if err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s is not named in: %v", name, err)
		}
	}
	if diff := cmp.Diff(want, tree.List()); diff != "" {
		t.Error(diff)
	}
}

func store[T any, K comparable](stored, put, deleted []T, key func(T) K) []T {
	for _, record := range slices.Concat(put, deleted) {
		stored = slices.DeleteFunc(stored, func(old T) bool { return key(old) == key(record) })
	}
	return slices.Concat(put, stored)
}

func TestStoredDiffsRebuildTheTree(t *testing.T) {
	line := rapid.StringMatching(`(add|add|modify|delete) (` +
		`account "name":"[abc]"(,"parent":"(root|[abc])")?|` +
		`user "name":"[uv]"(,"default_account":"[abc]")?|` +
		`qos "name":"[pq]"(,"preempt":\{"add":\["[pq]"\]\})?|` +
		`association "account":"(root|[abc])"(,"user":"[uv]")?(,"default_qos":"[pq]?")?(,"qos":\{("(only|add|remove)":\["[pq]"\])?\})?` +
		`(,"limits":\{"counts":\{"MaxJobs":(1|-1)\}\})?)`)
	rapid.Check(t, func(t *rapid.T) {
		var stored api.Accounts
		tree, _ := account.New(stored)
		for range 60 {
			before := tree.List()
			next, d, err := tree.Apply(edits(t, strings.Join(rapid.SliceOfN(line, 1, 2).Draw(t, "edits"), "\n")), known)
			if !reflect.DeepEqual(before, tree.List()) {
				t.Fatalf("Apply changed its receiver: %s", cmp.Diff(before, tree.List()))
			}
			if err != nil {
				continue
			}
			tree = next
			stored.Accounts = store(stored.Accounts, d.Put.Accounts, d.Deleted.Accounts, func(a api.Account) string { return a.Name })
			stored.Users = store(stored.Users, d.Put.Users, d.Deleted.Users, func(u api.User) string { return u.Name })
			stored.QOS = store(stored.QOS, d.Put.QOS, d.Deleted.QOS, func(q api.QOS) string { return q.Name })
			stored.Associations = store(stored.Associations, d.Put.Associations, d.Deleted.Associations,
				func(a api.Association) api.AssociationKey { return a.AssociationKey })
			loaded, err := account.New(stored)
			if err != nil || !reflect.DeepEqual(tree.List(), loaded.List()) {
				t.Fatalf("%v %s", err, cmp.Diff(tree.List(), loaded.List()))
			}
			for _, a := range tree.List().Associations {
				if p := a.Effective; p.DefaultQOS != "" && !slices.Contains(p.QOS.Only, p.DefaultQOS) {
					t.Fatalf("%+v may not use its default QOS", a)
				}
			}
		}
	})
}
