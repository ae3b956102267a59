package nodeproto

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// A node daemon puts its name in HostHeader on every request and, over TCP, its
// secret in SecretHeader. When it forwards a command's request, CallerHeader
// says who made it. The controller believes that as far as the host's role allows.
const (
	HostHeader   = "Sluice-Host"
	SecretHeader = "Sluice-Host-Secret"
	CallerHeader = "Sluice-Caller"
)

// Join is the body of a request to JoinPath, which carries the secret of an
// invitation in SecretHeader. It names the secret that the host will use from then on.
type Join struct {
	Secret string `json:"secret"`
}

// JoinToken is what an administrator carries to a new host.
type JoinToken struct {
	Host       string
	Role       api.HostRole
	Invitation string
	// Pin identifies the controller's key, so that the host needs no certificate authority.
	Pin string
}

// Pin returns the fingerprint of a certificate's public key.
func Pin(certificate *x509.Certificate) string {
	sum := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

const tokenScheme = "sluice1"

func (t JoinToken) String() string {
	return strings.Join([]string{tokenScheme, t.Host, string(t.Role), t.Invitation, t.Pin}, ":")
}

// ParseJoinToken reads what JoinToken.String wrote.
func ParseJoinToken(text string) (JoinToken, error) {
	parts := strings.Split(strings.TrimSpace(text), ":")
	if len(parts) != 5 || parts[0] != tokenScheme {
		return JoinToken{}, errors.New(`the join token is not one that "sluice host invite" printed`)
	}
	return JoinToken{Host: parts[1], Role: api.HostRole(parts[2]), Invitation: parts[3], Pin: parts[4]}, nil
}

// Refusal returns the error that the controller answered with.
func Refusal(response *http.Response) error {
	refusal := new(api.Error)
	if json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(refusal) != nil || refusal.Code == "" {
		return fmt.Errorf("the controller answered %s", response.Status)
	}
	return refusal
}
