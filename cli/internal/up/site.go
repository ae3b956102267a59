package up

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluice-hpc/sluice/cli/internal/command"
	"github.com/sluice-hpc/sluice/internal/daemon"
	"github.com/sluice-hpc/sluice/internal/slurmconf"
	"github.com/sluice-hpc/sluice/internal/unixsock"
	"github.com/sluice-hpc/sluice/pkg/api"
	"github.com/sluice-hpc/sluice/pkg/client"
)

// site is the daemons of one "sluice up" and the directory that they work in.
type site struct {
	bin, config, state string
	db, listen         string
	temporary          bool
	keepJobs           bool
	stderr             io.Writer

	lock       *os.File
	links      []string // The ways to the socket that it has made elsewhere.
	controller *child

	mu      sync.Mutex
	nodes   map[string]*child
	stopped bool
}

func newSite(c *cli.Context, stderr io.Writer) (*site, error) {
	s := &site{
		db: c.String("db"), listen: c.String("listen"), keepJobs: c.Bool("keep-jobs"), temporary: c.Path("state") == "",
		stderr: stderr, nodes: map[string]*child{},
	}
	controller, err := daemon.Sibling("sluice-ctld")
	if err != nil {
		return nil, err
	}
	s.bin = filepath.Dir(controller)
	if c.Path("config") != "" {
		if s.config, err = filepath.Abs(c.Path("config")); err != nil {
			return nil, err
		}
	}
	if s.state = c.Path("state"); s.temporary {
		if s.state, err = os.MkdirTemp("", "sluice-"); err == nil {
			err = os.Chmod(s.state, 0o755) // Users' jobs and commands must reach into it.
		}
	}
	if err == nil {
		s.state, err = filepath.Abs(s.state)
	}
	if err == nil {
		s.lock, err = daemon.Own(s.state, "sluice-up")
	}
	return s, err
}

func (s *site) socket() string { return filepath.Join(s.state, client.SocketName) }

// start returns when every daemon is ready, or one has failed to become so.
func (s *site) start(signals <-chan os.Signal) error {
	args := []string{"--state", s.state, "--socket", s.socket(), "--config", s.config, "--listen", s.listen}
	// The database's URL may hold a password, which arguments would show to everyone.
	s.controller = s.supervise("ctld", "sluice-ctld", args, []string{"SLUICE_DB=" + s.db}, s.matchNodes)
	if err := s.await(s.controller, signals); err != nil {
		return err
	}
	if s.config != "" {
		s.advertise(filepath.Join(s.config, client.SocketName))
	}
	for _, node := range s.children() {
		if err := s.await(node, signals); errors.Is(err, errRewound) {
			fmt.Fprintln(s.stderr, "sluice:", err)
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

var errRewound = errors.New(`the database is behind what the nodes have seen, so no job will start; see "sluice accept-loss --help"`)

// connectTimeout bounds the wait for a node. The controller may be waiting for its database, and has none.
const connectTimeout = 30 * time.Second

// await waits for a daemon to become ready for the first time. If that takes long, it shows what the daemon is saying.
func (s *site) await(c *child, signals <-chan os.Signal) error {
	for said, began := "", time.Now(); ; {
		select {
		case <-c.ready:
			return nil
		case <-c.done:
			return command.Exitf(1, "%s", c.lastWords())
		case sig := <-signals:
			return &command.Exit{Status: 128 + int(sig.(syscall.Signal))}
		case <-time.After(2 * time.Second):
		}
		if c != s.controller && s.rewound() {
			return errRewound
		}
		if c != s.controller && time.Since(began) > connectTimeout {
			return fmt.Errorf("%s did not connect within %v", c.name, connectTimeout)
		}
		if words := c.lastWords(); words != said {
			fmt.Fprintf(s.stderr, "sluice: waiting for %s: %s\n", c.name, words)
			said = words
		}
	}
}

// glance returns a client for a question that is not worth waiting for.
func (s *site) glance() *client.Client {
	cluster, _ := client.New(client.Options{Address: s.socket(), Patience: time.Second}) // The path is absolute.
	return cluster
}

func (s *site) rewound() bool {
	info, err := s.glance().Cluster(context.Background())
	return err == nil && info.Rewound != nil
}

// warnOfJobs says what stopping the cluster does to the jobs that are running.
func (s *site) warnOfJobs() {
	if s.keepJobs || !closed(s.controller.ready) {
		return
	}
	running := api.JobQuery{JobFilter: api.JobFilter{States: []api.JobState{api.JobRunning}}, Hidden: true}
	if list, _ := s.glance().Jobs(context.Background(), running); len(list.Jobs) > 0 {
		fmt.Fprintf(s.stderr, "sluice: ending the running jobs (%d); --state with --keep-jobs would leave them\n", len(list.Jobs))
	}
}

// matchNodes starts a daemon for each node that has none. It is called whenever
// the controller has read the configuration. The daemon of a node that has left
// it runs on, since it may have jobs, and the controller gives it no more.
func (s *site) matchNodes() {
	names, err := s.nodeNames()
	if err != nil {
		fmt.Fprintln(s.stderr, "sluice: cannot tell which nodes to start:", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		if s.nodes[name] == nil && !s.stopped {
			spool := filepath.Join(s.state, "nodes", name)
			args := []string{
				"--controller", s.socket(), "--name", name, "--spool", spool, "--socket", filepath.Join(spool, client.SocketName),
				fmt.Sprint("--configured=", s.config != ""),
			}
			s.nodes[name] = s.supervise("noded-"+name, "sluice-noded", args, nil, func() {})
		}
	}
}

func (s *site) nodeNames() (names []string, err error) {
	if s.config == "" {
		host, err := os.Hostname()
		short, _, _ := strings.Cut(host, ".")
		return []string{short}, err
	}
	config, err := slurmconf.Load(s.config)
	if err != nil {
		return nil, err
	}
	for _, node := range config.Nodes {
		names = append(names, node.Name)
	}
	return names, nil
}

func (s *site) children() []*child {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.nodes))
}

// advertise makes a link to the socket where commands look for one, if that
// place can be written to and no other cluster answers there.
func (s *site) advertise(path string) {
	if path == "" || path == s.socket() {
		return
	}
	if conn, err := unixsock.Dial(context.Background(), path); err == nil {
		conn.Close()
		if target, _ := os.Readlink(path); target != s.socket() {
			return
		}
	}
	_ = os.Remove(path) // One that was left behind, if any.
	if daemon.MakeDir(filepath.Dir(path)) == nil && os.Symlink(s.socket(), path) == nil {
		s.links = append(s.links, path)
	}
}

// stop ends the controller first, so that it does not start again the jobs that the nodes then end.
func (s *site) stop() {
	s.mu.Lock()
	s.stopped = true
	s.mu.Unlock()
	s.warnOfJobs()
	s.controller.stop(syscall.SIGTERM)
	sig := endJobs
	if s.keepJobs {
		sig = syscall.SIGTERM
	}
	var nodes sync.WaitGroup
	for _, node := range s.children() {
		nodes.Go(func() { node.stop(sig) })
	}
	nodes.Wait()
	// With no socket, a command fails at once where it would wait for the controller to come back.
	for _, path := range append(s.links, s.socket()) {
		_ = os.Remove(path)
	}
	if s.temporary {
		_ = os.RemoveAll(s.state)
	}
	s.lock.Close()
}
