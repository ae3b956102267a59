package account

import (
	"fmt"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// maxNumber bounds shares, priorities, seconds and counts of jobs.
const maxNumber = math.MaxUint32

func fold(name string) string { return strings.ToLower(name) }

func foldKey(k api.AssociationKey) api.AssociationKey {
	return api.AssociationKey{Account: fold(k.Account), User: fold(k.User), Partition: fold(k.Partition)}
}

// checkName refuses a name that could not be stored, or typed in a list, or
// told apart in a line of parsable output.
func checkName(kind, name string) error {
	if name == "" || len(name) > MaxNameBytes {
		return invalid(name, "the name of %s must have 1 to %d bytes, not %d", kind, MaxNameBytes, len(name))
	}
	if !isText(name) || strings.ContainsAny(name, `,|="'`) || strings.ContainsAny(name[:1], "+-") || strings.TrimSpace(name) != name {
		return invalid(name, `%q cannot name %s: a name has no control character and none of , | = " ', and does not start with + or -`, name, kind)
	}
	return nil
}

func isText(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl)
}

// setText copies free text from a patch, if it has any.
func setText(field string, to, from *string) error {
	if from == nil {
		return nil
	}
	if len(*from) > MaxTextBytes || !isText(*from) {
		return invalid(field, "the %s must be one line of UTF-8, of at most %d bytes", field, MaxTextBytes)
	}
	*to = *from
	return nil
}

func describe(k api.AssociationKey) string {
	switch {
	case k.User == "":
		return fmt.Sprintf("account %.130q", k.Account)
	case k.Partition == "":
		return fmt.Sprintf("user %.130q in account %.130q", k.User, k.Account)
	default:
		return fmt.Sprintf("user %.130q in account %.130q and partition %.130q", k.User, k.Account, k.Partition)
	}
}

func invalid(subject, format string, args ...any) error {
	return api.Errorf(api.ErrInvalid, format, args...).About(subject)
}

func inUse(subject, format string, args ...any) error {
	return api.Errorf(api.ErrInUse, format, args...).About(subject)
}

func denied(format string, args ...any) error { return api.Errorf(api.ErrDenied, format, args...) }

func notFound(kind, name string) error {
	return api.Errorf(api.ErrNotFound, "%s %.130q does not exist", kind, name).About(name)
}

// checkPresence refuses to add what exists, and to change what does not.
func checkPresence(op api.EditOp, exists bool, kind, name string) error {
	switch {
	case op == api.EditAdd && exists:
		return api.Errorf(api.ErrExists, "%s %q already exists", kind, name).About(name)
	case op != api.EditAdd && !exists:
		return notFound(kind, name)
	}
	return nil
}
