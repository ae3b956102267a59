// Package link is a node daemon's connection to the controller: how it proves
// itself, its stream of orders, and the requests that it forwards for commands.
// The daemon always dials, so a node needs no address of its own.
package link

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/internal/nodeproto"
	"github.com/sluice-hpc/sluice/internal/unixsock"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// Link is safe for concurrent use.
type Link struct {
	Key
	base      string
	transport *http.Transport
	log       *slog.Logger
}

// Key is what a host is known by. On the controller's own socket the name and role are enough.
type Key struct {
	Host   string
	Role   api.HostRole
	Secret string
	Pin    string
}

// Local reports whether an address is that of the controller's Unix socket.
func Local(address string) bool { return strings.HasPrefix(address, "/") }

const dialTimeout = 10 * time.Second

// New returns a link to the controller at a socket's path, HOST:PORT or https://HOST:PORT.
func New(address string, key Key, log *slog.Logger) (*Link, error) {
	l := &Link{Key: key, log: log, transport: &http.Transport{
		DisableCompression: true, MaxIdleConnsPerHost: 16, IdleConnTimeout: 4 * time.Minute, TLSHandshakeTimeout: dialTimeout,
	}}
	if Local(address) {
		l.base = "http://sluice"
		l.transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return unixsock.Dial(ctx, address) }
		return l, nil
	}
	hostPort := strings.TrimSuffix(strings.TrimPrefix(address, "https://"), "/")
	if _, _, err := net.SplitHostPort(hostPort); err != nil {
		return nil, fmt.Errorf("the controller's address %q is neither HOST:PORT nor a socket's absolute path", address)
	}
	l.base = "https://" + hostPort
	l.transport.DialContext = (&net.Dialer{Timeout: dialTimeout}).DialContext
	// The pinned authority signs nothing but controllers, so the name that was dialled does not matter.
	l.transport.TLSClientConfig = &tls.Config{MinVersion: tls.VersionTLS13, InsecureSkipVerify: true, VerifyConnection: l.verify}
	return l, nil
}

var errImpostor = errors.New("the certificate at that address is not of the cluster that this host was invited to")

func (l *Link) verify(state tls.ConnectionState) error {
	roots := x509.NewCertPool()
	for _, certificate := range state.PeerCertificates {
		if nodeproto.Pin(certificate) == l.Pin {
			roots.AddCert(certificate)
		}
	}
	if _, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: roots}); err != nil {
		return fmt.Errorf("%w: %w", errImpostor, err)
	}
	return nil
}

// RoundTrip sends a request with the host's credentials.
func (l *Link) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set(nodeproto.HostHeader, l.Host)
	r.Header.Set(nodeproto.SecretHeader, l.Secret)
	return l.transport.RoundTrip(r)
}
