package slurmtext

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice-hpc/sluice/pkg/api"
)

const refused = "refused"

// check runs a parser over a table of texts and what each should give, as printed by show.
func check[T any](t *testing.T, parse func(string) (T, error), show func(T) string, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		got := refused
		value, err := parse(text)
		if err == nil {
			got = show(value)
		}
		if got != want {
			t.Errorf("%q gives %s (%v), want %s", text, got, err, want)
		}
	}
}

func sprint[T any](value T) string { return fmt.Sprint(value) }

func TestParseMinutes(t *testing.T) {
	check(t, ParseMinutes, FormatMinutes, map[string]string{
		"0": "00:00:00", "0-0": "00:00:00", "90": "01:30:00", "0:1": "00:01:00", "1:61": "00:03:00", "0:3600": "01:00:00",
		"1:2:3": "01:03:00", "90:00:00": "3-18:00:00", "1-": "1-00:00:00", "1-30": "2-06:00:00", "1-2:3": "1-02:03:00",
		"1-2:3:4": "1-02:04:00", "-1": "UNLIMITED", "infinite": "UNLIMITED", "Unlimited": "UNLIMITED",
		"": refused, "1:": refused, ":5": refused, "1:2:3:4": refused, "1.5": refused, "+5": refused,
		"-2": refused, "1-2-3": refused, "2147483647": refused, "99999999999999999999": refused, "9999999999-0": refused,
	})
}

func TestParseTime(t *testing.T) {
	now := time.Date(2026, 6, 25, 16, 32, 55, 5e8, time.FixedZone("", -5*3600))
	show := func(t time.Time) string { return t.Format("2006-01-02 15:04:05.9") }
	check(t, func(text string) (time.Time, error) { return ParseTime(text, now) }, show, map[string]string{
		"now": "2026-06-25 16:32:55", "now+60": "2026-06-25 16:33:55", "NOW + 1 hour": "2026-06-25 17:32:55",
		"now-2weeks": "2026-06-11 16:32:55", "now+1days": "2026-06-26 16:32:55", "now+3minutes": "2026-06-25 16:35:55",
		"today": "2026-06-25 00:00:00", "tomorrow noon": "2026-06-26 12:00:00", "tomorrowT10:00": "2026-06-26 10:00:00",
		"midnight": "2026-06-26 00:00:00", "elevenses": "2026-06-26 11:00:00", "fika": "2026-06-26 15:00:00",
		"teatime": "2026-06-26 16:00:00", "16:33": "2026-06-25 16:33:00", "4:00 PM": "2026-06-26 16:00:00",
		"12:00AM": "2026-06-26 00:00:00", "12:30pm": "2026-06-26 12:30:00", "23:59:59": "2026-06-25 23:59:59",
		"010299": "2099-01-02 00:00:00", "0102": "2027-01-02 00:00:00", "1/2": "2027-01-02 00:00:00",
		"07.01": "2026-07-01 00:00:00", "01/02/30-03:04": "2030-01-02 03:04:00", "0701-03:04": "2026-07-01 03:04:00",
		"2030-01-02": "2030-01-02 00:00:00", "2030-01-02 03:04": "2030-01-02 03:04:00",
		"2030-01-02T03:04:05": "2030-01-02 03:04:05", "uts2000000000": "2033-05-17 22:33:20",
		"": refused, "whenever": refused, "4pm": refused, "24:00": refused, "13:00pm": refused, "1:2": refused,
		"2030-13-01": refused, "2030-1-2": refused, "2030-01-02T03": refused, "2030-01-02T03:04:05Z": refused,
		"now+3min": refused, "now5": refused, "now+99999999999weeks": refused, "noon noon": refused, "T": refused,
	})
	check(t, func(text string) (time.Time, error) { return ParsePastTime(text, now) }, show, map[string]string{
		"10:00": "2026-06-25 10:00:00", "midnight": "2026-06-25 00:00:00", "0102": "2026-01-02 00:00:00",
		"0630": "2026-06-30 00:00:00", "12/31": "2025-12-31 00:00:00", "1970-01-01": "1970-01-01 00:00:00",
	})
}

func TestParseMiB(t *testing.T) {
	check(t, ParseMiB, FormatMiB, map[string]string{
		"0": "0", "1500": "1500M", "1536": "1.50G", "1k": "1M", "1025K": "2M", "256MB": "256M", "4gb": "4G", "1T": "1T",
		"": refused, "G": refused, "1.5G": refused, "1GiB": refused, "1Gx": refused, "-1": refused, "1B": refused,
		"99999999999T": refused,
	})
}

