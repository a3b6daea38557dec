package rke2

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/download"
	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/host"
	"github.com/bootstrap-k8s/bootstrap/internal/host/tools"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// The exit statuses of stage.sh.
const (
	exitLeaveToLaptop = 69
	exitWrongRelease  = 70
)

// A staging brings one release onto one node, beside the one that runs.
type staging struct {
	host.Fetcher
	version, url, sha256 string
	// attempt keeps a script that has outlived its connection out of this one's files.
	attempt string
}

func releaseURLs(cluster *config.Cluster, arch string) (tarball, checksums string) {
	fill := strings.NewReplacer("{version}", strings.ReplaceAll(cluster.EngineVersion, "+", "%2B"), "{arch}", arch)
	return fill.Replace(cluster.Tools.RKE2.URL), fill.Replace(cluster.Tools.RKE2.ChecksumURL)
}

func (k kubernetes) stage(ctx context.Context, m *machine) error {
	version := k.Cluster.EngineVersion
	if m.seen.Get("staged") == version {
		return nil
	}
	arch, err := host.ParseSystem(m.seen).Arch()
	if err != nil {
		return err
	}
	tarball, checksums := releaseURLs(k.Cluster, arch)
	s := staging{Fetcher: host.Fetcher{Node: m.Node, Proxy: k.Proxy, Laptop: k.Downloads}, version: version, url: tarball, attempt: rand.Text()}
	if err := s.fetch(ctx, checksums); err != nil {
		return fmt.Errorf("fetching RKE2 %s for %s: %w", version, m.Name, err)
	}
	return nil
}

func (s staging) fetch(ctx context.Context, checksumURL string) error {
	list, nodeIsOnline, err := s.Small(ctx, checksumURL)
	if err != nil {
		return err
	}
	name := path.Base(download.Redact(s.url))
	var found bool
	if s.sha256, found = tools.FindChecksum(string(list), name); !found {
		return fail.Hint(fmt.Errorf("%s holds no SHA-256 for %s", download.Redact(checksumURL), name), "Set tools.rke2.checksum_url to a file with that checksum.")
	}
	if nodeIsOnline {
		_, err := s.stages(ctx, "prepare", "download", "unpack")
		if exit, ran := errors.AsType[*ssh.ExitError](err); !ran || exit.Code != exitLeaveToLaptop {
			return err
		}
		step.Logf(ctx, "%s cannot fetch %s: %s", s.Node.Name, download.Redact(s.url), host.Scrub(err.Error()))
	}
	return s.fromLaptop(ctx)
}

func (s staging) stages(ctx context.Context, stages ...string) (host.Lines, error) {
	command := s.Command(s.url, script("stage", stages...), map[string]string{
		"version": s.version, "sha256": s.sha256, "attempt": s.attempt, "unit": unitOf(s.Node),
		"leave_to_laptop": strconv.Itoa(exitLeaveToLaptop), "wrong_release": strconv.Itoa(exitWrongRelease),
	})
	command.OnLine = func(line string) {
		if size := host.ParseLines(line).Int("progress"); size > 0 {
			step.Progress(ctx, "downloading RKE2 on "+s.Node.Name, size, 0)
		}
	}
	seen, err := s.Node.Query(ctx, command)
	if exit, ran := errors.AsType[*ssh.ExitError](err); ran && exit.Code == exitWrongRelease {
		return nil, fail.Hint(fmt.Errorf("%s is not a tarball of that release: %s", download.Redact(s.url), strings.TrimSpace(exit.Stderr)),
			"Check that tools.rke2.url gives rke2.linux-ARCH.tar.gz, and that /usr/local or /opt has room and is not mounted noexec.")
	}
	return seen, err
}

func (s staging) fromLaptop(ctx context.Context) error {
	cached, err := s.Laptop.File(ctx, download.Request{URL: s.url, SHA256: s.sha256})
	if err != nil {
		return err
	}
	tarball, err := os.Open(cached)
	if err != nil {
		return err
	}
	defer func() { _ = tarball.Close() }()
	info, err := tarball.Stat()
	if err != nil {
		return err
	}
	prepared, err := s.stages(ctx, "prepare")
	if err != nil {
		return err
	}
	err = s.Node.SSH.Upload(ctx, ssh.Upload{Path: prepared.Get("tarball"), Content: tarball, Size: info.Size(), Root: true,
		Progress: func(sent int64) { step.Progress(ctx, "uploading RKE2 to "+s.Node.Name, sent, info.Size()) }})
	if err == nil {
		_, err = s.stages(ctx, "unpack")
	}
	return err
}
