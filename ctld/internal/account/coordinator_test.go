package account_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-hpc/sluice/ctld/internal/account"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// coordinated is site, where cora coordinates science, and bob and the operator opal are in physics.
func coordinated(t *testing.T) *account.Tree {
	return apply(t, site(t), `
		add user "name":"cora"
		add user "name":"bob"
		add user "name":"opal","level":"operator"
		add association "account":"cheap","user":"cora"
		add association "account":"physics","user":"bob"
		add association "account":"physics","user":"opal"
		add coordinator "account":"Science","user":"Cora"
		add account "name":"optics","parent":"physics"
		modify association "account":"optics","limits":{"counts":{"MaxJobs":50}}
		add account "name":"chem","parent":"science"`)
}

// verdict is "ok", or the code and words of a refusal.
func verdict(err error) string {
	if err == nil {
		return "ok"
	}
	return fmt.Sprintf("%s: %v", api.CodeOf(err), err)
}

func TestWhoCoordinates(t *testing.T) {
	tree := coordinated(t)
	for _, c := range []struct {
		after, user string
		want        string
	}{
		{`modify user "name":"cora"`, "cora", "chem optics physics science"},
		{`modify user "name":"cora"`, "Cora", ""},
		{`modify user "name":"cora"`, "", ""},
		{`modify user "name":"cora"`, "bob", ""},
		{`modify account "name":"physics","users_coordinate":true`, "bob", "optics physics"},
		{`modify account "name":"science","users_coordinate":true`, "bob", ""},
		{`modify account "name":"optics","parent":"root"`, "cora", "chem physics science"},
		{`delete coordinator "account":"science","user":"cora"`, "cora", ""},
		{`delete user "name":"cora"` + "\n" + `add user "name":"cora"`, "cora", ""},
		{`add coordinator "account":"chem","user":"bob"` + "\n" + `delete account "name":"chem"` + "\n" + `add account "name":"chem"`, "bob", ""},
	} {
		edited := apply(t, tree, c.after)
		reloaded, err := account.New(edited.List())
		if err != nil {
			t.Fatal(err)
		}
		for _, tree := range []*account.Tree{edited, reloaded} {
			var got []string
			for _, a := range tree.List().Accounts {
				if tree.Coordinates(c.user, a.Name) {
					got = append(got, a.Name)
				}
			}
			if strings.Join(got, " ") != c.want {
				t.Errorf("after %s, %q coordinates %v, want %s", c.after, c.user, got, c.want)
			}
		}
	}
}

