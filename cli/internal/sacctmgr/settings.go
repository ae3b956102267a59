package sacctmgr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/cli/internal/converse"
	"github.com/sluice-hpc/sluice/cli/internal/listing"
	"github.com/sluice-hpc/sluice/internal/slurmtext"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// settings are what a command sets, as patches that still lack their names.
type settings struct {
	account             api.AccountPatch
	user                api.UserPatch
	association         api.AssociationEdit
	qos                 api.QOSPatch
	limits              limitEdits
	guarantee, deserved tresEdits

	// policy describes each setting of an association or a QOS.
	policy []api.Setting
}

// clears is the value that takes a setting away.
const clears = "-1"

var errUnknownKey = errors.New("unknown key")

func (r *request) addSetting(c clause) error {
	s, key := &r.set, lookUp(c.key, keys)
	if c.sign != "" && key != byQOS && key != keyFlags && key != keyPreempt {
		return fmt.Errorf("%s does not take %s=", c.key, c.sign)
	}
	if r.entity == "coordinator" {
		return r.unknownOption(c)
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
		s.account.UsersCoordinate, err = parseAccountFlag(c)
	case "account " + keyGuarantee, "cluster " + keyGuarantee:
		err = s.addQuota("Guarantee", &s.guarantee, c)
	case "account " + keyDeserved, "cluster " + keyDeserved:
		err = s.addQuota("Deserved", &s.deserved, c)
	case "user " + keyGuarantee, "user " + keyDeserved, "qos " + keyGuarantee, "qos " + keyDeserved:
		return fmt.Errorf("only an account has a %s", c.key)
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

func parseAccountFlag(c clause) (usersCoordinate *bool, err error) {
	flag := lookUp(c.value, []word{{usersAreCoordinators, 1, usersAreCoordinators}, {noUsersAreCoordinators, 3, noUsersAreCoordinators}})
	if flag == "" && c.value != clears {
		return nil, errors.New("expected " + usersAreCoordinators + " or " + noUsersAreCoordinators)
	}
	return new(flag == usersAreCoordinators && c.sign != "-"), nil
}

func (s *settings) addQuota(label string, edits *tresEdits, c clause) error {
	s.policy = append(s.policy, api.Setting{Key: label, Value: c.value})
	return edits.add(c.value)
}

func (s *settings) addPolicy(ofQOS bool, key string, c clause) (err error) {
	shown := api.Setting{Value: c.sign + c.value}
	switch {
	case key == "":
		shown, err = s.limits.add(ofQOS, c)
	case key == keyRawUsage:
		shown.Key, s.association.ClearUsage, s.qos.ClearUsage = "RawUsage", true, true
		if n, fault := strconv.ParseFloat(c.value, 64); fault != nil || n != 0 {
			err = errors.New("raw usage can only be set to 0 (zero)")
		}
	case ofQOS:
		shown.Key, err = s.setQOS(key, c)
	default:
		shown.Key, err = s.setAssociation(key, c)
	}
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
		if shares == math.MaxInt32 { // How Slurm stores and dumps parent.
			shares = int64(api.ParentShares)
		}
		a.Shares = new(api.Shares(shares))
		return "Fairshare", err
	case keyPriority:
		priority, err := parseNumber(c.value, -1)
		a.Priority = &priority
		return "Priority", err
	case keyComment:
		a.Comment = new(strings.ToLower(c.value))
		return "Comment", nil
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
	case keyExemptTime:
		if q.ExemptSeconds = new(int64(-1)); c.value != clears {
			*q.ExemptSeconds, err = slurmtext.ParseSeconds(c.value)
		}
		return "PreemptExemptTime", err
	case keyUsageFactor:
		q.UsageFactor, err = parseFactor(c.value, 1)
		return "UsageFactor", err
	case keyUsageThreshold:
		q.UsageThreshold, err = parseFactor(c.value, 0)
		return "UsageThreshold", err
	case keyLimitFactor:
		q.LimitFactor, err = parseFactor(c.value, 0)
		return "LimitFactor", err
	case byPreemptMode:
		mode, err := slurmtext.ParsePreemptMode(c.value)
		q.PreemptMode = &mode
		return "PreemptMode", err
	case keyPreempt:
		return "Preempt", editList(&q.Preempt, c, strings.ToLower)
	case keyFlags:
		return "Flags", editList(&q.Flags, c, spellFlag)
	}
	return "", errUnknownKey
}

// spellFlag spells out what abbreviates just one flag. The controller refuses what is not a flag.
func spellFlag(text string) string {
	fitting := matching(api.QOSFlags(), func(flag api.QOSFlag) bool { return converse.Abbreviates(text, string(flag), 1) })
	if len(fitting) == 1 {
		return string(fitting[0])
	}
	return text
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

// parseFactor reads a number, or returns cleared for -1.
func parseFactor(text string, cleared float64) (*float64, error) {
	if text == clears {
		return &cleared, nil
	}
	factor, err := strconv.ParseFloat(text, 64)
	if err != nil || factor < 0 || math.IsNaN(factor) || math.IsInf(factor, 0) {
		return nil, errors.New("expected a number that is not negative, or -1")
	}
	return &factor, nil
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

func (s *settings) associationEdit(op api.EditOp, a api.Association) api.AccountEdit {
	edit := s.association
	edit.AssociationKey, edit.Limits = a.AssociationKey, s.limits.over(a.Policy.Limits)
	edit.Quota = api.Quota{Guarantee: s.guarantee.over(a.Quota.Guarantee), Deserved: s.deserved.over(a.Quota.Deserved)}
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
