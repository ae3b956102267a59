package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sluice-hpc/sluice/internal/unixsock"
)

// transport reaches the controller's socket.
func (c *cluster) transport() *http.Transport {
	return &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return unixsock.Dial(ctx, c.socket()) },
	}
}

// serve answers on a socket of the test's own, whose path it returns.
func (c *cluster) serve(handler http.Handler) string {
	path := c.dir + "/proxy.sock"
	listener, err := unixsock.Listen(path, 0o600)
	check(c.t, err)
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	c.t.Cleanup(func() { server.Close() })
	return path
}

func TestLostReplyGivesOneJob(t *testing.T) {
	onBothDatabases(t, oneNode, func(t *testing.T, c *cluster) {
		c.up()
		// Two replies are dropped. The controller is killed before the second, so it has only its database to know the key by.
		var replies atomic.Int32
		lost, restarted := make(chan struct{}), make(chan struct{})
		proxy := c.serve(&httputil.ReverseProxy{
			Transport: c.transport(),
			Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "sluice" },
			ModifyResponse: func(r *http.Response) error {
				if r.Request.Method != http.MethodPost || replies.Add(1) > 2 {
					return nil
				}
				if replies.Load() == 2 {
					close(lost)
					<-restarted
				}
				return errors.New("dropped")
			},
			ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		})
		sbatch := c.with("SLUICE_ADDR=" + proxy).begin("sbatch --parsable --wrap 'echo once >>ran'")
		select {
		case <-lost:
		case <-time.After(patience):
			t.Fatal("sbatch did not ask again")
		}
		c.await(attempts("1"), completed)
		c.crash("ctld")
		close(restarted)
		if output, status := sbatch.wait(); output != "1" || status != 0 {
			t.Fatalf("sbatch: %q and exit status %d", output, status)
		}
		c.expect("sbatch --parsable --wait --wrap true", "2")
		c.expect("cat ran", "once")
	})
}

func TestKilledControllerLosesNoJob(t *testing.T) {
	onBothDatabases(t, bigNode, func(t *testing.T, c *cluster) {
		c.up()
		var streams []*process
		for i := range 3 {
			streams = append(streams, c.begin(fmt.Sprintf(`n=0; until [ -e enough ]; do
				n=$((n + 1)); name=job-%d-$n
				id=$(sbatch --parsable -J $name -o /dev/null --wrap 'echo $SLURM_JOB_ID >>ran')
				echo "$id|$name" >>acknowledged
			done`, i)))
		}
		acknowledged := func() []string { return strings.Fields(c.run("touch acknowledged; cat acknowledged")) }
		awaitMore := func() {
			target := len(acknowledged()) + 8
			eventually(t, func() error {
				if n := len(acknowledged()); n < target {
					return fmt.Errorf("%d jobs are acknowledged", n)
				}
				return nil
			})
		}
		for range 4 {
			awaitMore()
			c.crash("ctld")
		}
		awaitMore()
		c.run("touch enough")
		for _, stream := range streams {
			if output, status := stream.wait(); status != 0 || output != "" {
				t.Fatalf("sbatch: %q and exit status %d", output, status)
			}
		}
		c.await("squeue -h", "")

		// The jobs are exactly those acknowledged, and each ran once.
		want := slices.Sorted(slices.Values(acknowledged()))
		if got := slices.Sorted(slices.Values(strings.Fields(c.run("sacct -nXPD -S now-1hour -o JobID,JobName")))); !slices.Equal(got, want) {
			t.Errorf("the history has\n%v\nand sbatch printed\n%v", got, want)
		}
		c.expect("sort -n ran", c.run("cut -d '|' -f 1 acknowledged | sort -n"))
		c.expect("sacct -nXPD -S now-1hour -o State,ExitCode | sort -u", completed)
	})
}

func TestWaitOutlastsTheController(t *testing.T) {
	c := newCluster(t, oneNode)
	controller := c.startController()
	c.startNode("n1")
	sbatch := c.begin("sbatch --parsable --wait --wrap '" + pause + "exit 5'")
	script := c.paused("1", 0)
	controller.kill(t)
	c.letGo("1")
	script.awaitEnd(t)
	c.startController()
	if output, status := sbatch.wait(); output != "1" || status != 5 {
		t.Fatalf("sbatch: %q and exit status %d", output, status)
	}
}

// nodeTimeout is short enough to wait out, and long enough that a busy machine does not look dead.
const nodeTimeout = 5 * time.Second

var impatient = fmt.Sprintf("SlurmdTimeout=%d\n", nodeTimeout/time.Second)

func TestOutageOfTheControllerIsNotTheNodes(t *testing.T) {
	outages := map[string]func(c *cluster, controller daemon) (end func()){
		"frozen": func(c *cluster, controller daemon) func() {
			controller.signal(c.t, syscall.SIGSTOP)
			return func() { controller.signal(c.t, syscall.SIGCONT) }
		},
		"dead": func(c *cluster, controller daemon) func() {
			controller.kill(c.t)
			return func() { c.startController() }
		},
	}
	t.Parallel()
	for name, begin := range outages {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, oneNode+impatient)
			controller := c.startController()
			c.startNode("n1")
			job := c.submit("", pause)
			c.paused(job, 0)
			end := begin(c, controller)
			time.Sleep(nodeTimeout + time.Second) // The length of the outage is what is being tested.
			end()
			c.letGo(job)
			c.await(attempts(job), completed)
			c.expect(nodeState("n1"), "idle")
		})
	}
}

func TestReconfigure(t *testing.T) {
	c := newCluster(t, oneNode)
	c.up()
	running, waiting := c.submit("", pause), c.submit("", "echo $SLURMD_NODENAME")
	script := c.paused(running, 0)

	c.configure(twoNodes + "NodeName=n3 CPUs=many")
	c.refused("scontrol reconfigure", "slurm.conf:5")
	c.expect("sinfo -h -o %N", "n1")
	c.expect(attempts(waiting), "PENDING|0:0")

	c.configure(twoNodes)
	c.run("scontrol reconfigure")
	c.await(attempts(waiting), completed)
	c.expect("cat slurm-"+waiting+".out", "n2")
	mustBeAlive(t, "the running job", script)
	c.letGo(running)
	c.await(attempts(running), completed)
}
