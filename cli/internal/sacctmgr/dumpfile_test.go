package sacctmgr

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// planned returns the edits that a text makes on a new cluster, a line each.
func planned(text string) (string, error) {
	f, err := parseDump("site.cfg", strings.NewReader(text))
	if err != nil {
		return "", err
	}
	l, err := planLoad(f, newTree(), cleaning{})
	if err != nil {
		return "", err
	}
	encoded, err := json.Marshal(l.edits)
	return strings.NewReplacer(`"`, "", `,{"op"`, "\n{op").Replace(string(encoded)), err
}

func slurmsDump(t testing.TB) string {
	text, err := os.ReadFile("testdata/slurm.cfg")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestSlurmsDumpIsReadInItsUnits(t *testing.T) {
	got, err := planned(slurmsDump(t))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"grace_seconds:90,exempt_seconds:630,usage_factor:0.25,usage_threshold:0.5,limit_factor:1.5",
		"GrpWall:5760",
		"MaxWallDurationPerJob:660,MinPrioThreshold:15",
		"GrpTRES:{gres/gpu:3,gres/gpu:a100:2,mem:102400}",
		"GrpTRES:{cpu:1048576,mem:1536},GrpTRESMins:{billing:1536,mem:2621440}",
		"{name:bio-lab,parent:science,description:wet lab: floor 2,organization:life sciences}",
		"description:no. #1 = best",
		"{account:bio-lab,user:ann.lee,shares:-1,limits:{counts:{MaxJobs:0}}}",
		"{account:bio-lab,user:ann.lee,partition:gpu,shares:1,default_qos:low,qos:{only:[high,low]}}",
		"{account:chem,shares:10,qos:{remove:[high]}}",
		"{op:modify,qos:{name:high,preempt:{only:[low,scavenger]}}}",
		"{op:add,coordinator:{account:class,user:ann.lee}}",
		"{op:add,user:{name:bob,default_account:eng,level:administrator}}",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no edit has %s", want)
		}
	}
}

func TestATypedDumpReadsLikeACleanOne(t *testing.T) {
	clean := slurmsDump(t)
	want, err := planned(clean)
	if err != nil {
		t.Fatal(err)
	}
	replace := func(pattern, with string) string { return regexp.MustCompile(pattern).ReplaceAllString(clean, with) }
	for name, text := range map[string]string{
		"CRLF":                replace("\n", "\r\n"),
		"byte order mark":     "\uFEFF" + clean,
		"no last line end":    strings.TrimSpace(clean),
		"blank lines":         replace("\n", "\n \t\n\n"),
		"indented":            replace("(?m)^", "\t  "),
		"tabs round the dash": replace(" - ", "\t-\t"),
		"tight dash":          replace(" - ", "-"),
		"comment lines":       replace("\n", "\n# it's a comment \\\n"),
		"comments after":      replace("\n", " # the lab's\n"),
		"spaces round keys":   replace(`:([A-Z]\w+)=`, " : $1 = "),
		"last colon":          replace("\n", ":\n"),
		"double quotes":       replace("'", `"`),
		"bare names":          replace(`- '([^']*)'`, "- $1"),
		"continued lines":     replace(":Fairshare", "\\\n   :Fairshare"),
		"lower case":          strings.ToLower(clean),
		"upper case":          strings.NewReplacer("/GPU", "/gpu", ":A100", ":a100", "/MATLAB", "/matlab").Replace(strings.ToUpper(clean)),
		"times of the clock":  strings.NewReplacer("GrpWall=5760", "GrpWall=4-00:00:00", "PreemptExemptTime=630", "PreemptExemptTime=10:30").Replace(clean),
	} {
		got, err := planned(text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v %.600s", name, err, diff)
		}
	}
}

