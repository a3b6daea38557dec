// Package address is the one parser for SSH targets and for the names in a certificate.
package address

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/lazy"
)

// MaxPort is the highest TCP port.
const MaxPort = 65535

// Endpoint is a host with, when they were given, a user and a port.
type Endpoint struct {
	User string
	// Host is an IP address in its shortest form and without brackets, or a name. A name keeps its
	// case, because the Host patterns of ssh_config are case-sensitive.
	Host string
	Port int
}

var (
	// A label may hold an underscore, as aliases in ssh_config often do.
	hostLabel = lazy.Regexp(`^[A-Za-z0-9_]([A-Za-z0-9_-]{0,61}[A-Za-z0-9_])?$`)
	// Directory accounts look like name@realm or DOMAIN\name.
	userName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.@\\+-]*\$?$`)
	zoneName = regexp.MustCompile(`^[A-Za-z0-9_.-]*$`)
	digits   = regexp.MustCompile(`^[0-9]+$`)
)

// Parse reads host, user@host:2222, ::1, [::1]:2222 or ssh://user@host:2222.
func Parse(text string) (Endpoint, error) {
	rest := strings.TrimSpace(text)
	if scheme, after, ok := strings.Cut(rest, "://"); ok {
		if !strings.EqualFold(scheme, "ssh") {
			return Endpoint{}, errors.New("an SSH address takes no scheme but ssh://")
		}
		rest = strings.TrimSuffix(after, "/")
	}
	var e Endpoint
	if at := strings.LastIndex(rest, "@"); at >= 0 {
		e.User, rest = rest[:at], rest[at+1:]
		if err := CheckUser(e.User); err != nil {
			return Endpoint{}, err
		}
	}
	host, port, err := splitPort(rest)
	if err != nil {
		return Endpoint{}, err
	}
	e.Port = port
	if e.Host, err = parseHost(host); err != nil {
		return Endpoint{}, err
	}
	return e, nil
}

// String returns the form that Parse reads back.
func (e Endpoint) String() string {
	text := e.Host
	if e.Port != 0 {
		text = net.JoinHostPort(e.Host, strconv.Itoa(e.Port))
	}
	if e.User != "" {
		text = e.User + "@" + text
	}
	return text
}

// CheckUser refuses what cannot be a login name.
func CheckUser(user string) error {
	switch {
	case strings.Contains(user, ":"):
		return errors.New("a user name cannot hold a colon or a password")
	case !userName.MatchString(user):
		return fmt.Errorf("%q is not a user name", user)
	}
	return nil
}

func splitPort(text string) (host string, port int, err error) {
	if _, err := netip.ParseAddr(text); err == nil || !strings.Contains(text, ":") {
		return text, 0, nil
	}
	bracketed := strings.HasPrefix(text, "[")
	if bracketed && strings.HasSuffix(text, "]") {
		return text, 0, nil
	}
	host, number, err := net.SplitHostPort(text)
	if err != nil {
		return "", 0, fmt.Errorf("%q is not host, host:port or [IPv6]:port", text)
	}
	port, err = strconv.Atoi(number)
	if err != nil || !digits.MatchString(number) || port < 1 || port > MaxPort {
		return "", 0, fmt.Errorf("port %q is not a number from 1 to %d", number, MaxPort)
	}
	return host, port, nil
}

func parseHost(text string) (string, error) {
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	if ip, err := netip.ParseAddr(text); err == nil && zoneName.MatchString(ip.Zone()) {
		return ip.Unmap().String(), nil
	}
	if _, err := netip.ParsePrefix(text); err == nil {
		return "", fmt.Errorf("%q is an address range, not an address", text)
	}
	name := strings.TrimSuffix(text, ".")
	if name == "" {
		return "", errors.New("the host is empty")
	}
	labels := strings.Split(name, ".")
	// Resolvers read 10.0.1 as 10.0.0.1 and 010.0.1.5 as 8.0.1.5.
	if digits.MatchString(labels[len(labels)-1]) {
		return "", fmt.Errorf("%q is not an IP address: it needs four numbers from 0 to 255, without leading zeros", text)
	}
	for _, label := range labels {
		if len(name) > maxName || !hostLabel().MatchString(label) {
			return "", fmt.Errorf("%+q is not a host name or an IP address", text)
		}
	}
	return name, nil
}
