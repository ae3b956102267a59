package sacctmgr

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/cli/internal/table"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// The default formats.
const (
	accountFormat     = "Account,Description,Organization"
	accountLimits     = ",Cluster,ParentName,User,Share,Priority,GrpJobs,GrpNodes,GrpCPUs,GrpMem,GrpSubmit,GrpWall,GrpCPUMins" + jobLimits
	userFormat        = "User,DefaultAccount,AdminLevel"
	userLimits        = ",Cluster,Account,Partition,Share,Priority" + jobLimits
	jobLimits         = ",MaxJobs,MaxNodes,MaxCPUs,MaxSubmit,MaxWall,MaxCPUMins,QOS,DefaultQOS"
	associationFormat = "Cluster,Account,User,Partition"
	associationLimits = ",Share,Priority,GrpJobs,GrpTRES,GrpSubmit,GrpWall,GrpTRESMins,MaxJobs,MaxTRES,MaxTRESPerNode," +
		"MaxSubmit,MaxWall,MaxTRESMins,QOS,DefaultQOS,GrpTRESRunMins"
	clusterFormat = "Cluster,ControlHost,ControlPort,RPC"
	clusterLimits = ",Share,GrpJobs,GrpTRES,GrpSubmit,MaxJobs,MaxTRES,MaxSubmit,MaxWall,QOS,DefaultQOS"
	qosFormat     = "Name,Priority,GraceTime,Preempt,PreemptExemptTime,PreemptMode,Flags%40,UsageThres,UsageFactor,GrpTRES," +
		"GrpTRESMins,GrpTRESRunMins,GrpJobs,GrpSubmit,GrpWall,MaxTRES,MaxTRESPerNode,MaxTRESMins,MaxWall,MaxTRESPU,MaxJobsPU," +
		"MaxSubmitPU,MaxTRESPA,MaxTRESRunMinsPA%22,MaxTRESRunMinsPU%22,MaxJobsPA,MaxSubmitPA,MinTRES"
	tresFormat = "Type,Name%15,ID"
)

// print writes rows in the request's format or else the default one, which
// ends in limits unless the request leaves them out.
func (m *manager) print(r *request, format, limits string, rows []row) error {
	if !r.words[withoutLimits] {
		format += limits
	}
	chosen, err := table.Select(columns(r.words[asTree]), cmp.Or(strings.Trim(r.format, ", "), format))
	if unknown, ok := errors.AsType[*table.UnknownFieldError](err); ok {
		return failf("Unknown field '%s'", strings.ToLower(unknown.Name))
	}
	if err != nil {
		return err
	}
	if r.entity != "tres" && slices.ContainsFunc(chosen, func(c table.Column[row]) bool { return c.Name == "ID" }) {
		return errors.New("the field ID is not supported: associations and QOS are known by name")
	}
	t := table.New(m.env.Stdout, m.style, chosen)
	for _, line := range rows {
		t.Row(line)
	}
	return nil
}

func (m *manager) associationRows(r *request) (rows []row) {
	accounts := m.accountsByName()
	indents := map[string]int{} // Of what is below each account shown so far.
	for _, a := range m.associations(r) {
		line := row{account: accounts[a.Account], association: &a, policy: a.Effective, cluster: m.cluster.Name}
		if r.words[ownLimits] || r.words[withoutParents] {
			line.policy = a.Policy
		}
		if a.User == "" && !r.words[withoutParents] {
			line.parent = line.account.Parent
		}
		if r.words[asTree] {
			if line.indent = indents[a.Account]; a.User == "" {
				line.indent = indents[line.account.Parent]
				indents[a.Account] = line.indent + 1
			}
		}
		rows = append(rows, line)
	}
	return rows
}

func (m *manager) showAssociations(r *request, _ *change) error {
	return m.print(r, associationFormat, associationLimits, m.associationRows(r))
}

// groupedRows returns the rows of associations by owner if the request asks for
// them, and refuses conditions on them if it does not.
func (m *manager) groupedRows(r *request, narrowed bool, owner func(*api.Association) string) (map[string][]row, error) {
	if !m.withAssoc && !r.words[withAssoc] {
		if narrowed {
			return nil, failf("You requested options that are only valid when querying with the withassoc option.")
		}
		r.words[withoutLimits] = true
		return nil, nil
	}
	groups := map[string][]row{}
	for _, line := range m.associationRows(r) {
		groups[owner(line.association)] = append(groups[owner(line.association)], line)
	}
	return groups, nil
}

func (m *manager) showAccounts(r *request, _ *change) error {
	narrowed := r.where.has(byUser, byPartition, byParent, byQOS, byDefaultQOS)
	groups, err := m.groupedRows(r, narrowed, func(a *api.Association) string { return a.Account })
	if err != nil {
		return err
	}
	var rows []row
	for _, a := range m.accounts(r.where) {
		if rows = append(rows, groups[a.Name]...); groups[a.Name] == nil {
			rows = append(rows, row{account: a})
		}
	}
	return m.print(r, accountFormat, accountLimits, rows)
}

func (m *manager) showUsers(r *request, _ *change) error {
	groups, err := m.groupedRows(r, r.where.narrowsUser(), func(a *api.Association) string { return a.User })
	if err != nil {
		return err
	}
	var rows []row
	for _, u := range m.users(r.where) {
		if groups[u.Name] == nil {
			rows = append(rows, row{user: &u})
		}
		for _, line := range groups[u.Name] {
			line.user = &u
			rows = append(rows, line)
		}
	}
	return m.print(r, userFormat, userLimits, rows)
}

func (m *manager) showQOS(r *request, _ *change) error {
	var rows []row
	for _, q := range m.qos(r.where) {
		// Slurm lists them by age, and normal is the oldest.
		if rows = append(rows, row{qos: &q}); q.Name == api.NormalQOS {
			rows = slices.Concat(rows[len(rows)-1:], rows[:len(rows)-1])
		}
	}
	return m.print(r, qosFormat, "", rows)
}

// showCluster shows the root account's association as the cluster's own.
func (m *manager) showCluster(r *request, _ *change) error {
	rows := matching(m.associationRows(r), func(line row) bool { return line.association.AssociationKey == rootKey() })
	for i := range rows {
		rows[i].controller = m.cluster.Controller
	}
	return m.print(r, clusterFormat, clusterLimits, rows)
}

func rootKey() api.AssociationKey { return api.AssociationKey{Account: api.RootAccount} }

func (m *manager) showTRES(r *request, _ *change) error {
	const builtIn, firstAdded = 8, 1001 // Slurm's numbering.
	var rows []row
	for i, tres := range m.cluster.Tracked {
		id := i + 1
		if i >= builtIn {
			id = firstAdded + i - builtIn
		}
		if class, name, _ := strings.Cut(string(tres), "/"); r.where.allow(byType, class) && r.where.allow(byName, name) {
			rows = append(rows, row{tres: tres, tresID: id})
		}
	}
	return m.print(r, tresFormat, "", rows)
}
