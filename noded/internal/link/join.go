package link

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/internal/daemon"
	"github.com/sluice-hpc/sluice/internal/nodeproto"
	"github.com/sluice-hpc/sluice/noded/internal/spool"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// keyFile is the file "key" in a host's spool.
type keyFile struct {
	Key
	// Invitation is the one that the key was made for, so that a token which is still configured is not used twice.
	Invitation string
}

// Join returns a link with the key that a directory holds. Given a token that
// it has not used yet, it first makes a new key and has the controller accept
// it, waiting for as long as the controller is away.
func Join(ctx context.Context, address, dir, token string, log *slog.Logger) (*Link, error) {
	path := filepath.Join(dir, "key")
	var key keyFile
	if err := spool.ReadJSON(path, &key); err != nil && !errors.Is(err, fs.ErrNotExist) && token == "" {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	if token != "" {
		t, err := nodeproto.ParseJoinToken(token)
		if err != nil {
			return nil, err
		}
		if t.Invitation != key.Invitation {
			// The new key is kept before it is sent, in case the answer is lost, and beside the old, in case it is refused.
			if path += ".joining"; spool.ReadJSON(path, &key) != nil || key.Invitation != t.Invitation {
				key = keyFile{Key: Key{Host: t.Host, Role: t.Role, Secret: rand.Text(), Pin: t.Pin}, Invitation: t.Invitation}
			}
			return enrol(ctx, address, path, key, log)
		}
	}
	if key.Secret == "" {
		return nil, errors.New(`this host has not joined: give --token, from "sluice host invite"`)
	}
	return New(address, key.Key, log)
}

func enrol(ctx context.Context, address, path string, key keyFile, log *slog.Logger) (*Link, error) {
	l, err := New(address, key.Key, log)
	if err == nil {
		err = writeDurably(path, key)
	}
	if err != nil {
		return nil, err
	}
	for {
		switch err := l.join(ctx, key.Invitation); {
		case err == nil:
			return l, os.Rename(path, strings.TrimSuffix(path, ".joining"))
		case errors.Is(err, errImpostor) || api.CodeOf(err) == api.ErrUnauthenticated:
			return nil, err
		default:
			log.Warn("cannot join yet", "cause", err)
		}
		if !daemon.Sleep(ctx, time.Second) {
			return nil, ctx.Err()
		}
	}
}

// writeDurably syncs, unlike the rest of the spool, because a key must survive a power cut.
func writeDurably(path string, key keyFile) error {
	if err := spool.WriteJSON(path, key); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (l *Link) join(ctx context.Context, invitation string) error {
	ctx, cancel := context.WithTimeout(ctx, nodeproto.OpeningTimeout)
	defer cancel()
	body, err := json.Marshal(nodeproto.Join{Secret: l.Secret})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, l.base+nodeproto.JoinPath, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set(nodeproto.HostHeader, l.Host)
	request.Header.Set(nodeproto.SecretHeader, invitation)
	response, err := l.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		return nodeproto.Refusal(response)
	}
	return nil
}
