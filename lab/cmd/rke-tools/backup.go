package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const backupDir = "/backup"

// snapshot is the name of a snapshot.
type snapshot string

func (s snapshot) file() string      { return filepath.Join(backupDir, string(s)) }
func (s snapshot) archive() string   { return s.file() + ".zip" }
func (s snapshot) stateFile() string { return "/etc/kubernetes/" + string(s) + ".rkestate" }

// options are the flags that RKE passes for local snapshots.
type options struct {
	name, endpoints, localEndpoint string
	cacert, cert, key              string
	creation, retention            time.Duration
	once, cleanup                  bool
}

func parse(args []string) (options, error) {
	var o options
	if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--s3-") }) {
		return o, errors.New("the lab's rke-etcd-backup does not provide S3")
	}
	flags := flag.NewFlagSet("etcd-backup", flag.ContinueOnError)
	flags.StringVar(&o.name, "name", "", "the snapshot")
	flags.StringVar(&o.endpoints, "endpoints", "127.0.0.1:2379", "etcd's address")
	flags.StringVar(&o.localEndpoint, "local-endpoint", "", "the host that serves the snapshot")
	flags.StringVar(&o.cacert, "cacert", "", "the cluster's CA")
	flags.StringVar(&o.cert, "cert", "", "this node's certificate")
	flags.StringVar(&o.key, "key", "", "this node's key")
	flags.DurationVar(&o.creation, "creation", 5*time.Minute, "time between recurring snapshots")
	flags.DurationVar(&o.retention, "retention", 24*time.Hour, "how long recurring snapshots stay")
	flags.BoolVar(&o.once, "once", false, "save one snapshot and exit")
	flags.BoolVar(&o.cleanup, "cleanup", false, "delete only the unpacked copy")
	err := flags.Parse(args)
	return o, err
}

func backup(ctx context.Context, args []string) error {
	if len(args) < 2 || args[0] != "etcd-backup" {
		return errors.New("usage: rke-etcd-backup etcd-backup save|serve|download|extractstatefile|delete FLAGS")
	}
	o, err := parse(args[2:])
	if err != nil {
		return err
	}
	switch command, s := args[1], snapshot(o.name); {
	case command == "save" && (o.creation <= 0 || o.retention <= 0):
		return errors.New("--creation and --retention must be above zero")
	case command == "save" && (o.cacert == "" || o.cert == "" || o.key == ""):
		return errors.New("save needs --cacert, --cert and --key")
	case command == "save" && !o.once:
		saveForever(ctx, o)
		return nil
	case s == "":
		return errors.New("--name is missing")
	case command == "save":
		return save(ctx, o, s)
	case command == "serve":
		return serve(o, s)
	case command == "download":
		return download(ctx, o, s)
	case command == "extractstatefile":
		return unpack(s.archive(), s.stateFile(), "/tmp/cluster.rkestate")
	case command == "delete":
		return remove(s, o.cleanup)
	default:
		return fmt.Errorf("no such command: %s", command)
	}
}

// saveForever takes its first snapshot after one period, not at the start.
func saveForever(ctx context.Context, o options) {
	for now := range time.Tick(o.creation) {
		err := save(ctx, o, snapshot(now.Format(time.RFC3339)+"_etcd"))
		if err == nil {
			err = expire(now.Add(-o.retention))
		}
		if err != nil {
			log.Print(err)
		}
	}
}

// save moves a new snapshot, and the state file if RKE left one for it, into an archive.
func save(ctx context.Context, o options, s snapshot) error {
	etcdctl := exec.CommandContext(ctx, "etcdctl", "--endpoints", o.endpoints, "--cacert", o.cacert, "--cert", o.cert, "--key", o.key,
		"--command-timeout=1m", "snapshot", "save", s.file())
	if output, err := etcdctl.CombinedOutput(); err != nil {
		return fmt.Errorf("etcdctl: %w: %s", err, output)
	}
	files := []string{s.file()}
	if exists(s.stateFile()) {
		files = append(files, s.stateFile())
	}
	if err := pack(s.archive(), files); err != nil {
		return err
	}
	log.Printf("saved %s", s.archive())
	return errors.Join(os.Remove(s.file()), os.RemoveAll(s.stateFile()))
}

// expire goes by the time in a file's name, so that named snapshots stay.
func expire(before time.Time) error {
	entries, err := os.ReadDir(backupDir)
	for _, entry := range entries {
		prefix, _, _ := strings.Cut(entry.Name(), "_")
		if taken, notTime := time.Parse(time.RFC3339, prefix); notTime == nil && taken.Before(before) {
			err = errors.Join(err, os.Remove(filepath.Join(backupDir, entry.Name())))
		}
	}
	return err
}

// remove deletes a snapshot or, for a cleanup, its unpacked copy unless that is the only one.
func remove(s snapshot, cleanup bool) error {
	switch {
	case !cleanup:
		return errors.Join(os.RemoveAll(s.archive()), os.RemoveAll(s.file()))
	case exists(s.archive()):
		return os.RemoveAll(s.file())
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
