package sacctmgr

import (
	"errors"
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
		tres, err := slurmtext.ParseTRES(strings.NewReplacer("+=", "=", "-=", "=").Replace(item))
		if err != nil {
			return err
		}
		for edit.resource, edit.amount = range tres {
			*e = append(*e, edit)
		}
	}
	return nil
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

// cleared returns the edit that takes away every one of some numbers.
func cleared[M ~map[K]V, K comparable, V ~int64](numbers M) M {
	edit := M{}
	for key := range numbers {
		edit[key] = -1
	}
	return edit
}
