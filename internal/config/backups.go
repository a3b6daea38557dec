package config

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Backups has the servers of a cluster back it up to a bucket by themselves.
type Backups struct {
	Bucket          `yaml:",inline"`
	Every           Duration `yaml:"every" doc:"The time between two backups, from 1m to 720h. Default: 6h."`
	Keep            int      `yaml:"keep" doc:"How many of them stay in the bucket. Default: 28."`
	Recipients      []string `yaml:"recipients" doc:"The public keys of all who may open them, as under state. Default: those of state."`
	AccessKeyID     Secret   `yaml:"access_key_id" config:"public" doc:"The access key of the servers, and of this machine. Default: the servers use their instance role, and this machine your AWS settings."`
	SecretAccessKey Secret   `yaml:"secret_access_key" doc:"Its secret."`
}

const (
	minBackupInterval, maxBackupInterval = Duration(time.Minute), Duration(720 * time.Hour)
	maxKeptBackups                       = 10000
)

func (r *resolver) resolveBackups() {
	r.refuseBare("backups", "backups.every", "backups.keep", "backups.recipients", "backups.access_key_id", "backups.secret_access_key")
	b := r.c.Backups
	if b == nil {
		return
	}
	r.resolveBucket(&b.Bucket)
	if s := r.state; s != nil && s.Endpoint == b.Endpoint && (strings.HasPrefix(s.URL+"/", b.URL+"/") || strings.HasPrefix(b.URL+"/", s.URL+"/")) {
		r.reject(&b.URL, "Give each a folder beside the other's, or a bucket of its own.",
			"it overlaps state.url, and the servers must not be able to change the state")
	}
	if b.PathStyle != nil && *b.PathStyle != (b.Endpoint != "") {
		r.reject(&b.PathStyle, "Remove it.", "the servers put the bucket's name in the path with an endpoint, and in the host name without")
	}
	if r.tree.Get("backups", "every") == nil {
		b.Every = Duration(6 * time.Hour)
	} else if b.Every < minBackupInterval || b.Every > maxBackupInterval {
		r.reject(&b.Every, "Give a time from 1m to 720h, with its unit.", "%s cannot be the time between backups", b.Every)
	}
	if r.tree.Get("backups", "keep") == nil {
		b.Keep = 28
	} else if b.Keep < 1 || b.Keep > maxKeptBackups {
		r.reject(&b.Keep, "Give a number from 1 to 10000.", "%d backups cannot be kept", b.Keep)
	}
	if r.tree.Get("backups", "recipients") == nil && r.state != nil {
		b.Recipients = r.state.Recipients
	} else {
		r.resolveRecipients(&b.Recipients, "the backups")
	}
	if slices.ContainsFunc(b.Recipients, func(key string) bool { return strings.HasPrefix(key, "age1pq1") }) {
		r.reject(&b.Recipients, "Give backups recipients of its own, of another kind.",
			"a post-quantum key cannot be mixed with the state directory's and the SSH key, which also open backups")
	}
	for _, key := range []*Secret{&b.AccessKeyID, &b.SecretAccessKey} {
		if remark := r.remarks[key]; remark == oneColonRemark || remark == shellVariableRemark {
			r.reject(key, "", "not taken for an access key")
		}
	}
	b.AccessKeyID, b.SecretAccessKey = withoutSpace(b.AccessKeyID), withoutSpace(b.SecretAccessKey)
	if b.AccessKeyID.IsZero() != b.SecretAccessKey.IsZero() && !r.failed[&b.AccessKeyID] && !r.failed[&b.SecretAccessKey] {
		r.reject(&b.AccessKeyID, "Give both access_key_id and secret_access_key, or neither for an instance role.", "the access key is not whole")
	}
	published := BackupTools()
	r.resolveBackupTool(&r.c.Tools.Age, published.Age)
	r.resolveBackupTool(&r.c.Tools.S5cmd, published.S5cmd)
}

// withoutSpace drops the space that a key picks up when it is pasted.
func withoutSpace(s Secret) Secret {
	if text := strings.TrimSpace(s.Reveal()); text != s.Reveal() {
		return NewSecret(text)
	}
	return s
}

// A backupTool is a Tool in the catalogue, with its publisher's habits.
type backupTool struct {
	Tool      `yaml:",inline"`
	Packaging Packaging `yaml:"packaging"`
}

// Packaging is how a publisher's download differs from the usual one.
type Packaging struct {
	// Member is the program's place in the archive, and AMD64 what the publisher calls that CPU type.
	Member string `yaml:"member"`
	AMD64  string `yaml:"amd64"`
	// SHA256 stands in for a checksum file that is not published.
	SHA256 struct {
		AMD64 string `yaml:"amd64"`
		ARM64 string `yaml:"arm64"`
	} `yaml:"sha256"`
}

// KnownSHA256 returns the download's checksum if it has no ChecksumURL, and otherwise "".
func (t Tool) KnownSHA256(arch string) string {
	if t.ChecksumURL != "" {
		return ""
	}
	return map[string]string{"amd64": t.Packaging.SHA256.AMD64, "arm64": t.Packaging.SHA256.ARM64}[arch]
}

// BackupTools returns age and s5cmd as their publishers have them.
func BackupTools() Tools {
	listed := versions().BackupTools
	tools := Tools{Age: listed.Age.Tool, S5cmd: listed.S5cmd.Tool}
	tools.Age.Packaging, tools.S5cmd.Packaging = listed.Age.Packaging, listed.S5cmd.Packaging
	return tools
}

func (r *resolver) resolveBackupTool(tool *Tool, published Tool) {
	tool.Packaging = published.Packaging
	if r.resolveTool(tool, published) && tool.Version != published.Version && cmp.Or(tool.ChecksumURL, published.ChecksumURL) == "" {
		r.reject(&tool.Version, "Put its checksum in a file of your own, and name that in checksum_url.",
			"the checksum of %s is not published, and bootstrap knows only that of %s", tool.Version, published.Version)
	}
}
