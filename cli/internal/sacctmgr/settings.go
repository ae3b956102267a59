package sacctmgr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/cli/internal/listing"
	"github.com/sluice-hpc/sluice/internal/slurmtext"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// settings are what a command sets, as patches that still lack their names.
type settings struct {
	account     api.AccountPatch
	user        api.UserPatch
	association api.AssociationEdit
	qos         api.QOSPatch
	limits      limitEdits

	// policy describes each setting of an association or a QOS.
	policy []api.Setting
	// unenforced is set if one of them is only stored.
	unenforced bool
}

// clears is the value that takes a setting away.
const clears = "-1"

var errUnknownKey = errors.New("unknown key")

func (r *request) addSetting(c clause) error {
	s, key := &r.set, lookUp(c.key, keys)
	if c.sign != "" && key != byQOS && key != keyFlags && key != keyPreempt {
		return fmt.Errorf("%s does not take %s=", c.key, c.sign)
	}
	var err error
	switch r.entity + " " + key {
	case "account " + byParent:
		s.account.Parent = new(strings.ToLower(c.value))
	case "account " + byDescription:
		s.account.Description = new(strings.ToLower(c.value))
	case "account " + byOrganization:
		s.account.Organization = new(strings.ToLower(c.value))
	case "account " + keyFlags:
		return errors.New("the Flags of an account are not supported")
	case "user " + byDefaultAccount:
		s.user.DefaultAccount = new(strings.ToLower(c.value))
	case "user " + byAdminLevel:
		level, err := parseLevel(c.value)
		s.user.Level = &level
		return err
	case "qos " + byDescription:
		s.qos.Description = new(strings.ToLower(c.value))
	default:
		err = s.addPolicy(r.entity == "qos", key, c)
	}
	switch {
	case errors.Is(err, errUnknownKey):
		return r.unknownOption(c)
	case err != nil:
		return listing.Errorf("Invalid value for %s (%s): %w", c.key, c.value, err)
	}
	return nil
}

func (s *settings) addPolicy(ofQOS bool, key string, c clause) (err error) {
	shown := api.Setting{Value: c.sign + c.value}
	switch {
	case key == "":
		shown, err = s.limits.add(ofQOS, c)
	case ofQOS:
		shown.Key, err = s.setQOS(key, c)
	default:
		shown.Key, err = s.setAssociation(key, c)
	}
	removes := c.value == "" || c.sign == "-" || strings.HasSuffix(c.value, clears) && !strings.Contains(c.value, ",")
	s.unenforced = s.unenforced || !removes && key != byQOS && key != byDefaultQOS
	if c.value == clears {
		shown.Value = "NONE"
	}
	s.policy = append(s.policy, shown)
	return err
}

func (s *settings) setAssociation(key string, c clause) (label string, err error) {
	a := &s.association
	switch key {
	case keyShares:
		shares := int64(api.ParentShares)
		if !strings.EqualFold(c.value, "parent") {
			shares, err = parseNumber(c.value, 1)
		}
		a.Shares = new(api.Shares(shares))
		return "Fairshare", err
	case keyPriority:
		priority, err := parseNumber(c.value, -1)
		a.Priority = &priority
		return "Priority", err
	case byDefaultQOS:
		if a.DefaultQOS = new(strings.ToLower(c.value)); c.value == clears {
			*a.DefaultQOS = ""
		}
		return "DefQOS", nil
	case byQOS:
		return "QOS", editList(&a.QOS, c, strings.ToLower)
	}
	return "", errUnknownKey
}

func (s *settings) setQOS(key string, c clause) (label string, err error) {
	q := &s.qos
	switch key {
	case keyPriority:
		priority, err := parseNumber(c.value, 0)
		q.Priority = new(uint32(priority))
		return "Priority", err
	case keyGraceTime:
		seconds, err := parseNumber(c.value, 0)
		q.GraceSeconds = &seconds
		return "GraceTime", err
	case keyUsageFactor:
		factor, err := strconv.ParseFloat(c.value, 64)
		if c.value == clears {
			factor = 1
		}
		if q.UsageFactor = &factor; err != nil || factor < 0 || math.IsNaN(factor) || math.IsInf(factor, 0) {
			return "", errors.New("expected a number that is not negative")
		}
		return "UsageFactor", nil
	case byPreemptMode:
		mode, err := slurmtext.ParsePreemptMode(c.value)
		q.PreemptMode = &mode
		return "PreemptMode", err
	case keyPreempt:
		return "Preempt", editList(&q.Preempt, c, strings.ToLower)
	case keyFlags:
		return "Flags", editList(&q.Flags, c, func(flag string) string { return cmp.Or(lookUp(flag, qosFlags), flag) })
	}
	return "", errUnknownKey
}

