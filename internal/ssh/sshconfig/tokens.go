package sshconfig

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

var (
	tokenOrVariable = regexp.MustCompile(`%.?|\$\{\w+\}`)
	token           = regexp.MustCompile(`%.?`)
)

// tokens holds what the % sequences of a value stand for.
type tokens struct {
	Alias, HostName, KeyAlias, User string
	Port                            int
}

// path expands ~, % tokens and ${VARIABLES}.
func (t tokens) path(text string) (string, error) {
	text, err := replace(tokenOrVariable, text, t.value)
	return ExpandHome(text), err
}

// text expands % tokens.
func (t tokens) text(text string) (string, error) { return replace(token, text, t.value) }

// command expands % tokens in a shell command. The user's quoting around a
// token is unknown, so a name that a shell would interpret is refused.
func (t tokens) command(text string) (string, error) {
	return replace(token, text, func(name string) (string, error) {
		value, err := t.value(name)
		if slices.Contains([]string{"%h", "%k", "%n", "%r"}, name) && strings.ContainsAny(value, "'`\"$;&<>|(){}*?! \t\r\n") {
			return "", fmt.Errorf("%s would put %q into a shell command", name, value)
		}
		return value, err
	})
}

func replace(pattern *regexp.Regexp, text string, value func(string) (string, error)) (string, error) {
	var failure error
	text = pattern.ReplaceAllStringFunc(text, func(name string) string {
		v, err := value(name)
		failure = cmp.Or(failure, err)
		return v
	})
	return text, failure
}

func (t tokens) value(name string) (string, error) {
	if variable, ok := strings.CutPrefix(name, "${"); ok {
		if value, set := os.LookupEnv(strings.TrimSuffix(variable, "}")); set {
			return value, nil
		}
		return "", unsetError(name)
	}
	local, _ := os.Hostname()
	switch name {
	case "%%":
		return "%", nil
	case "%h":
		return t.HostName, nil
	case "%n":
		return t.Alias, nil
	case "%k":
		return cmp.Or(t.KeyAlias, t.Alias), nil
	case "%p":
		return strconv.Itoa(t.Port), nil
	case "%r":
		return t.User, nil
	case "%d":
		return ExpandHome("~"), nil
	case "%u":
		return LocalUser(), nil
	case "%i":
		return strconv.Itoa(os.Getuid()), nil
	case "%l":
		return local, nil
	case "%L":
		short, _, _ := strings.Cut(local, ".")
		return short, nil
	case "%C":
		return fmt.Sprintf("%x", sha1.Sum([]byte(local+t.HostName+strconv.Itoa(t.Port)+t.User))), nil
	}
	return "", fmt.Errorf("unknown token %q (write %%%% for a percent sign)", name)
}

// An unsetError names an environment variable that a path needs.
type unsetError string

func (e unsetError) Error() string { return string(e) + " is not set" }

// ExpandHome replaces a leading ~ or ~user with that home directory.
func ExpandHome(path string) string {
	if !strings.HasPrefix(path, "~") {
		return path
	}
	name, rest, _ := strings.Cut(filepath.ToSlash(path[1:]), "/")
	if name == "" {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	} else if u, err := user.Lookup(name); err == nil {
		return filepath.Join(u.HomeDir, rest)
	}
	return path
}

// LocalUser is the name under which ssh logs in when it is given none.
func LocalUser() string {
	u, err := user.Current()
	if err != nil {
		return os.Getenv("USER")
	}
	if _, name, qualified := strings.Cut(u.Username, `\`); qualified && runtime.GOOS == "windows" {
		return name
	}
	return u.Username
}
