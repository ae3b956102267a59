package users

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// SocketMode returns the mode for a daemon's socket: without root it serves only its owner.
func SocketMode() fs.FileMode {
	if os.Getuid() == 0 {
		return 0o666
	}
	return 0o600
}

// Caller returns the user behind a request that came by a daemon's Unix socket.
// Its errors are an *api.Error.
func (d *Directory) Caller(ctx context.Context) (User, error) {
	peer, ok := PeerOf(ctx)
	if !ok {
		return User{}, api.Errorf(api.ErrUnauthenticated, "the kernel did not say who is calling")
	}
	if self := os.Getuid(); self != 0 && int(peer.UID) != self {
		return User{}, api.Errorf(api.ErrDenied, "this daemon runs without root, and serves only the user with uid %d", self)
	}
	u, err := d.ByID(ctx, peer.UID, peer.GID)
	switch {
	case errors.Is(err, ErrUnknown):
		return u, api.Errorf(api.ErrUnauthenticated, "%v", err)
	case err != nil:
		return u, api.Errorf(api.ErrUnavailable, "%v", err)
	default:
		return u, nil
	}
}

// Header returns the user as the value of an HTTP header.
func (u User) Header() string {
	encoded, _ := json.Marshal(u) // It has only strings and numbers.
	return base64.RawURLEncoding.EncodeToString(encoded)
}

// ParseHeader reads what Header wrote.
func ParseHeader(value string) (u User, err error) {
	encoded, err := base64.RawURLEncoding.DecodeString(value)
	if err == nil {
		err = json.Unmarshal(encoded, &u)
	}
	return u, err
}

// GroupNames returns the names of the user's groups.
func (u User) GroupNames() []string {
	names := make([]string, len(u.Groups))
	for i, g := range u.Groups {
		names[i] = g.Name
	}
	return names
}
