package auth

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"

	"github.com/sluice-hpc/sluice/internal/nodeproto"
)

// certificateAuthority signs the controller's certificate, which is made anew at
// each start for the names that it then has. Hosts and commands trust the authority.
type certificateAuthority struct{ tls.Certificate }

const certificateYears = 30

func loadCA(ctx context.Context, secrets Secrets) (*certificateAuthority, error) {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Sluice cluster authority"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, key, err := sign(template, nil)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	stored, err := secrets.Secret(ctx, "authority", append(certificatePEM(der), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})...))
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(stored, stored)
	return &certificateAuthority{pair}, err
}

// sign makes a key and its certificate. Without an authority it signs itself.
func sign(template *x509.Certificate, ca *certificateAuthority) ([]byte, *ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	// It is backdated for hosts whose clocks are behind.
	template.NotBefore, template.NotAfter = time.Now().AddDate(0, 0, -1), time.Now().AddDate(certificateYears, 0, 0)
	if ca == nil {
		ca = &certificateAuthority{tls.Certificate{Leaf: template, PrivateKey: key}}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	return der, key, err
}

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// Certificate returns the authority's certificate, for SLUICE_CA.
func (a *Authority) Certificate() []byte { return certificatePEM(a.ca.Leaf.Raw) }

// Pin returns what a joining host knows the authority by.
func (a *Authority) Pin() string { return nodeproto.Pin(a.ca.Leaf) }

// TLS returns the configuration for a listener that is reached by some host names or addresses.
func (a *Authority) TLS(names []string) (*tls.Config, error) {
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: "sluice-ctld"},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	der, key, err := sign(template, a.ca)
	if err != nil {
		return nil, err
	}
	chain := tls.Certificate{Certificate: [][]byte{der, a.ca.Leaf.Raw}, PrivateKey: key}
	return &tls.Config{Certificates: []tls.Certificate{chain}, MinVersion: tls.VersionTLS13}, nil
}
