package access

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/duration"
	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
)

// A Role is what a grant allows.
type Role string

// Admin may do anything. View reads nodes and most namespaced objects, and no Secret.
const (
	Admin Role = "admin"
	View  Role = "view"
)

const (
	// minTTL is the least that the TokenRequest API accepts.
	minTTL  = 10 * time.Minute
	maxTTL  = 365 * duration.Day
	maxName = 100
)

// A Request is a grant that someone has asked for, checked by ParseRequest.
type Request struct {
	Name string
	Role Role
	TTL  time.Duration
}

// ParseRequest reads the arguments of a grant as they were typed.
func ParseRequest(name, role, ttl string) (r Request, err error) {
	if r.Name, err = ParseName(name); err != nil {
		return r, err
	}
	const roles = "Give --role admin, or --role view for reading only."
	switch r.Role = Role(strings.ToLower(role)); r.Role {
	case Admin, View:
	case "":
		return r, fail.Hint(fmt.Errorf("no role is given for %s", r.Name), roles)
	default:
		return r, fail.Hint(fmt.Errorf("--role: there is no role %q", role), roles)
	}
	r.TTL, err = parseTTL(ttl)
	return r, err
}

var (
	validName = regexp.MustCompile(`^[a-zA-Z0-9][\w.+'-]*(@[a-zA-Z0-9][a-zA-Z0-9.-]*)?$`)
	// separators matches all that a DNS name cannot hold, which leaves a single dot between two words.
	separators = regexp.MustCompile(`[^a-z0-9]{2,}|[^a-z0-9.]`)
)

// ParseName returns a person's name in lower case, so that a revocation does not depend on how it is spelled.
func ParseName(typed string) (string, error) {
	const hint = "Give a login or an e-mail address, such as alice or alice@example.com, " +
		"with ASCII letters, digits and . _ - + ' only."
	switch name := strings.TrimSpace(typed); {
	case len(name) > maxName:
		return "", fail.Hint(fmt.Errorf("the name is longer than %d characters", maxName), hint)
	case !validName.MatchString(name):
		return "", fail.Hint(fmt.Errorf("%q cannot be the name of a grant", typed), hint)
	default:
		return strings.ToLower(name), nil
	}
}

// accountName is what the audit log shows of a person.
func accountName(name, id string) string {
	return separators.ReplaceAllString("access-"+strings.Replace(name, "@", "-at-", 1)+"-"+id, "-")
}

func parseTTL(typed string) (time.Duration, error) {
	const hint = "Give a time from 10m to 365d, such as 90m, 8h or 7d."
	ttl, err := duration.Parse(strings.ToLower(strings.TrimSpace(typed)))
	switch {
	case err != nil:
		return 0, fail.Hint(fmt.Errorf("--ttl: %q is not a length of time", typed), hint)
	case ttl < minTTL:
		return 0, fail.Hint(fmt.Errorf("--ttl: %s is shorter than Kubernetes allows for a token", typed), hint)
	case ttl > maxTTL:
		return 0, fail.Hint(fmt.Errorf("--ttl: %s is longer than a year", typed), hint)
	}
	return ttl, nil
}
