package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-hpc/sluice/internal/unixsock"
	"github.com/sluice-hpc/sluice/internal/users"
)

// ListenLocal opens the socket on which a daemon serves this host's users. It
// takes the place of a dead daemon's, and refuses to take a live one's.
func ListenLocal(ctx context.Context, path string) (net.Listener, error) {
	if conn, err := unixsock.Dial(ctx, path); err == nil {
		return nil, errors.Join(fmt.Errorf("another daemon is listening on %s; give this one its own --socket", path), conn.Close())
	}
	if err := MakeDir(filepath.Dir(path)); err != nil {
		return nil, err
	}
	return unixsock.Listen(path, users.SocketMode())
}

// Serve answers HTTP requests until ctx ends. Those on a Unix socket carry their users.Peer.
func Serve(ctx context.Context, handler http.Handler, log *slog.Logger, listeners ...net.Listener) error {
	server := &http.Server{
		Handler: handler, ConnContext: users.WithPeer, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute,
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, listener := range listeners {
		group.Go(func() error { return server.Serve(listener) })
	}
	<-ctx.Done()
	// Answers that are on their way get a moment. A client whose answer is cut off asks again.
	moment, cancel := context.WithTimeout(context.WithoutCancel(ctx), 200*time.Millisecond)
	defer cancel()
	_ = server.Shutdown(moment)
	if err := errors.Join(server.Close(), group.Wait()); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
