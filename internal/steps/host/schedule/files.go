package schedule

import (
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/backup"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
)

//go:embed backup.sh
var backupScript string

const (
	// Unit is the name of the service and of its timer.
	Unit   = "bootstrap-backup"
	folder = "/etc/" + Unit
	// scriptFile holds the settings and the sealed files too, so that one rename changes them all.
	scriptFile  = folder + "/backup.sh"
	stagedFile  = scriptFile + ".new"
	serviceFile = "/etc/systemd/system/" + Unit + ".service"
	timerFile   = "/etc/systemd/system/" + Unit + ".timer"

	header        = "# Written by bootstrap, which undoes changes to this file.\n"
	formatVersion = 1
)

// Settings are what the configuration decides.
type Settings struct {
	URL             string            `json:"url"`
	Endpoint        string            `json:"endpoint,omitempty"`
	Region          string            `json:"region,omitempty"`
	CA              string            `json:"ca,omitempty"`
	AccessKeyID     string            `json:"access_key_id,omitempty"`
	SecretAccessKey string            `json:"secret_access_key,omitempty"`
	Proxy           map[string]string `json:"proxy,omitempty"`
	Every           time.Duration     `json:"every"`
	Keep            int               `json:"keep"`
	Recipients      []string          `json:"recipients"`
}

// tick is how often a server looks into the bucket.
func (s Settings) tick() time.Duration {
	return min(max(s.Every/12, 10*time.Second), 5*time.Minute).Truncate(time.Second)
}

// dueAfter leaves the backup to the servers of a lower rank for a while, so that as a rule only one takes it.
func (s Settings) dueAfter(rank int) time.Duration {
	return s.Every - s.tick()/2 + 2*time.Duration(rank)*s.tick()
}

// OverdueAfter is the age of the newest backup from which one has been missed, even by the server of the third rank.
func OverdueAfter(every time.Duration) time.Duration { return every + min(every, time.Hour) }

// A record is the part of a script that bootstrap reads back.
type record struct {
	Version   int      `json:"version"`
	ClusterID string   `json:"cluster_id"`
	Series    string   `json:"series"`
	Settings  Settings `json:"settings"`
}

// A sealedFile is a member of the backups that the servers cannot read.
type sealedFile struct {
	// digest is of the content and the recipients, since the encrypted text is never the same twice.
	digest, base64 string
}

// checksum is of the encrypted text. Only a recipient could otherwise tell that it is cut short or changed.
func (f sealedFile) checksum() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(f.base64))) }

func digestOf(content []byte, recipients []string) string {
	return fmt.Sprintf("%x", sha256.Sum256(slices.Concat([]byte(strings.Join(recipients, "\n")+"\x00"), content)))
}

var (
	recordLine = regexp.MustCompile(`(?m)^# record (.*)$`)
	sealedLine = regexp.MustCompile(`(?m)^sealed (\S+)` + regexp.QuoteMeta(backup.SealedSuffix) + ` ([0-9a-f]{64}):([0-9a-f]{64}) ([A-Za-z0-9+/=]+)$`)
)

// parseScript returns the zero record for a text that has none, and leaves out a sealed file that is damaged.
func parseScript(text string) (r record, sealed map[string]sealedFile) {
	if line := recordLine.FindStringSubmatch(text); line != nil && json.Unmarshal([]byte(line[1]), &r) != nil {
		r = record{Version: r.Version}
	}
	sealed = map[string]sealedFile{}
	for _, line := range sealedLine.FindAllStringSubmatch(text, -1) {
		if f := (sealedFile{line[2], line[4]}); f.checksum() == line[3] {
			sealed[line[1]] = f
		}
	}
	return r, sealed
}

type file struct {
	path string
	mode fs.FileMode
	text string
}

// A blueprint is all that decides the servers' files.
type blueprint struct {
	record
	cluster, kubernetes string
	engine              Engine
	sealed              map[string]sealedFile
}

func (b blueprint) files(rank int, caSHA256 string) []file {
	return []file{
		{scriptFile, 0o600, b.script(rank, caSHA256)},
		{serviceFile, 0o644, serviceText},
		{timerFile, 0o644, fmt.Sprintf(timerText, int(b.Settings.tick().Seconds()))},
	}
}

func (b blueprint) script(rank int, caSHA256 string) string {
	s := b.Settings
	var text, sealed strings.Builder
	recorded, _ := json.Marshal(b.record) // it has only text and numbers
	fmt.Fprintf(&text, "#!/bin/sh\n%s# record %s\n", header, recorded)
	for _, name := range slices.Sorted(maps.Keys(b.sealed)) {
		f := b.sealed[name]
		fmt.Fprintf(&sealed, "\nsealed %s%s %s:%s %s\n", name, backup.SealedSuffix, f.digest, f.checksum(), f.base64)
	}
	for _, v := range [][2]string{
		{"cluster", b.cluster}, {"cluster_id", b.ClusterID}, {"series", b.Series}, {"kubernetes", b.kubernetes},
		{"ca_file", b.engine.CAFile}, {"ca_sha256", caSHA256}, {"database", b.engine.Database},
		{"url", s.URL}, {"store_ca", s.CA}, {"keep", strconv.Itoa(s.Keep)}, {"due_after", strconv.Itoa(int(s.dueAfter(rank).Seconds()))},
		{"backup_version", strconv.Itoa(backup.SealedVersion)}, {"recipients", strings.Join(s.Recipients, "\n")}, {"sealed", sealed.String()},
	} {
		fmt.Fprintf(&text, "%s=%s\n", v[0], ssh.Quote(v[1]))
	}
	// Without root's own AWS files, a run over SSH finds the same credentials as the timer's.
	env := map[string]string{"S3_ENDPOINT_URL": s.Endpoint, "AWS_REGION": s.Region, "AWS_ACCESS_KEY_ID": s.AccessKeyID,
		"AWS_SECRET_ACCESS_KEY": s.SecretAccessKey, "AWS_CONFIG_FILE": "/dev/null", "AWS_SHARED_CREDENTIALS_FILE": "/dev/null"}
	maps.Copy(env, s.Proxy)
	text.WriteString("store_settings() {\n")
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if env[name] != "" {
			fmt.Fprintf(&text, "\texport %s=%s\n", name, ssh.Quote(env[name]))
		}
	}
	fmt.Fprintf(&text, "}\nsnapshot() (\n%s\n)\n%s", b.engine.Snapshot, backupScript)
	return text.String()
}

const serviceText = header + `[Unit]
Description=Backs the Kubernetes cluster up to its bucket, if that is due
Wants=network-online.target
After=network-online.target

[Service]
Type=oneshot
ExecStart=/bin/sh ` + scriptFile + ` due
TimeoutStartSec=2h
Nice=10
`

const timerText = header + `[Unit]
Description=Looks whether a backup of the Kubernetes cluster is due

[Timer]
OnActiveSec=%[1]d
OnUnitInactiveSec=%[1]d
AccuracySec=1

[Install]
WantedBy=timers.target
`