func TestACoordinatorsRights(t *testing.T) {
	const (
		notWithin = "denied: cora is not a coordinator of account"
		notBelow  = "denied: cora is not a coordinator of any account above"
		raises    = "denied: Coordinators can not increase job limits"
		addNed    = `add user "name":"ned"` + "\n"
	)
	tree := coordinated(t)
	for script, want := range map[string]string{
		`add account "name":"x","parent":"physics"`:                  "ok",
		`delete account "name":"chem"`:                               "ok",
		`modify account "name":"chem","parent":"physics"`:            "ok",
		addNed + `add association "account":"chem","user":"ned"`:     "ok",
		`add association "account":"science","user":"cora"`:          "ok",
		`delete user "name":"bob"`:                                   "ok",
		`add coordinator "account":"physics","user":"bob"`:           "ok",
		`modify user "name":"cora","default_account":"cheap"`:        "ok",
		`modify association "account":"physics","shares":9`:          "ok",
		`modify association "account":"chem","qos":{"only":["low"]}`: "ok",

		`add account "name":"x"`:                                     notWithin,
		`add association "account":"cheap","user":"bob"`:             notWithin,
		`modify association "account":"cheap","user":"cora"`:         notWithin,
		`add coordinator "account":"root","user":"cora"`:             notWithin,
		`modify account "name":"chem","parent":"cheap"`:              notWithin,
		`modify account "name":"cheap","parent":"science"`:           notBelow,
		`modify association "account":"science","shares":9`:          notBelow,
		`delete account "name":"science"`:                            notBelow,
		`modify account "name":"chem","users_coordinate":true`:       "denied: only an operator",
		`modify user "name":"bob","default_account":"physics"`:       "denied: only an operator",
		`modify user "name":"cora","level":"operator"`:               "denied: a coordinator may not give or take an admin level",
		`add user "name":"ned","level":"administrator"`:              "denied: a coordinator may not give or take an admin level",
		`delete user "name":"opal"`:                                  "denied: a coordinator may not give or take an admin level",
		`delete user "name":"ann"`:                                   `denied: user "ann" is not wholly within`,
		addNed:                                                       "denied: a coordinator adds user",
		`modify qos "name":"low","priority":9`:                       "denied: only an administrator",
		`modify association "account":"chem","clear_usage":true`:     "denied: only an administrator",
		`modify association "account":"chem","qos":{"add":["high"]}`: `denied: a coordinator may not grant QOS "high"`,

		`modify association "account":"chem","limits":{"counts":{"MaxJobs":3,"GrpJobs":9}}`:                 "ok",
		`modify association "account":"optics","limits":{"counts":{"MaxJobs":40}}`:                          "ok",
		`modify association "account":"optics","limits":{"counts":{"MaxJobs":51}}`:                          raises,
		`modify association "account":"chem","limits":{"counts":{"MaxJobs":4}}`:                             raises,
		`modify association "account":"optics","limits":{"counts":{"GrpJobs":10}}`:                          raises,
		`modify association "account":"chem","priority":6`:                                                  raises,
		`modify association "account":"physics","user":"bob","limits":{"tres":{"MaxTRESPerJob":{"cpu":5}}}`: raises,
		`modify account "name":"optics","parent":"chem"`:                                                    raises,
		`modify association "account":"chem","quota":{"deserved":{"cpu":1}}`:                                `denied: that would change the quota of account "science"`,
	} {
		if _, _, err := tree.ApplyAs("cora", edits(t, script), known); !strings.HasPrefix(verdict(err), want) {
			t.Errorf("%s\n got %s\nwant %s", script, verdict(err), want)
		}
	}
}

func TestACoordinatorSharesOutTheirQuota(t *testing.T) {
	tree := apply(t, coordinated(t), `modify association "account":"science","quota":{"guarantee":{"cpu":2},"deserved":{"cpu":4}}`)
	for quota, want := range map[string]string{`"guarantee":{"cpu":2},"deserved":{"cpu":4}`: "ok", `"deserved":{"cpu":5}`: "invalid", `"deserved":{"node":1}`: "denied"} {
		if _, _, err := tree.ApplyAs("cora", edits(t, `modify association "account":"chem","quota":{`+quota+`}`), known); !strings.HasPrefix(verdict(err), want) {
			t.Errorf("%s: got %s, want %s", quota, verdict(err), want)
		}
	}
}

func TestOthersChangeOnlyTheirDefaultAccount(t *testing.T) {
	tree := coordinated(t)
	for _, c := range []struct{ user, script, want string }{
		{"ann", `modify user "name":"ann","default_account":"cheap"`, "ok"},
		{"ann", `modify user "name":"ann","default_account":"chem"`, "invalid"},
		{"ann", `modify association "account":"physics","user":"ann","shares":9`, "denied"},
		{"ann", `delete user "name":"ann"`, "denied"},
		{"ann", `add user "name":"ned"`, "denied"},
		{"Cora", `delete account "name":"chem"`, "denied"},
		{"", `delete account "name":"chem"`, "denied"},
	} {
		if _, _, err := tree.ApplyAs(c.user, edits(t, c.script), known); !strings.HasPrefix(verdict(err), c.want) {
			t.Errorf("%+v: got %s", c, verdict(err))
		}
	}
}
