package ctld

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/sluice-hpc/sluice/ctld/internal/auth"
	"github.com/sluice-hpc/sluice/internal/daemon"
	"github.com/sluice-hpc/sluice/internal/hardware"
)

// listen opens the Unix socket and, only if asked to, a TCP port.
func listen(c *cli.Context, state string, authority *auth.Authority) ([]net.Listener, error) {
	local, err := daemon.ListenLocal(c.Context, c.Path("socket"))
	if err != nil || c.String("listen") == "" {
		return []net.Listener{local}, err
	}
	names, err := ownNames()
	if err != nil {
		return nil, err
	}
	if host, _, err := net.SplitHostPort(c.String("listen")); err == nil && host != "" {
		names = append(names, host)
	}
	config, err := authority.TLS(append(names, c.StringSlice("tls-name")...))
	if err != nil {
		return nil, err
	}
	certificate := filepath.Join(state, "ca.crt")
	if err := errors.Join(os.WriteFile(certificate, authority.Certificate(), 0o644), os.Chmod(certificate, 0o644)); err != nil {
		return nil, err
	}
	remote, err := tls.Listen("tcp", c.String("listen"), config)
	return []net.Listener{local, remote}, err
}

// ownNames returns the names and addresses by which this host is likely to be reached.
func ownNames() ([]string, error) {
	full, fullErr := os.Hostname()
	short, shortErr := hardware.Hostname()
	addresses, err := net.InterfaceAddrs()
	names := []string{"localhost", full, short}
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok {
			names = append(names, network.IP.String())
		}
	}
	return names, errors.Join(fullErr, shortErr, err)
}