// qosFlags spells out abbreviations. The controller refuses what is not a flag.
var qosFlags = []word{
	{"DenyOnLimit", 3, "DenyOnLimit"},
	{"EnforceUsageThreshold", 3, "EnforceUsageThreshold"},
	{"NoDecay", 3, "NoDecay"},
	{"NoReserve", 3, "NoReserve"},
	{"OverPartQOS", 3, "OverPartQOS"},
	{"PartitionMaxNodes", 11, "PartitionMaxNodes"},
	{"PartitionMinNodes", 11, "PartitionMinNodes"},
	{"PartitionTimeLimit", 10, "PartitionTimeLimit"},
	{"Relative", 3, "Relative"},
	{"RequiresReservation", 3, "RequiresReservation"},
	{"UsageFactorSafe", 3, "UsageFactorSafe"},
}

// editList adds a clause to a list's edit. An item may carry its own + or -.
func editList(edit **api.ListSet, c clause, spell func(string) string) error {
	items := splitList(c.value)
	if len(items) == 0 || c.value == clears {
		if c.sign != "" {
			return errors.New("expected a list of names")
		}
		*edit = &api.ListSet{}
		return nil
	}
	*edit = cmp.Or(*edit, &api.ListSet{})
	for _, item := range items {
		name := strings.TrimLeft(item, "+-")
		list := &(*edit).Only
		switch cmp.Or(item[:len(item)-len(name)], c.sign) {
		case "":
		case "+":
			list = &(*edit).Add
		case "-":
			list = &(*edit).Remove
		default:
			return fmt.Errorf("%q has more than one sign", item)
		}
		*list = append(*list, spell(name))
	}
	return nil
}

// parseNumber reads a whole number, or returns cleared for -1.
func parseNumber(text string, cleared int64) (int64, error) {
	if text == clears {
		return cleared, nil
	}
	n, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("expected a whole number up to %d, or -1", uint32(math.MaxUint32))
	}
	return int64(n), nil
}

var levels = []word{{"None", 1, "none"}, {"Operator", 1, "operator"}, {"Administrator", 1, "administrator"}, {"SuperUser", 1, "administrator"}}

func parseLevel(text string) (api.AdminLevel, error) {
	switch level := lookUp(text, levels); level {
	case "":
		return "", fmt.Errorf("AdminLevel is None, Operator or Admin, not %q", text)
	case "none":
		return api.LevelNone, nil
	default:
		return api.AdminLevel(level), nil
	}
}

func formatLevel(level api.AdminLevel) string {
	if level == api.LevelNone {
		return "None"
	}
	return strings.ToUpper(string(level[:1])) + string(level[1:])
}

// associationEdit returns the edit of one association, which has the given policy of its own.
func (s *settings) associationEdit(op api.EditOp, key api.AssociationKey, own api.Policy) api.AccountEdit {
	edit := s.association
	edit.AssociationKey, edit.Limits = key, s.limits.over(own.Limits)
	return api.AccountEdit{Op: op, Association: &edit}
}

func (s *settings) qosEdit(op api.EditOp, q api.QOS) api.AccountEdit {
	patch := s.qos
	patch.Name, patch.Limits = q.Name, s.limits.over(q.Limits)
	return api.AccountEdit{Op: op, QOS: &patch}
}

func (s *settings) accountEdit(op api.EditOp, name string) api.AccountEdit {
	patch := s.account
	patch.Name = name
	return api.AccountEdit{Op: op, Account: &patch}
}

func (s *settings) userEdit(op api.EditOp, name string) api.AccountEdit {
	patch := s.user
	patch.Name = name
	return api.AccountEdit{Op: op, User: &patch}
}
