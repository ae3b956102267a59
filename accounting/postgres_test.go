package accounting

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-hpc/sluice/internal/model"
)

// These are the parts of the contract that only a database with connections has.

// persist repeats a commit until its outcome is known, as a leader does.
func persist(t *testing.T, s *Store, changes ...model.Change) error {
	for deadline := time.Now().Add(patience); ; {
		err := s.Commit(t.Context(), model.Commit{Changes: changes})
		if err == nil || errors.Is(err, model.ErrDeposed) || time.Now().After(deadline) {
			return err
		}
	}
}

// disconnect ends the server's side of a store's writer, and waits until it has gone.
func (d *database) disconnect(s *Store) {
	d.t.Helper()
	pid := int64(s.engine.(*postgresEngine).holder)
	equal(d.t, "terminated", d.query(`SELECT pg_terminate_backend($1, $2)`, pid, patience.Milliseconds()), []string{"true"})
}

// standBy starts a second controller, and returns once the server has it waiting for the leader.
func (d *database) standBy(ctx context.Context, leader *Store) (*Store, <-chan error) {
	d.t.Helper()
	var log bytes.Buffer
	s, acquired := d.open(slog.New(slog.NewTextHandler(&log, nil))), make(chan error, 1)
	go func() {
		err := s.Acquire(ctx)
		if err == nil && !bytes.Contains(log.Bytes(), []byte("another controller is using this database")) {
			err = errors.New("it did not say why it waited")
		}
		acquired <- err
	}()
	pid, deadline := int64(leader.engine.(*postgresEngine).holder), time.After(patience)
	for d.query(`SELECT pid FROM pg_locks WHERE NOT granted AND $1 = ANY(pg_blocking_pids(pid))`, pid) == nil {
		select {
		case err := <-acquired:
			d.t.Fatalf("Acquire returned %v while another controller led", err)
		case <-deadline:
			d.t.Fatal("the second controller never asked for the lock")
		case <-time.After(5 * time.Millisecond):
		}
	}
	return s, acquired
}

func TestSecondControllerWaits(t *testing.T) {
	t.Parallel()
	d := newPostgres(t)
	first, _ := d.lead()
	second, acquired := d.standBy(t.Context(), first)
	commit(t, first, pending(1))
	check(t, first.Close())
	check(t, <-acquired)
	equal(t, "state", load(t, second), &model.State{Epoch: 2, Jobs: []*model.Job{pending(1)}})
	commit(t, second, pending(2))
}

func TestWaitingControllerCanBeStopped(t *testing.T) {
	t.Parallel()
	d := newPostgres(t)
	first, _ := d.lead()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	_, acquired := d.standBy(ctx, first)
	stop()
	if err := <-acquired; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want Canceled", err)
	}
	commit(t, first, pending(1))
}

func TestBrokenWriterReconnects(t *testing.T) {
	t.Parallel()
	d := newPostgres(t)
	s, _ := d.lead()
	d.disconnect(s)
	check(t, persist(t, s, pending(1)))
	equal(t, "stored", d.query(`SELECT epoch, seq, job_id FROM leader, jobs`), []string{"1|1|1"})

	// It has the lock again.
	_, acquired := d.standBy(t.Context(), s)
	check(t, s.Close())
	check(t, <-acquired)
}

func TestBrokenWriterYieldsToWaitingController(t *testing.T) {
	t.Parallel()
	d := newPostgres(t)
	first, _ := d.lead()
	second, acquired := d.standBy(t.Context(), first)
	d.disconnect(first)
	check(t, <-acquired)
	for range 3 {
		if first.Commit(t.Context(), model.Commit{Changes: []model.Change{pending(1)}}) == nil {
			t.Fatal("it committed without the lock")
		}
	}
	load(t, second)
	if err := persist(t, first, pending(1)); !errors.Is(err, model.ErrDeposed) {
		t.Fatalf("got %v, want ErrDeposed", err)
	}
	commit(t, second, pending(2))
	equal(t, "jobs", load(t, second).Jobs, []*model.Job{pending(2)})
}

// faultyConn goes dead, with the server none the wiser, at the first COMMIT after it is armed.
type faultyConn struct {
	net.Conn
	armed     *atomic.Bool
	delivered bool // The COMMIT gets through, and only its reply is lost.
	dead      atomic.Bool
}

func (c *faultyConn) Write(data []byte) (int, error) {
	if c.dead.Load() {
		return 0, net.ErrClosed
	}
	if !bytes.Contains(data, []byte("COMMIT")) || !c.armed.CompareAndSwap(true, false) {
		return c.Conn.Write(data)
	}
	c.dead.Store(true)
	if c.delivered {
		_, _ = c.Conn.Write(data)
		_, _ = c.Conn.Read(make([]byte, 1))
	}
	return 0, net.ErrClosed
}

func (c *faultyConn) Read(data []byte) (int, error) {
	if c.dead.Load() {
		return 0, net.ErrClosed
	}
	return c.Conn.Read(data)
}

func (c *faultyConn) Close() error {
	if c.dead.Load() {
		return nil
	}
	return c.Conn.Close()
}

func TestConnectionLostAtCommit(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct {
		delivered bool
		stored    []string
	}{"request lost": {false, nil}, "reply lost": {true, []string{"1"}}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newPostgres(t)
			s := d.open(quiet)
			var armed atomic.Bool
			config := s.engine.(*postgresEngine).config
			dial := config.DialFunc
			config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
				conn, err := dial(ctx, network, address)
				if err != nil {
					return nil, err
				}
				context.AfterFunc(t.Context(), func() { _ = conn.Close() })
				return &faultyConn{Conn: conn, armed: &armed, delivered: fault.delivered}, nil
			}
			check(t, s.Acquire(t.Context()))
			load(t, s)

			armed.Store(true)
			if s.Commit(t.Context(), model.Commit{Changes: []model.Change{pending(1)}}) == nil {
				t.Fatal("it succeeded without a reply")
			}
			equal(t, "after the first try", d.query(`SELECT job_id FROM jobs`), fault.stored)
			check(t, persist(t, s, pending(1)))
			check(t, persist(t, s, pending(2)))
			equal(t, "in the end", d.query(`SELECT seq, job_id FROM leader, jobs ORDER BY job_id`), []string{"2|1", "2|2"})
		})
	}
}

func TestCommitsAreSynchronousWhateverTheDefault(t *testing.T) {
	t.Parallel()
	d := newPostgres(t)
	d.address += "&synchronous_commit=off"
	s, _ := d.lead()
	var setting string
	check(t, s.engine.(*postgresEngine).writer.QueryRow(t.Context(), `SHOW synchronous_commit`).Scan(&setting))
	equal(t, "synchronous_commit", setting, "on")
}
