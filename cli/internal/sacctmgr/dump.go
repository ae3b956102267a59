package sacctmgr

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/cli/internal/converse"
	"github.com/sluice-hpc/sluice/internal/slurmtext"
	"github.com/sluice-hpc/sluice/pkg/api"
)

var dumpWords = []word{{"Cluster", 1, byCluster}, {"File", 1, "file"}}

func (m *manager) dump(words []string) error {
	var cluster, path string
	for _, text := range words {
		key, value, isClause := strings.Cut(text, "=")
		if !isClause {
			key, value = byCluster, text
		}
		switch meaning := lookUp(key, dumpWords); {
		case meaning == "":
			return failf(" Unknown option: %s", text)
		case meaning == "file":
			path = converse.Unquote(value)
		case cluster != "":
			return failf(" Can only do one cluster at a time.  Already doing %s", cluster)
		default:
			cluster = converse.Unquote(value)
		}
	}
	switch {
	case cluster == "":
		return failf(" We need a cluster to dump.")
	case !strings.EqualFold(cluster, m.cluster.Name):
		return failf(" Cluster %s doesn't exist.", cluster)
	case m.cluster.Level != api.LevelAdmin:
		return failf(" Your user does not have sufficient privileges to dump clusters.")
	}
	if path == "" {
		path = "./" + m.cluster.Name + ".cfg"
		m.env.Stdout.WriteString(" No filename given, using " + path + ".\n")
	}
	return os.WriteFile(path, []byte(formatDump(m.cluster.Name, m.tree)), 0o666)
}

const dumpHeader = `# Written by sacctmgr dump, for sacctmgr load.
# A line is TITLE - 'NAME':KEY=VALUE:KEY=VALUE, with the settings of sacctmgr's commands.
# An Account or User line belongs to the Parent above it, which an earlier line defines.`

// formatDump writes lines and keys in Slurm's order, so that its dumps can be compared with these.
func formatDump(cluster string, tree api.Accounts) string {
	d := dumper{
		accounts: byNames(tree.Accounts, func(a api.Account) string { return a.Name }),
		users:    byNames(tree.Users, func(u api.User) string { return u.Name }),
		below:    map[string][]api.Association{},
	}
	d.WriteString(dumpHeader)
	for _, q := range normalFirst(tree.QOS) {
		d.qos(q)
	}
	for _, a := range tree.Associations {
		switch {
		case a.AssociationKey == rootKey():
			d.start("Cluster", cluster)
			d.association(a)
		case a.User == "":
			parent := d.accounts[a.Account].Parent
			d.below[parent] = append(d.below[parent], a)
		default:
			d.below[a.Account] = append(d.below[a.Account], a)
		}
	}
	for _, a := range tree.Associations {
		if a.User == "" {
			d.children(a.Account)
		}
	}
	return d.String() + "\n"
}

type dumper struct {
	strings.Builder
	accounts map[string]api.Account
	users    map[string]api.User
	below    map[string][]api.Association
}

