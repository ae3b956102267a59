package cluster

import (
	"errors"
	"time"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// Host returns a host that has joined or been invited to, or nil.
func (v *View) Host(name string) *model.Member {
	host, _ := v.hosts.Get(name)
	return host
}

// Hosts lists those hosts by name.
func (v *View) Hosts() []api.Member {
	list := []api.Member{}
	for _, host := range v.hosts.Values() {
		list = append(list, host.Member)
	}
	return list
}

// Generation returns the number that a user's tokens must carry to be valid.
func (v *View) Generation(user string) uint64 {
	if r, ok := v.revocations.Get(user); ok {
		return r.Generation
	}
	return 0
}

// RevokeTokens ends the tokens that a user has been issued.
type RevokeTokens struct {
	Caller Caller
	User   string
}

func (r RevokeTokens) apply(c *Cluster) (Done, error) {
	level := api.LevelAdmin
	if r.User == r.Caller.User {
		level = api.LevelNone
	}
	if err := c.Require(r.Caller, level); err != nil {
		return Done{}, err
	}
	revocation := &model.Revocation{User: r.User, Generation: c.Generation(r.User) + 1}
	c.revocations.Set(r.User, revocation)
	c.store(revocation)
	return Done{}, nil
}

// Invite lets one host join with the secret whose digest is given. A host that
// has joined must be revoked before it can be invited again.
type Invite struct {
	Caller     Caller
	Member     api.Member
	Invitation model.Digest
	Expires    time.Time
}

func (in Invite) apply(c *Cluster) (Done, error) {
	if err := c.Require(in.Caller, api.LevelAdmin); err != nil {
		return Done{}, err
	}
	if host := c.Host(in.Member.Name); host != nil && !host.Joined.IsZero() {
		return Done{}, api.Errorf(api.ErrExists, "host %s has joined already; revoke it first", host.Name)
	}
	c.putHost(&model.Member{Member: in.Member, Invitation: in.Invitation, Expires: in.Expires})
	return Done{}, nil
}

// Join exchanges an invitation for the host's own secret. Repeating it does no harm.
type Join struct {
	Name               string
	Invitation, Secret model.Digest
}

// Check refuses a request that shows neither a live invitation nor the secret that it was exchanged for.
func (j Join) Check(v *View, now time.Time) error {
	if host := v.Host(j.Name); host == nil || (host.Secret != j.Secret && (host.Invitation != j.Invitation || !now.Before(host.Expires))) {
		return api.Errorf(api.ErrUnauthenticated, "the join token is wrong, used or expired")
	}
	return nil
}

func (j Join) apply(c *Cluster) (Done, error) {
	err := j.Check(&c.View, c.now)
	if host := c.Host(j.Name); err == nil && host.Secret != j.Secret {
		joined := &model.Member{Member: host.Member, Secret: j.Secret}
		joined.Joined = c.now
		c.putHost(joined)
	}
	return Done{}, err
}

func (c *Cluster) putHost(host *model.Member) {
	c.hosts.Set(host.Name, host)
	c.store(host)
}

// RevokeHost ends a host's secret and invitation. Its node falls silent, with the usual consequences.
type RevokeHost struct {
	Caller Caller
	Name   string
}

func (r RevokeHost) apply(c *Cluster) (Done, error) {
	if err := c.Require(r.Caller, api.LevelAdmin); err != nil {
		return Done{}, err
	}
	host, ok := c.hosts.Delete(r.Name)
	if !ok {
		return Done{}, api.Errorf(api.ErrNotFound, "no host %q has joined or been invited", r.Name)
	}
	c.store(model.Deletion(host.Key()))
	if m := c.byName[r.Name]; m != nil && m.session != 0 {
		c.refuse(m.session, errors.New("this host's key has been revoked"))
		return Disconnected{Node: r.Name, Session: m.session, LastHeard: c.now}.apply(c)
	}
	return Done{}, nil
}
