package slurmtext

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// ParsePreemptMode reads a list such as "GANG,SUSPEND", in any letter case. "cluster" stands for no action.
func ParsePreemptMode(text string) (mode api.PreemptMode, err error) {
	for word := range strings.SplitSeq(strings.ToLower(text), ",") {
		if word == "on" {
			word = string(api.PreemptSuspend)
		}
		switch action := api.PreemptAction(word); action {
		case "", "cluster":
		case "gang":
			mode.Gang = true
		case "within":
			mode.Within = true
		case "priority":
			mode.Priority = true
		case api.PreemptOff, api.PreemptCancel, api.PreemptRequeue, api.PreemptSuspend:
			if mode.Action != "" {
				return mode, errors.New("a preemption mode takes only one of OFF, CANCEL, REQUEUE and SUSPEND")
			}
			mode.Action = action
		default:
			return mode, fmt.Errorf("%.20q is not a preemption mode", word)
		}
	}
	return mode, nil
}

// FormatPreemptMode writes a mode in capitals, or "" for the zero one.
func FormatPreemptMode(mode api.PreemptMode) string {
	var words []string
	if mode.Gang {
		words = append(words, "GANG")
	}
	if mode.Priority {
		words = append(words, "PRIORITY")
	}
	if mode.Within {
		words = append(words, "WITHIN")
	}
	if mode.Action != "" {
		words = append(words, strings.ToUpper(string(mode.Action)))
	}
	return strings.Join(words, ",")
}
