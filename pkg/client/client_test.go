package client

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-hpc/sluice/internal/reply"
	"github.com/sluice-hpc/sluice/internal/unixsock"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// connect returns a client of a server whose handler is told which request this is, from 1.
func connect(t *testing.T, patience time.Duration, handle func(n int32, w http.ResponseWriter, r *http.Request)) (*Client, *atomic.Int32) {
	t.Helper()
	path := filepath.Join(t.TempDir(), SocketName)
	listener, err := unixsock.Listen(path, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	requests := new(atomic.Int32)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(requests.Add(1), w, r) })}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	c, err := New(Options{Address: path, Patience: patience})
	if err != nil {
		t.Fatal(err)
	}
	return c, requests
}

func drop(http.ResponseWriter) { panic(http.ErrAbortHandler) }

func refuse(code api.ErrorCode) func(http.ResponseWriter) {
	return func(w http.ResponseWriter) { reply.Error(w, api.Errorf(code, "no")) }
}

func TestCallIsRepeatedOnlyWhenThatIsSafe(t *testing.T) {
	cancel := func(c *Client) (api.ActionResult, error) { return c.Cancel(t.Context(), api.Cancel{}) }
	signal := func(c *Client) (api.ActionResult, error) { return c.Cancel(t.Context(), api.Cancel{Signal: 10}) }
	requeue := func(c *Client) (api.ActionResult, error) { return c.Requeue(t.Context(), api.Requeue{}) }
	lengthen := func(c *Client) (api.ActionResult, error) {
		return c.UpdateJobs(t.Context(), api.JobUpdate{TimeLimitDelta: 5})
	}
	for name, test := range map[string]struct {
		call     func(*Client) (api.ActionResult, error)
		first    func(http.ResponseWriter)
		requests int32
		code     api.ErrorCode
	}{
		"cancel, reply lost":   {cancel, drop, 2, ""},
		"signal, reply lost":   {signal, drop, 1, api.ErrInterrupted},
		"requeue, reply lost":  {requeue, drop, 1, api.ErrInterrupted},
		"lengthen, reply lost": {lengthen, drop, 1, api.ErrInterrupted},
		"requeue, not taken":   {requeue, refuse(api.ErrUnavailable), 2, ""},
		"cancel, refused":      {cancel, refuse(api.ErrDenied), 1, api.ErrDenied},
	} {
		c, requests := connect(t, 0, func(n int32, w http.ResponseWriter, _ *http.Request) {
			if n == 1 {
				test.first(w)
			} else {
				w.WriteHeader(http.StatusNoContent)
			}
		})
		if _, err := test.call(c); api.CodeOf(err) != test.code || requests.Load() != test.requests {
			t.Errorf("%s: %d requests and %v", name, requests.Load(), err)
		}
	}
}

func TestEachSubmissionKeepsAKeyOfItsOwn(t *testing.T) {
	keys := make(chan string, 3)
	c, _ := connect(t, 0, func(n int32, w http.ResponseWriter, r *http.Request) {
		var s api.Submission
		_ = json.NewDecoder(r.Body).Decode(&s) // The key is then empty.
		if keys <- s.Key; n == 1 {
			drop(w)
		}
		w.WriteHeader(http.StatusNoContent)
	})
	for range 2 {
		if _, err := c.Submit(t.Context(), api.Submission{}); err != nil {
			t.Fatal(err)
		}
	}
	if first, again, next := <-keys, <-keys, <-keys; first == "" || again != first || next == first {
		t.Errorf("the keys are %q, %q and %q", first, again, next)
	}
}

func TestLostReplyIsNeverReportedAsNoEffect(t *testing.T) {
	// The first client runs out of patience, and the second finds the socket gone.
	impatient, _ := connect(t, 200*time.Millisecond, func(n int32, w http.ResponseWriter, _ *http.Request) {
		if n == 1 {
			drop(w)
		}
		refuse(api.ErrUnavailable)(w)
	})
	path := make(chan string, 1)
	deserted, _ := connect(t, 0, func(_ int32, w http.ResponseWriter, _ *http.Request) {
		_ = os.Remove(<-path)
		drop(w)
	})
	path <- deserted.options.Address
	for _, c := range []*Client{impatient, deserted} {
		if _, err := c.Submit(t.Context(), api.Submission{}); api.CodeOf(err) != api.ErrInterrupted {
			t.Errorf("code %q: %v", api.CodeOf(err), err)
		}
	}
	if _, err := deserted.Wait(t.Context(), 1); api.CodeOf(err) != api.ErrUnavailable {
		t.Errorf("waiting on a cluster that is gone: %v", err)
	}
}

func TestBadEnvironmentIsRefused(t *testing.T) {
	for name, value := range map[string]string{"SLUICE_ADDR": "http://localhost:1", "SLUICE_TIMEOUT": "10", "SLUICE_CA": os.DevNull} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("SLUICE_ADDR", filepath.Join(t.TempDir(), SocketName))
			t.Setenv(name, value)
			if _, err := FromEnvironment(); err == nil {
				t.Errorf("%s=%s is accepted", name, value)
			}
		})
	}
}
