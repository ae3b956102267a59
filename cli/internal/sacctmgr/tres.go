package sacctmgr

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/internal/slurmtext"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// tresEdits are what a command does to one list of amounts, such as GrpTRES or Deserved.
type tresEdits []tresEdit

// A tresEdit sets an amount or, with a sign of 1 or -1, changes it. With no resource it clears them all.
type tresEdit struct {
	resource api.ResourceName
	amount   api.Amount
	sign     api.Amount
}

func (e *tresEdits) add(list string) error {
	if list == clears {
		*e = append(*e, tresEdit{})
		return nil
	}
	items := splitList(list)
	if len(items) == 0 {
		return errors.New("expected a list such as cpu=8,mem=-1")
	}
	for _, item := range items {
		var edit tresEdit
		if strings.Contains(item, "+=") {
			edit.sign = 1
		} else if strings.Contains(item, "-=") {
			edit.sign = -1
		}
		tres, err := slurmtext.ParseTRES(withoutHalf(strings.NewReplacer("+=", "=", "-=", "=").Replace(item)))
		if err != nil {
			return err
		}
		for edit.resource, edit.amount = range tres {
			*e = append(*e, edit)
		}
	}
	return nil
}

var halfSize = regexp.MustCompile(`(?i)^(.*=)(\d{1,9})\.50?([GTP])$`)

// withoutHalf rewrites an amount such as mem=1.50G, which is how Slurm shows and dumps
// a size that is whole in the next smaller unit, in that unit.
func withoutHalf(item string) string {
	parts := halfSize.FindStringSubmatch(item)
	if parts == nil {
		return item
	}
	const units = "MGTP"
	whole, _ := strconv.ParseInt(parts[2], 10, 64) // The pattern has bounded it.
	return fmt.Sprintf("%s%d%c", parts[1], whole*1024+512, units[strings.Index(units, strings.ToUpper(parts[3]))-1])
}

// over returns the edit for a record that has the given amounts.
func (e tresEdits) over(own api.TRES) api.TRES {
	if len(e) == 0 {
		return nil
	}
	edit := api.TRES{}
	for _, t := range e {
		switch {
		case t.resource == "":
			edit = cleared(own)
		case t.sign != 0:
			edit[t.resource] = max(own[t.resource]+t.sign*t.amount, 0)
		default:
			edit[t.resource] = t.amount
		}
	}
	return edit
}

// cleared returns the edit that takes away every one of some amounts.
func cleared(amounts api.TRES) api.TRES {
	edit := api.TRES{}
	for resource := range amounts {
		edit[resource] = -api.One
	}
	return edit
}