func TestABadDumpIsRefusedAtItsLine(t *testing.T) {
	const head = "# comment\nCluster - c\n"
	for text, want := range map[string]string{
		"":                                             `site.cfg: there is no line "Cluster - NAME"`,
		"Account - a":                                  `site.cfg:1: a line "Cluster - NAME" must come first`,
		"Cluster - c\rAccount - a":                     "site.cfg:1: a carriage return",
		head + "Cluster - d":                           "site.cfg:3: a file holds one cluster",
		head + "Group - g":                             `site.cfg:3: "Group - g" does not start with`,
		head + "Account - :Fairshare=1":                "site.cfg:3: no name",
		head + "Account - 'a:Fairshare=1":              "site.cfg:3: the quote that opens",
		head + "Account - a:Fairshare":                 `site.cfg:3: "Fairshare" is not KEY=VALUE`,
		head + "Account - a:Colour=blue":               "site.cfg:3: Unknown option: Colour=blue",
		head + "Account - a:\\\nMaxJobs=few":           "site.cfg:3: Invalid value for MaxJobs (few)",
		head + "Account - a:GrpTRES=mem=1.3G":          "site.cfg:3: Invalid value for GrpTRES (mem=1.3G)",
		head + "Account - a:Parent=b":                  "site.cfg:3: Parent cannot be set in a file",
		head + "Account - a:QOS=gold":                  `site.cfg:3: QOS "gold" does not exist`,
		head + "Account - a\\":                         `site.cfg:3: the last line ends with \`,
		head + "Account - a\n\nAccount - A":            `site.cfg:5: account "a" is on line 3 already`,
		head + "Parent - a\nAccount - a":               `site.cfg:4: its Parent "a" is not an account yet`,
		head + "Parent - root:Fairshare=2":             "site.cfg:3: a Parent line takes no settings",
		head + "User - u:Deserved=cpu=1":               "site.cfg:3: only an account has",
		head + strings.Repeat("x", maxDumpLineBytes+1): "site.cfg:3: the line is longer than 1 MiB",
		head + strings.Repeat("xxxxxxxx\\\n", 1<<17+1): "a dump has at most 64 MiB, and a record 1",
	} {
		if _, err := planned(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q\n got %v\nwant %s", text, err, want)
		}
	}
}

func dumpAt(t *testing.T, text string) string {
	path := t.TempDir() + "/site.cfg"
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLoad(t *testing.T) {
	path := dumpAt(t, "Cluster - old\nAccount - eng:Fairshare=5:MaxTRESRunMins=cpu=1\nUser - bob:DefaultAccount='(null)':WCKeys=a\nUser - cy:WCKeys=b\n")
	r := run(t, "-i load "+path, "", "")
	if want := "{op:modify,account:{name:eng,parent:root}},{op:modify,association:{account:eng,shares:5}},{op:add,user:{name:bob}},"; !strings.Contains(sentEdits(r), want) ||
		strings.Contains(sentEdits(r), "null") || !strings.Contains(r.Stdout, "From a dump of cluster old") || r.Status != 0 {
		t.Errorf("%+v", r)
	}
	if want := "sacctmgr: warning: " + path + ":2: MaxTRESRunMins is not supported, and is left out\n" +
		"sacctmgr: warning: " + path + ":3: WCKeys is not supported, and is left out\n"; r.Stderr != want {
		t.Errorf("warnings: %s", r.Stderr)
	}
	r = run(t, "-i load file="+path, "", `{"code":"invalid","message":"no good","item":5}`)
	if r.Status != 1 || r.Stdout != "" || !strings.HasSuffix(r.Stderr, path+":3: no good\n") {
		t.Errorf("the controller's refusal of the edit that adds bob: %+v", r)
	}
	r = run(t, "load clean=user "+path, "n\n", "")
	if sentEdits(r) != "" || !strings.Contains(r.Stdout, "Deleting ml\n") || !strings.Contains(r.Stdout, "Deleting ann\n") || strings.Contains(r.Stdout, "Deleting low") {
		t.Errorf("a clean load that is declined: %+v", r)
	}
}

func TestAnyTextSurvivesADump(t *testing.T) {
	text := rapid.StringMatching(`[a-zé#:'"\\=,-]([a-zé #:'"\\=,-]{0,10}[a-zé#:'"\\=,-])?`)
	rapid.Check(t, func(t *rapid.T) {
		name, description, comment := rapid.StringMatching(`a[a-z #:.\\-]{0,6}z`).Draw(t, "name"), text.Draw(t, "description"), text.Draw(t, "comment")
		quota := api.TRES{"mem": api.Units(512 * rapid.Int64Range(0, 1<<22).Draw(t, "memory")), "gres/gpu:a100": api.One}
		tree := newTree()
		tree.Accounts = append(tree.Accounts, api.Account{Name: name, Parent: api.RootAccount, Description: description})
		tree.Associations = append(tree.Associations, api.Association{AssociationKey: api.AssociationKey{Account: name}, Comment: comment, Quota: api.Quota{Deserved: quota}})
		f, err := parseDump("site.cfg", strings.NewReader(formatDump("c", tree)))
		if err != nil {
			t.Fatal(err)
		}
		e := f.entries[len(f.entries)-1]
		if e.key.Account != name || *e.account.Description != description || *e.association.Comment != comment || !cmp.Equal(e.deserved.over(nil), quota) {
			t.Fatalf("%s was read as %+v", formatDump("c", tree), e)
		}
	})
}

func FuzzDump(f *testing.F) {
	f.Add(slurmsDump(f))
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := planned(text); err != nil && !strings.HasPrefix(err.Error(), "site.cfg:") {
			t.Fatalf("the refusal does not name the file: %v", err)
		}
	})
}
