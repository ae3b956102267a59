package sreport

import (
	"fmt"
	"strings"

	"github.com/sluice-hpc/sluice/cli/internal/converse"
)

// A subject is what the lines of a report are about.
type subject int

const (
	unsupported subject = iota
	wholeCluster
	accountsAndUsers
	accountsAndQOS
	usersAndAccounts
	topUsers
)

// A kind is a report.
type kind struct {
	name     string
	shortest int
	initials string // Another name.
	subject  subject
	title    string
	// The default format, before the resource's name and the figures.
	lead string
}

// An abbreviation means the first that it fits.
var (
	clusterReports = []kind{
		{"AccountUtilizationByUser", 21, "", accountsAndUsers, "Cluster/Account/User Utilization", "Cluster,Account,Login,Proper"},
		{"AccountUtilizationByQOS", 21, "AQ", accountsAndQOS, "Cluster/Account/QOS Utilization", "Cluster,Account,QOS"},
		{"UserUtilizationByAccount", 18, "UA", usersAndAccounts, "Cluster/User/Account Utilization", "Cluster,Login,Proper,Account"},
		{"Utilization", 2, "", wholeCluster, "Cluster Utilization", "Cluster"},
		{name: "UserUtilizationByWCKey", shortest: 18, initials: "UW"},
		{name: "WCKeyUtilizationByUser", shortest: 1},
	}
	userReports = []kind{{"TopUsage", 1, "TopUser", topUsers, "Top %s Users", "Cluster,Login,Proper,Account"}}
)

func findKind(family []kind, text string) (kind, error) {
	var names []string
	for _, k := range family {
		switch fits := converse.Abbreviates(text, k.name, k.shortest) || converse.Abbreviates(text, k.initials, 2); {
		case fits && k.subject == unsupported:
			return k, fmt.Errorf("the report %s is not supported", k.name)
		case fits:
			return k, nil
		case k.subject != unsupported:
			names = append(names, k.name)
		}
	}
	return kind{}, failf("Not valid report %s\nValid reports are %s", text, strings.Join(names, ", "))
}

func (k kind) defaultFormat(namesResources bool) string {
	const utilization = ",Allocated,Down,PlannedDown,Idle,Planned,Reported"
	switch {
	case k.subject == wholeCluster && namesResources:
		return k.lead + ",TresName" + utilization
	case k.subject == wholeCluster:
		return k.lead + utilization
	case namesResources:
		return k.lead + ",TresName,Used"
	default:
		return k.lead + ",Used,Energy"
	}
}
