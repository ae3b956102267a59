package sim

import (
	"io"
	"strings"
	"testing"

	"github.com/sluice-hpc/sluice/internal/simproto"
)

const twoJobs = "submit,duration\n0,60\n10,60\n"

func TestProgressGoesToTheTerminal(t *testing.T) {
	var output, terminal strings.Builder
	if err := Run(t.Context(), simproto.Request{Trace: "t"}, strings.NewReader(twoJobs), &output, &terminal); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(terminal.String(), "1/2") || !strings.HasPrefix(output.String(), "Replay of t\n") {
		t.Errorf("the terminal got %q, and the output is %q", &terminal, &output)
	}
}

func TestBadPagePathLosesNoResult(t *testing.T) {
	var output strings.Builder
	err := Run(t.Context(), simproto.Request{HTML: t.TempDir() + "/no/page.html"}, strings.NewReader(twoJobs), &output, io.Discard)
	if err == nil || !strings.Contains(err.Error(), "no/page.html") || !strings.Contains(output.String(), "Wait, mean") {
		t.Errorf("got %v and %q", err, &output)
	}
}
