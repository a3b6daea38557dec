package sshconfig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	maxIncludeDepth = 16 // as in OpenSSH
	maxIncludes     = 10000
)

// Config is a configuration file and the files it includes. The zero value is
// an empty one. It is not safe for concurrent use.
type Config struct {
	main     []directive
	included map[string][]directive
}

// Load reads a configuration. Included files are read when a host needs them.
func Load(path string) (*Config, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	return &Config{main: parse(path, text), included: map[string][]directive{}}, nil
}

// Query names a host. User and Port, if given, win over the file, as they do on
// ssh's command line; DefaultUser applies when neither has a user.
type Query struct {
	Host, User, DefaultUser string
	Port                    int
}

// Lookup returns the settings for a host. The first value of each one wins.
func (c *Config) Lookup(ctx context.Context, q Query) (Settings, error) {
	l := &lookup{config: c, query: q, values: map[string][]directive{}}
	if err := l.walk(ctx, c.main, 0); err != nil {
		return Settings{}, err
	}
	if l.wantsFinal {
		l.final = true
		if err := l.walk(ctx, c.main, 0); err != nil {
			return Settings{}, err
		}
	}
	return l.settings()
}

// A lookup collects the lines that apply to one host.
type lookup struct {
	config   *Config
	query    Query
	values   map[string][]directive
	includes int

	wantsFinal bool // a "Match final" asks for a second pass,
	final      bool // in which Host lines see the resolved name
}

func (l *lookup) walk(ctx context.Context, directives []directive, depth int) error {
	active := true
	for i, d := range directives {
		var err error
		switch {
		case d.keyword == "host":
			patterns, _ := words(d.rest)
			active = Matches(patterns, l.hostForPatterns())
		case d.keyword == "match":
			empty := i+1 == len(directives) || startsBlock(directives[i+1].keyword)
			active, err = l.match(ctx, d, empty)
		case !active:
		case d.keyword == "include":
			err = l.include(ctx, d, depth)
		default:
			l.add(d)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *lookup) add(d directive) {
	key := d.keyword
	switch key {
	case "proxyjump", "proxycommand":
		key = "proxy" // whichever comes first shuts out the other
	case "hostname":
		if l.final {
			return
		}
	}
	l.values[key] = append(l.values[key], d)
}

func (l *lookup) hostForPatterns() string {
	if l.final {
		return l.tokens().HostName
	}
	return l.query.Host
}

func (l *lookup) include(ctx context.Context, d directive, depth int) error {
	patterns, err := words(d.rest)
	if err != nil {
		return d.wrap(err)
	}
	for _, pattern := range patterns {
		for _, path := range l.glob(pattern) {
			if l.includes++; depth == maxIncludeDepth || l.includes > maxIncludes {
				return d.wrap(fmt.Errorf("more than %d levels or %d files; does a file include itself?", maxIncludeDepth, maxIncludes))
			}
			directives, err := l.config.read(path)
			if err != nil {
				return d.wrap(err)
			}
			if err := l.walk(ctx, directives, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// glob lists the files that an Include pattern names, in order.
func (l *lookup) glob(pattern string) []string {
	if expanded, err := l.tokens().path(pattern); err == nil {
		pattern = expanded
	}
	if !filepath.IsAbs(pattern) {
		pattern = ExpandHome("~/.ssh/" + pattern)
	}
	paths, _ := filepath.Glob(pattern) // a malformed pattern names nothing
	return slices.DeleteFunc(paths, func(path string) bool {
		// A shell's * skips dot files, such as an editor's swap file.
		hidden := strings.HasPrefix(filepath.Base(path), ".") && !strings.HasPrefix(filepath.Base(pattern), ".")
		info, err := os.Stat(path)
		return hidden || errors.Is(err, os.ErrNotExist) || err == nil && info.IsDir()
	})
}

func (c *Config) read(path string) ([]directive, error) {
	if directives, ok := c.included[path]; ok {
		return directives, nil
	}
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	c.included[path] = parse(path, text)
	return c.included[path], nil
}
