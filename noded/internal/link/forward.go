package link

import (
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"github.com/sluice-hpc/sluice/internal/nodeproto"
	"github.com/sluice-hpc/sluice/internal/reply"
	"github.com/sluice-hpc/sluice/internal/users"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// Forwarder serves the commands of this host's users. The kernel says who is
// calling, and the request goes on over a warm connection in that user's name.
func (l *Link) Forwarder(directory *users.Directory) http.Handler {
	scheme, host, _ := strings.Cut(l.base, "://")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, err := directory.Caller(r.Context())
		if err == nil && !strings.HasPrefix(r.URL.Path, api.Prefix+"/") {
			err = api.Errorf(api.ErrDenied, "only %s is served here", api.Prefix)
		}
		if err != nil {
			reply.Error(w, err)
			return
		}
		proxy := httputil.ReverseProxy{
			Transport: l, ErrorHandler: unreachable,
			Rewrite: func(p *httputil.ProxyRequest) {
				p.SetURL(&url.URL{Scheme: scheme, Host: host})
				p.Out.URL.RawQuery = p.In.URL.RawQuery // The proxy would drop what it cannot parse, and so widen a filter.
				// Of the caller's own headers, only the one that describes the body goes on.
				p.Out.Header = http.Header{"Content-Type": p.In.Header["Content-Type"], nodeproto.CallerHeader: {user.Header()}}
			},
		}
		proxy.ServeHTTP(w, r)
	})
}

// unreachable tells the client whether the request can have reached the controller.
func unreachable(w http.ResponseWriter, _ *http.Request, err error) {
	code := api.ErrInterrupted
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		code = api.ErrUnavailable
	}
	reply.Error(w, api.Errorf(code, "%v", err))
}
