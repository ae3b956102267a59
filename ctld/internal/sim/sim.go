// Package sim serves "sluice sim": it reads a trace, replays it under each configuration and writes the report.
package sim

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/sync/errgroup"
	"golang.org/x/term"

	"github.com/sluice-hpc/sluice/ctld/internal/sim/replay"
	"github.com/sluice-hpc/sluice/ctld/internal/sim/report"
	"github.com/sluice-hpc/sluice/ctld/internal/sim/trace"
	"github.com/sluice-hpc/sluice/internal/simproto"
	"github.com/sluice-hpc/sluice/internal/slurmconf"
)

// Main serves the request that the process was started with, and returns its exit status.
func Main() int {
	var request simproto.Request
	if err := json.NewDecoder(os.NewFile(simproto.RequestFD, "the request")).Decode(&request); err != nil {
		fmt.Fprintf(os.Stderr, "sluice-ctld: %v; a replay is started with sluice sim\n", err)
		return 1
	}
	// A replay keeps little and makes much garbage, so memory is better spent than time.
	debug.SetGCPercent(400)
	terminal := io.Discard
	if term.IsTerminal(int(os.Stderr.Fd())) {
		terminal = os.Stderr
	}
	if err := Run(context.Background(), request, os.Stdin, os.Stdout, terminal); err != nil {
		fmt.Fprintf(os.Stderr, "sluice: error: %v\n", err)
		return 1
	}
	return 0
}

// Run replays the trace in input, shows its progress on terminal, and writes the report to output.
func Run(ctx context.Context, request simproto.Request, input io.Reader, output, terminal io.Writer) error {
	sites, results, err := load(request.Scenarios)
	if err != nil {
		return err
	}
	t, err := trace.Read(request.Trace, input, request.Columns)
	if err != nil {
		return err
	}
	bar := progressbar.NewOptions(len(sites)*len(t.Jobs), progressbar.OptionSetWriter(terminal), progressbar.OptionSetDescription("Replaying"),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionShowCount(), progressbar.OptionClearOnFinish())
	group, ctx := errgroup.WithContext(ctx)
	for i, site := range sites {
		group.Go(func() (err error) {
			// Progress that cannot be shown is no reason to stop.
			if results[i].Outcome, err = replay.Run(ctx, t, site, func() { _ = bar.Add(1) }); err != nil && len(sites) > 1 {
				return fmt.Errorf("under %s: %w", results[i].Name, err)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		_ = bar.Clear()
		return err
	}
	return write(report.New(t, results), request, output)
}

// load returns each scenario's site, and its result so far.
func load(scenarios []simproto.Scenario) (sites []replay.Site, results []report.Result, err error) {
	if len(scenarios) == 0 {
		return []replay.Site{{Config: slurmconf.Default(1)}}, []report.Result{{Name: "default"}}, nil
	}
	for _, s := range scenarios {
		config, err := slurmconf.Load(s.Dir)
		if err != nil {
			return nil, nil, err
		}
		dir, err := filepath.Abs(s.Dir)
		if err != nil {
			return nil, nil, err
		}
		sites = append(sites, replay.Site{Config: config, Accounts: s.Accounts, Dump: s.Dump})
		results = append(results, report.Result{Name: filepath.Base(dir), Notes: config.Shown.Notes})
	}
	if len(results) > 1 && results[0].Name == results[1].Name {
		results[0].Name, results[1].Name = scenarios[0].Dir, scenarios[1].Dir
	}
	return sites, results, nil
}

// write prints the report before it writes the page, so that a bad path loses no result.
func write(r *report.Report, request simproto.Request, output io.Writer) error {
	writeReport := r.WriteText
	if request.JSON {
		writeReport = r.WriteJSON
	}
	if err := writeReport(output); err != nil || request.HTML == "" {
		return err
	}
	var page bytes.Buffer
	if err := r.WriteHTML(&page); err != nil {
		return err
	}
	return os.WriteFile(request.HTML, page.Bytes(), 0o666)
}
