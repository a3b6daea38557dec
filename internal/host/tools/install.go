package tools

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/download"
	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/host"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

//go:embed install.sh
var installScript string

// The exit statuses of install.sh.
const (
	exitLeaveToLaptop = 69
	exitDoesNotRun    = 70
)

// An installation puts one tool on one node.
type installation struct {
	tool
	fetcher host.Fetcher
	// sha256 is the published checksum of the download.
	sha256  string
	staging string
}

func install(ctx context.Context, fetcher host.Fetcher, t tool) error {
	list, nodeIsOnline, err := fetcher.Small(ctx, t.checksumURL)
	if err != nil {
		return err
	}
	sum, found := FindChecksum(string(list), path.Base(t.source()))
	if !found {
		return fail.Hint(fmt.Errorf("%s holds no SHA-256 for %s", download.Redact(t.checksumURL), path.Base(t.source())),
			"Set tools.%s.checksum_url to a file with that checksum.", t.name)
	}
	i := installation{t, fetcher, sum, path.Join(directory, "."+t.name+".staging-"+rand.Text())}
	if nodeIsOnline {
		err := i.stages(ctx, "prepare; download; commit")
		if exit, ran := errors.AsType[*ssh.ExitError](err); !ran || exit.Code != exitLeaveToLaptop {
			return err
		}
		step.Logf(ctx, "the node cannot fetch %s: %s", t.source(), host.Scrub(err.Error()))
	}
	return i.fromLaptop(ctx)
}

// FindChecksum reads a bare hash, or lines of a hash and a file name as sha256sum writes them.
func FindChecksum(list, name string) (string, bool) {
	list = strings.TrimSpace(strings.TrimPrefix(list, "\ufeff"))
	if download.IsSHA256(list) {
		return strings.ToLower(list), true
	}
	for line := range strings.Lines(list) {
		fields := strings.Fields(line)
		if len(fields) == 2 && download.IsSHA256(fields[0]) && path.Base(strings.TrimPrefix(fields[1], "*")) == name {
			return strings.ToLower(fields[0]), true
		}
	}
	return "", false
}

func (i installation) stages(ctx context.Context, stages string) error {
	command := i.fetcher.Command(i.url, hashScript+installScript+stages, map[string]string{
		"tool": i.name, "directory": directory, "staging": i.staging, "sha256": i.sha256,
		"member": i.member(), "trial": i.trial, "record": i.record(),
		"leave_to_laptop": strconv.Itoa(exitLeaveToLaptop), "does_not_run": strconv.Itoa(exitDoesNotRun),
	})
	command.OnLine = func(line string) {
		if size := host.ParseLines(line).Int("progress"); size > 0 {
			step.Progress(ctx, "downloading "+i.name, size, 0)
		}
	}
	_, err := i.fetcher.Node.SSH.Run(ctx, command)
	if exit, ran := errors.AsType[*ssh.ExitError](err); ran && exit.Code == exitDoesNotRun {
		return fail.Hint(fmt.Errorf("the file from %s does not run on this node: %s", i.source(), strings.TrimSpace(exit.Stderr)),
			"Check that tools.%s.url gives a Linux %s program, and that %s is not mounted noexec.", i.name, i.arch, directory)
	}
	return err
}

func (i installation) fromLaptop(ctx context.Context) error {
	cached, err := i.fetcher.Laptop.File(ctx, download.Request{URL: i.url, SHA256: i.sha256})
	if err != nil {
		return err
	}
	file, err := os.Open(cached)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	program, size, err := i.unpack(file)
	if err != nil {
		return fail.Hint(fmt.Errorf("reading %s from %s: %w", i.member(), i.source(), err), "Check tools.%s.url.", i.name)
	}
	if err := i.stages(ctx, "prepare"); err != nil {
		return err
	}
	err = i.fetcher.Node.SSH.Upload(ctx, ssh.Upload{
		Path: path.Join(i.staging, i.name), Content: program, Size: size, Root: true,
		Progress: func(sent int64) { step.Progress(ctx, "uploading "+i.name, sent, size) },
	})
	if err != nil {
		return err
	}
	return i.stages(ctx, "commit")
}

// unpack works on the laptop because minimal Red Hat images have no tar.
func (i installation) unpack(file *os.File) (program io.Reader, size int64, err error) {
	if i.member() == "" {
		info, err := file.Stat()
		if err != nil {
			return nil, 0, err
		}
		return file, info.Size(), nil
	}
	plain, err := gzip.NewReader(file)
	if err != nil {
		return nil, 0, err
	}
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil, 0, errors.New("the archive has no such file")
		case err != nil:
			return nil, 0, err
		case path.Clean(header.Name) == i.member():
			return archive, header.Size, nil
		}
	}
}
