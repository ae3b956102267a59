package auth

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/sluice-hpc/sluice/ctld/internal/cluster"
	"github.com/sluice-hpc/sluice/internal/users"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// MaxLifetime is the longest that a token or an invitation may last.
const MaxLifetime = 366 * 24 * time.Hour

const defaultTokenLifetime = 30 * time.Minute

// claims name the cluster as the audience and the user as the subject. They
// carry the user's groups, so that the controller needs no directory.
type claims struct {
	jwt.RegisteredClaims
	UID        uint32   `json:"uid"`
	Group      string   `json:"group,omitempty"`
	GID        uint32   `json:"gid"`
	Groups     []string `json:"groups,omitempty"`
	Trust      string   `json:"trust"`
	Generation uint64   `json:"gen"`
}

// trustNames are how tokens spell the degrees of trust, which may be renumbered while a token lives.
var trustNames = []string{cluster.TrustNone: "none", cluster.TrustUser: "user", cluster.TrustFull: "full", cluster.TrustOwner: "owner"}

// Expiry returns when something that is asked to last some seconds, or else a default, ends.
func Expiry(seconds int64, otherwise time.Duration) (time.Time, error) {
	if limit := int64(MaxLifetime / time.Second); seconds < 0 || seconds > limit {
		return time.Time{}, api.Errorf(api.ErrInvalid, "a lifetime of %d seconds is not within 1 to %d", seconds, limit)
	}
	return time.Now().UTC().Add(cmp.Or(time.Duration(seconds)*time.Second, otherwise)).Truncate(time.Second), nil
}

// Issue returns a token for the caller, trusted no further and no longer than the caller is,
// or for another user if the caller is an administrator.
func (a *Authority) Issue(ctx context.Context, view *cluster.View, caller cluster.Caller, r api.TokenRequest) (api.Token, error) {
	expires, err := Expiry(r.Seconds, defaultTokenLifetime)
	if err := cmp.Or(view.Require(caller, api.LevelNone), err); err != nil {
		return api.Token{}, err
	}
	if !caller.Until.IsZero() && caller.Until.Before(expires) {
		if expires = caller.Until; !expires.After(time.Now()) {
			return api.Token{}, api.Errorf(api.ErrDenied, "a worker issues no tokens; ask on a login host")
		}
	}
	if r.User != "" && r.User != caller.User {
		if err := view.Require(caller, api.LevelAdmin); err != nil {
			return api.Token{}, err
		}
		user, err := a.users.ByName(ctx, r.User)
		if errors.Is(err, users.ErrUnknown) { // The nodes may know the user all the same.
			user.Identity = api.Identity{User: r.User, UID: api.UnknownID, GID: api.UnknownID}
		} else if err != nil {
			return api.Token{}, err
		}
		caller = cluster.Caller{Identity: user.Identity, Groups: user.GroupNames(), Trust: cluster.TrustFull}
	}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims{
		RegisteredClaims: jwt.RegisteredClaims{
			Subject: caller.User, Audience: jwt.ClaimStrings{view.Config().ClusterName}, ExpiresAt: jwt.NewNumericDate(expires),
		},
		UID: caller.UID, Group: caller.Group, GID: caller.GID, Groups: caller.Groups,
		Trust: trustNames[caller.Trust], Generation: view.Generation(caller.User),
	}).SignedString(a.signingKey)
	return api.Token{Token: token, Expires: expires}, err
}

func (a *Authority) verify(token string, view *cluster.View) (cluster.Caller, error) {
	var c claims
	_, err := jwt.ParseWithClaims(token, &c, func(*jwt.Token) (any, error) { return a.signingKey, nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}), jwt.WithExpirationRequired(), jwt.WithAudience(view.Config().ClusterName))
	switch {
	case err != nil:
		return cluster.Caller{}, api.Errorf(api.ErrUnauthenticated, "%v", err)
	case c.Generation < view.Generation(c.Subject):
		return cluster.Caller{}, api.Errorf(api.ErrUnauthenticated, "the token has been revoked")
	default:
		return cluster.Caller{
			Identity: api.Identity{User: c.Subject, UID: c.UID, Group: c.Group, GID: c.GID}, Groups: c.Groups,
			Trust: cluster.Trust(max(0, slices.Index(trustNames, c.Trust))), Until: c.ExpiresAt.UTC(),
		}, nil
	}
}
