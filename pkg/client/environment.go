package client

import (
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// DefaultSocket is where the daemons listen unless they are told otherwise.
const DefaultSocket = "/run/sluice/sluice.sock"

// SocketName is the name of the socket that is looked for beside SLURM_CONF.
const SocketName = "sluice.sock"

// FromEnvironment returns a client for the cluster that the commands would use:
// the one at SLUICE_ADDR, or else at a socket beside the file SLURM_CONF, or
// else at DefaultSocket or UserSocket. SLURM_JWT is the token, SLUICE_CA a file
// of certificates to trust, and SLUICE_TIMEOUT the patience, such as "10s".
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

// UserSocket returns where a cluster that this user runs without root can be
// found, or "" if the user has no home.
func UserSocket() string {
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(cache, "sluice", SocketName)
}

func address() string {
	if address := os.Getenv("SLUICE_ADDR"); address != "" {
		return address
	}
	candidates := []string{DefaultSocket, UserSocket()}
	if conf, err := filepath.Abs(os.Getenv("SLURM_CONF")); err == nil && os.Getenv("SLURM_CONF") != "" {
		candidates = slices.Insert(candidates, 0, filepath.Join(filepath.Dir(conf), SocketName))
	}
	for _, path := range candidates {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return DefaultSocket
}
