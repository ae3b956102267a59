// Package users asks this host's name service who people are. Built with cgo it
// goes through NSS, so LDAP and sssd work.
//
// A directory server can hang, and a call into NSS cannot be interrupted. So
// each lookup has a deadline, and callers who ask the same question share one
// call, which keeps a hung server from collecting threads.
package users

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/sys/unix"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// User is a person and their groups.
type User struct {
	api.Identity
	Groups []Group `json:"groups,omitempty"`
	Home   string  `json:"-"`
}

// Group is a group's name, or its number again if it has none, and its number.
type Group struct {
	Name string `json:"name"`
	GID  uint32 `json:"gid"`
}

// ErrUnknown says that the name service answered, and does not know the user.
var ErrUnknown = errors.New("this host's name service does not know the user")

// Timeout bounds one lookup.
const Timeout = 10 * time.Second

// remembered is how long an answer about a caller is used again. It is short,
// so that a change of groups shows at once, and still spares a loop of commands.
const remembered = time.Second

// Directory is the name service. Its zero value is ready, and it is safe for concurrent use.
type Directory struct {
	calls  singleflight.Group
	recent sync.Map // From the question to a User.
}

// ByName returns a user with their primary group. Rights go by name, so one that
// the name service would take for another, as by ignoring case, is unknown.
func (d *Directory) ByName(ctx context.Context, name string) (User, error) {
	return d.ask(ctx, "user "+name, func() (User, error) {
		found, err := user.Lookup(name)
		if _, unknown := errors.AsType[user.UnknownUserError](err); unknown || (err == nil && found.Username != name) {
			return User{}, fmt.Errorf("%w %s", ErrUnknown, name)
		} else if err != nil {
			return User{}, err
		}
		return describe(found, number(found.Gid))
	})
}

// ByID returns the user of a process. This process's own may be missing from the
// name service, as in a container, and then goes by number.
func (d *Directory) ByID(ctx context.Context, uid, gid uint32) (User, error) {
	question := fmt.Sprintf("uid %d with gid %d", uid, gid)
	if answer, ok := d.recent.Load(question); ok {
		return answer.(User), nil
	}
	return d.ask(ctx, question, func() (User, error) {
		id := strconv.FormatUint(uint64(uid), 10)
		found, err := user.LookupId(id)
		switch _, unknown := errors.AsType[user.UnknownUserIdError](err); {
		case unknown && int(uid) == os.Getuid():
			return User{Identity: api.Identity{User: id, UID: uid, Group: groupName(gid), GID: gid}}, nil
		case unknown:
			return User{}, fmt.Errorf("%w with uid %d", ErrUnknown, uid)
		case err != nil:
			return User{}, err
		}
		answer, err := describe(found, gid)
		if err == nil {
			d.recent.Store(question, answer)
			time.AfterFunc(remembered, func() { d.recent.Delete(question) })
		}
		return answer, err
	})
}

// Self returns the user that this process runs as.
func (d *Directory) Self(ctx context.Context) (User, error) {
	return d.ByID(ctx, uint32(os.Getuid()), uint32(os.Getgid()))
}

func (d *Directory) ask(ctx context.Context, question string, lookup func() (User, error)) (User, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	select {
	case result := <-d.calls.DoChan(question, func() (any, error) { return lookup() }):
		return result.Val.(User), result.Err
	case <-ctx.Done():
		return User{}, fmt.Errorf("the name service did not answer about %s", question)
	}
}

func describe(found *user.User, gid uint32) (User, error) {
	u := User{Identity: api.Identity{User: found.Username, UID: number(found.Uid), Group: groupName(gid), GID: gid}, Home: found.HomeDir}
	ids, err := found.GroupIds()
	for _, id := range ids {
		u.Groups = append(u.Groups, Group{groupName(number(id)), number(id)})
	}
	return u, err
}

func groupName(gid uint32) string {
	id := strconv.FormatUint(uint64(gid), 10)
	if group, err := user.LookupGroupId(id); err == nil {
		return group.Name
	}
	return id
}

// number reads an id from package user, which on Linux is always decimal.
func number(id string) uint32 {
	n, err := strconv.ParseUint(id, 10, 32)
	if err != nil {
		return api.UnknownID
	}
	return uint32(n)
}

// Peer is the process at the other end of a Unix socket, as the kernel reports it.
type Peer struct{ UID, GID uint32 }

type peerKey struct{}

// WithPeer is an http.Server's ConnContext. It notes who has connected, if that is by a Unix socket.
func WithPeer(ctx context.Context, conn net.Conn) context.Context {
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return ctx
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // Without a peer the request is refused, which is all that an error could do.
			if cred, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
				ctx = context.WithValue(ctx, peerKey{}, Peer{cred.Uid, cred.Gid})
			}
		})
	}
	return ctx
}

// PeerOf returns what WithPeer noted.
func PeerOf(ctx context.Context) (Peer, bool) {
	peer, ok := ctx.Value(peerKey{}).(Peer)
	return peer, ok
}