var escapes = strings.NewReplacer(`\`, `\\`, `#`, `\#`, `'`, `\'`)

func (d *dumper) start(title, name string) {
	d.WriteString("\n" + title + " - '" + escapes.Replace(name) + "'")
}

// bare and quoted write a setting unless its value is empty.
func (d *dumper) bare(key, value string) {
	if value != "" {
		d.WriteString(":" + key + "=" + value)
	}
}

func (d *dumper) quoted(key, value string) {
	if value != "" {
		d.bare(key, "'"+escapes.Replace(value)+"'")
	}
}

func (d *dumper) children(account string) {
	if len(d.below[account]) > 0 {
		d.start("Parent", account)
	}
	for _, a := range d.below[account] {
		if u := d.users[a.User]; a.User != "" {
			d.start("User", a.User)
			d.quoted("Partition", a.Partition)
			d.quoted("DefaultAccount", u.DefaultAccount)
			if u.Level != api.LevelNone {
				d.quoted("AdminLevel", formatLevel(u.Level))
			}
			d.quoted("Coordinator", strings.Join(u.Coordinates, ","))
		} else {
			d.start("Account", a.Account)
			d.quoted("Description", d.accounts[a.Account].Description)
			d.quoted("Organization", d.accounts[a.Account].Organization)
		}
		d.association(a)
	}
}

func (d *dumper) association(a api.Association) {
	if a.User == "" && d.accounts[a.Account].UsersCoordinate {
		d.quoted("Flags", usersAreCoordinators)
	}
	d.quoted("Comment", a.Comment)
	d.quoted("DefaultQOS", a.Policy.DefaultQOS)
	d.bare("Fairshare", formatShares(&a))
	d.limits(a.Policy.Limits, api.GrpTRESMins, api.GrpTRESRunMins, api.GrpTRES, api.GrpJobs, api.GrpJobsAccrue, api.GrpSubmitJobs, api.GrpWall,
		api.MaxTRESMinsPerJob, api.MaxTRESPerJob, api.MaxTRESPerNode, api.MaxJobs, api.MaxJobsAccrue, api.MaxSubmitJobs,
		api.MaxWallDurationPerJob, api.MinPrioThreshold)
	if a.Policy.Priority != nil {
		d.bare("Priority", formatUint(a.Policy.Priority))
	}
	d.quoted("QOS", formatList(a.Policy.QOS))
	d.bare("Guarantee", exactTRES(a.Quota.Guarantee))
	d.bare("Deserved", exactTRES(a.Quota.Deserved))
}

func (d *dumper) qos(q api.QOS) {
	unless := func(usual, n float64) string {
		if n == usual {
			return ""
		}
		return strconv.FormatFloat(n, 'f', -1, 64)
	}
	d.start("QOS", q.Name)
	d.quoted("Description", q.Description)
	d.quoted("Flags", flagList(&q))
	d.bare("GraceTime", unless(0, float64(q.GraceSeconds)))
	d.limits(q.Limits, api.GrpJobsAccrue, api.GrpJobs, api.GrpSubmitJobs, api.GrpTRES, api.GrpTRESMins, api.GrpTRESRunMins, api.GrpWall)
	d.bare("LimitFactor", unless(0, q.LimitFactor))
	d.limits(q.Limits, api.MaxJobsPerAccount, api.MaxJobsPerUser, api.MaxJobsAccruePerAccount, api.MaxJobsAccruePerUser,
		api.MaxSubmitJobsPerAccount, api.MaxSubmitJobsPerUser, api.MaxTRESMinsPerJob, api.MaxTRESPerAccount, api.MaxTRESPerJob,
		api.MaxTRESPerNode, api.MaxTRESPerUser, api.MaxTRESRunMinsPerAccount, api.MaxTRESRunMinsPerUser, api.MaxWallDurationPerJob,
		api.MinPrioThreshold, api.MinTRESPerJob)
	d.quoted("Preempt", strings.Join(q.Preempt, ","))
	d.quoted("PreemptMode", strings.ToLower(slurmtext.FormatPreemptMode(q.PreemptMode)))
	d.quoted("PreemptExemptTime", exemptTime(&q)) // A bare number would be minutes to Slurm, which itself writes seconds.
	d.bare("Priority", unless(0, float64(q.Priority)))
	d.bare("UsageFactor", unless(1, q.UsageFactor))
	d.bare("UsageThreshold", unless(0, q.UsageThreshold))
}

// dumpNames has the limits that Slurm's dump does not call by their full names.
var dumpNames = map[api.LimitName]string{
	api.MinPrioThreshold:  "MinPrioThresh",
	api.MaxJobsPerAccount: "MaxJobsPA", api.MaxJobsAccruePerAccount: "MaxJobsAccruePA", api.MaxSubmitJobsPerAccount: "MaxSubmitJobsPA",
	api.MaxJobsPerUser: "MaxJobsPU", api.MaxJobsAccruePerUser: "MaxJobsAccruePU", api.MaxSubmitJobsPerUser: "MaxSubmitJobsPU",
}

func (d *dumper) limits(limits api.Limits, names ...api.LimitName) {
	for _, name := range names {
		value := exactTRES(limits.TRES[name])
		if n, isSet := limits.Counts[name]; isSet {
			value = strconv.FormatInt(n, 10)
		}
		d.bare(cmp.Or(dumpNames[name], string(name)), value)
	}
}

// exactTRES is slurmtext.FormatTRES, but has no size such as 1.50G, which Slurm dumps and cannot load.
func exactTRES(tres api.TRES) string {
	items := strings.Split(slurmtext.FormatTRES(tres), ",")
	if i := slices.IndexFunc(items, func(item string) bool { return strings.HasPrefix(item, "mem=") && strings.Contains(item, ".") }); i >= 0 {
		items[i] = "mem=" + tres[api.ResourceMemory].String() + "M"
	}
	return strings.Join(items, ",")
}