func TestParseSignal(t *testing.T) {
	check(t, ParseSignal, sprint, map[string]string{
		"USR1": "10", "sigterm": "15", "SIGKILL": "9", "12": "12", "64": "64",
		"": refused, "0": refused, "65": refused, "-9": refused, "SIG": refused, "NOPE": refused,
	})
}

func TestParseState(t *testing.T) {
	check(t, ParseState, sprint, map[string]string{
		"pd": "PENDING", "Running": "RUNNING", "OOM": "OUT_OF_MEMORY", "se": "SPECIAL_EXIT", "sleepy": refused,
	})
	for _, state := range States() {
		if got, err := ParseState(ShortState(state)); got != state {
			t.Errorf("the short name of %s reads as %s (%v)", state, got, err)
		}
	}
}

func TestParseDependency(t *testing.T) {
	show := func(d api.Dependency) string { return strings.ReplaceAll(FormatDependency(d), "(unfulfilled)", "") }
	check(t, ParseDependency, show, map[string]string{
		"": "", "0": "", "7": "afterany:7", "7,8": "afterany:7,afterany:8", "AFTEROK:7:8": "afterok:7,afterok:8",
		"after:7+5:8": "after:7+5,after:8", "afterok:7_2,singleton": "afterok:7_2,singleton", "aftercorr:7_*": "aftercorr:7",
		"afterok:7?afternotok:8": "afterok:7?afternotok:8", "afterok:7_[1-2]": "afterok:7_1,afterok:7_2",
		"afterburstbuffer:7": "afterany:7",
		"afterok":            refused, "afterok:": refused, "afterok:7,": refused, "7:8": refused, "afterok:x": refused,
		"afterok:7,afterany:8?singleton": refused, "afterok:7+5": refused, "after:7+": refused, "singleton:7": refused,
		"before:7": refused, "afterok:7_[0-20000]": refused,
	})
}

func TestParseArray(t *testing.T) {
	show := func(a *api.ArrayRequest) string {
		return fmt.Sprint(FormatTasks(a.Tasks, 0), " ", a.Step, " ", a.Limit)
	}
	check(t, ParseArray, show, map[string]string{
		"3": "3 1 0", "1-9:2%2": "1,3,5,7,9 2 2", "1,3,5,7,9,11,13": "1-13:2 1 0", "[1-3]": "1-3 1 0", "[1-3%2]": "1-3 1 2",
		"1-3,": "1-3 1 0", "8,1,2": "1-2,8 1 0", "1-3%0": "1-3 1 0", "1-5:2,10-20:5": "1,3,5,10,15,20 2 0",
		"": refused, "%2": refused, "5-1": refused, "1-9:0": refused, "1-3%": refused, "1-3%x": refused, "0-9999999": refused,
	})
}

func TestParseGRES(t *testing.T) {
	parse := func(text string) ([]api.Request, error) { return ParseGRES(text, api.PerTask) }
	check(t, parse, func(r []api.Request) string { return FormatGRES(r, api.PerTask) }, map[string]string{
		"gpu": "gres/gpu:1", "gpu:2": "gres/gpu:2", "gres/gpu:a100": "gres/gpu:a100:1", "gpu:a100=2": "gres/gpu:a100:2",
		"gpu:1g.5gb": "gres/gpu:1g.5gb:1", "gpu:2080:3": "gres/gpu:2080:3", "disk:2k,gpu": "gres/disk:2048,gres/gpu:1",
		"gpu:1,gpu:2": "gres/gpu:2", "gpu:0": "", "none": "",
		"gpu:": refused, ":2": refused, "gpu:a100:x": refused, "gpu:-1": refused, "gpu:1.5": refused, "gpu=a100": refused,
		"gpu:a:b:1": refused, "license/x:1": refused, "gpu:99999999999999999999": refused,
	})
}

func TestParseTRES(t *testing.T) {
	check(t, ParseTRES, FormatTRES, map[string]string{
		"Mem=4096,CPU=8": "cpu=8,mem=4G", "gres/gpu=1,GRES/gpu:A100=2": "gres/gpu:A100=2,gres/gpu=1", "cpu=-1": "cpu=-1",
		"billing=2k,": "billing=2048", "": "", "cpu": refused, "=1": refused, "cpu=x": refused, "cpu=-2": refused,
	})
}
