package sshconfig

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Settings is what a configuration says about one host, with tokens expanded.
type Settings struct {
	HostName, User string
	Port           int

	IdentityFiles, CertificateFiles []string
	IdentitiesOnly                  bool
	IdentityAgent                   string // a socket; "none"; or empty for the usual agent

	ProxyJump    []string
	ProxyCommand string

	HostKeyAlias          string
	KnownHostsFiles       []string // the user's, then the system's
	StrictHostKeyChecking string   // lower case; empty when not set
}

func isSetting(keyword string) bool {
	switch keyword {
	case "hostname", "user", "port", "tag", "proxyjump", "proxycommand",
		"identityfile", "certificatefile", "identitiesonly", "identityagent",
		"hostkeyalias", "userknownhostsfile", "globalknownhostsfile", "stricthostkeychecking":
		return true
	}
	return false
}

// peek returns a setting's value so far, leaving complaints to settings.
func (l *lookup) peek(keyword string) string {
	if lines := l.values[keyword]; len(lines) > 0 {
		if args, _ := words(lines[0].rest); len(args) > 0 {
			return args[0]
		}
	}
	return ""
}

func (l *lookup) tokens() tokens {
	port, _ := strconv.Atoi(l.peek("port"))
	hostName := strings.NewReplacer("%%", "%", "%h", l.query.Host).Replace(l.peek("hostname"))
	return tokens{
		Alias:    l.query.Host,
		HostName: strings.Trim(cmp.Or(hostName, l.query.Host), "[]"),
		KeyAlias: l.peek("hostkeyalias"),
		User:     cmp.Or(l.query.User, l.peek("user"), l.query.DefaultUser),
		Port:     cmp.Or(l.query.Port, port, 22),
	}
}

// A decoder turns collected lines into values and keeps the first complaint.
type decoder struct {
	values map[string][]directive
	tokens tokens
	err    error
}

func (l *lookup) settings() (Settings, error) {
	d := &decoder{values: l.values, tokens: l.tokens()}
	d.word("hostname")
	d.word("user")
	d.checkPort()
	s := Settings{
		HostName:              d.tokens.HostName,
		User:                  d.tokens.User,
		Port:                  d.tokens.Port,
		IdentityFiles:         d.paths(d.values["identityfile"]),
		CertificateFiles:      d.paths(d.values["certificatefile"]),
		IdentitiesOnly:        d.flag("identitiesonly"),
		IdentityAgent:         d.agent(),
		HostKeyAlias:          d.word("hostkeyalias"),
		StrictHostKeyChecking: strings.ToLower(d.word("stricthostkeychecking")),
		KnownHostsFiles: append(
			d.knownHosts("userknownhostsfile", ExpandHome("~/.ssh/known_hosts")),
			d.knownHosts("globalknownhostsfile", "/etc/ssh/ssh_known_hosts")...),
	}
	s.ProxyJump, s.ProxyCommand = d.proxy()
	return s, d.err
}

func (d *decoder) complain(line directive, err error) {
	if err != nil && d.err == nil {
		d.err = line.wrap(err)
	}
}

func (d *decoder) args(line directive) []string {
	args, err := words(line.rest)
	d.complain(line, err)
	if len(args) == 0 {
		d.complain(line, errors.New("the value is missing"))
	}
	return args
}

func (d *decoder) word(keyword string) string {
	if len(d.values[keyword]) == 0 {
		return ""
	}
	line := d.values[keyword][0]
	args := d.args(line)
	if len(args) > 1 {
		d.complain(line, fmt.Errorf("takes one value, not %q; quote a value that has spaces", line.rest))
	}
	return strings.Join(args, " ")
}

func (d *decoder) checkPort() {
	if text := d.word("port"); text != "" {
		if port, err := strconv.ParseUint(text, 10, 16); err != nil || port == 0 {
			d.complain(d.values["port"][0], fmt.Errorf("%q is not a port from 1 to 65535", text))
		}
	}
}

func (d *decoder) flag(keyword string) bool {
	switch text := d.word(keyword); strings.ToLower(text) {
	case "yes", "true":
		return true
	case "no", "false", "":
	default:
		d.complain(d.values[keyword][0], fmt.Errorf("%q is neither yes nor no", text))
	}
	return false
}

func (d *decoder) paths(lines []directive) []string {
	var paths []string
	for _, line := range lines {
		for _, arg := range d.args(line) {
			path, err := d.tokens.path(arg)
			if _, unset := errors.AsType[unsetError](err); unset || strings.EqualFold(arg, "none") {
				continue // names no file, and another line may do
			}
			d.complain(line, err)
			if !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

func (d *decoder) knownHosts(keyword, usual string) []string {
	if len(d.values[keyword]) == 0 {
		return []string{usual}
	}
	return d.paths(d.values[keyword][:1])
}

func (d *decoder) agent() string {
	text := d.word("identityagent")
	switch {
	case text == "" || text == "SSH_AUTH_SOCK":
		return ""
	case strings.HasPrefix(text, "$") && !strings.HasPrefix(text, "${"):
		return cmp.Or(os.Getenv(text[1:]), "none")
	}
	return append(d.paths(d.values["identityagent"][:1]), "none")[0]
}

func (d *decoder) proxy() (jumps []string, command string) {
	if len(d.values["proxy"]) == 0 {
		return nil, ""
	}
	line := d.values["proxy"][0]
	if args, _ := words(line.rest); len(args) == 1 && strings.EqualFold(args[0], "none") {
		return nil, ""
	}
	if line.keyword == "proxycommand" {
		command, err := d.tokens.command(line.rest)
		d.complain(line, err)
		return nil, command
	}
	list, err := d.tokens.text(strings.Join(d.args(line), ","))
	d.complain(line, err)
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' }), ""
}
