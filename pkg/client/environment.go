package client

import (
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// DefaultSocket is where the daemons listen unless they are told otherwise.
const DefaultSocket = "/run/sluice/sluice.sock"

// SocketName is the name of the socket that is looked for beside SLURM_CONF.
const SocketName = "sluice.sock"

// FromEnvironment returns a client for the cluster that the commands would use:
// the one at SLUICE_ADDR, or else at a socket beside the file SLURM_CONF, or
// else at DefaultSocket. SLURM_JWT is the token, SLUICE_CA a file of
// certificates to trust, and SLUICE_TIMEOUT the patience, such as "10s".
func FromEnvironment() (*Client, error) {
	options := Options{Address: address(), Token: os.Getenv("SLURM_JWT")}
	if text := os.Getenv("SLUICE_TIMEOUT"); text != "" {
		patience, err := time.ParseDuration(text)
		if err != nil || patience <= 0 {
			return nil, fmt.Errorf("SLUICE_TIMEOUT=%q is not a duration such as 10s", text)
		}
		options.Patience = patience
	}
	if path := os.Getenv("SLUICE_CA"); path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("SLUICE_CA: %w", err)
		}
		options.RootCAs = x509.NewCertPool()
		if !options.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("SLUICE_CA: %s holds no certificate", path)
		}
	}
	return New(options)
}

func address() string {
	if address := os.Getenv("SLUICE_ADDR"); address != "" {
		return address
	}
	if conf := os.Getenv("SLURM_CONF"); conf != "" {
		beside, err := filepath.Abs(filepath.Join(filepath.Dir(conf), SocketName))
		if _, missing := os.Stat(beside); err == nil && missing == nil {
			return beside
		}
	}
	return DefaultSocket
}
