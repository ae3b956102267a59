package slurmtext

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// lastSignal is Linux's SIGRTMAX.
const lastSignal = 64

// ParseSignal reads a signal's number, or its name in any case, with or without "SIG".
func ParseSignal(text string) (api.Signal, error) {
	name := strings.ToUpper(strings.TrimSpace(text))
	if n, ok := number(name, lastSignal); ok && n > 0 {
		return api.Signal(n), nil
	}
	if n := unix.SignalNum("SIG" + strings.TrimPrefix(name, "SIG")); n != 0 {
		return api.Signal(n), nil
	}
	return 0, fmt.Errorf("%q is not a signal's name or a number from 1 to %d", text, lastSignal)
}
