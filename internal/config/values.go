package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/duration"
)

// Path is an absolute path. In the input it may start with ~, or be relative to its file's folder;
// in a flag, to the current one.
type Path string

func resolvePath(text, dir string) (Path, error) {
	if text == "" {
		return "", nil
	}
	if rest, ok := strings.CutPrefix(text, "~"); ok {
		name, below, _ := strings.Cut(filepath.ToSlash(rest), "/")
		home, err := homeOf(name)
		if err != nil {
			return "", fmt.Errorf("cannot expand ~%s: %w", name, err)
		}
		text = filepath.Join(home, below)
	}
	if !filepath.IsAbs(text) {
		text = filepath.Join(dir, text)
	}
	absolute, err := filepath.Abs(text)
	return Path(absolute), err
}

func homeOf(name string) (string, error) {
	if name == "" {
		return os.UserHomeDir()
	}
	account, err := user.Lookup(name)
	if err != nil {
		return "", err
	}
	return account.HomeDir, nil
}

// Duration is written as 90s or 5m. A bare number counts seconds.
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

func parseDuration(text string) (Duration, error) {
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	d, err := duration.Parse(strings.ReplaceAll(text, " ", ""))
	if err != nil || d < 0 {
		return 0, errors.New("not a duration such as 30s, 5m or 6h")
	}
	return Duration(d), nil
}

const mask = "********"

// Secret is a value that prints and marshals as a mask. In the input it is a literal, env::NAME,
// file::PATH or sensitive::KEY.
type Secret struct {
	// A pointer, because fmt skips the methods of unexported fields and then prints only an address.
	value *string
}

// NewSecret wraps value as it is.
func NewSecret(value string) Secret {
	if value == "" {
		return Secret{}
	}
	return Secret{&value}
}

// Reveal returns the value.
func (s Secret) Reveal() string {
	if s.value == nil {
		return ""
	}
	return *s.value
}

// IsZero reports whether the secret is empty.
func (s Secret) IsZero() bool { return s.value == nil }

// String returns a mask, or nothing for an empty secret.
func (s Secret) String() string {
	if s.IsZero() {
		return ""
	}
	return mask
}

// Format prints the mask for every verb.
func (s Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, s.String()) }

// MarshalText gives JSON and YAML the mask.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }
