package config

import (
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/bootstrap-k8s/bootstrap/internal/backup"
	"github.com/bootstrap-k8s/bootstrap/internal/base/lazy"
)

// A Bucket is a folder in an S3 bucket, and the way to it. The credentials are found as the AWS tools find them.
type Bucket struct {
	URL       string `yaml:"url" doc:"The bucket and a folder in it, as s3://BUCKET/FOLDER."`
	Endpoint  string `yaml:"endpoint" doc:"The URL of a store other than AWS."`
	Region    string `yaml:"region" doc:"The bucket's region. Default: that of your AWS settings, or us-east-1."`
	CAFile    Path   `yaml:"ca_file" doc:"The root CA that the store's certificate chains to, if that is a private one. In PEM."`
	PathStyle *bool  `yaml:"path_style" doc:"Puts the bucket's name in the path, and not in the host name. Default: true with an endpoint."`
}

// Place returns the bucket's name, and the folder in it without a slash at either end.
func (b *Bucket) Place() (name, folder string) {
	name, folder, _ = strings.Cut(strings.TrimPrefix(b.URL, "s3://"), "/")
	return name, folder
}

// State is the bucket through which a team shares its state directories.
type State struct {
	Bucket     `yaml:",inline"`
	Recipients []string `yaml:"recipients" doc:"The public keys of all who may open the state: age's, or ssh-ed25519 and ssh-rsa lines."`
}

var (
	bucketName   = lazy.Regexp(`^[A-Za-z0-9][\w.-]{1,253}[A-Za-z0-9]$`)
	bucketFolder = regexp.MustCompile(`^(/[\w=+-][\w.=+-]*)*$`)
	regionName   = lazy.Regexp(`^[A-Za-z0-9-]{0,63}$`)
)

const (
	// maxBucketFolder leaves room for our own names in the 1024 bytes of a key.
	maxBucketFolder = 800
	maxRecipients   = 200
)

func (l *loader) resolveBucket(b *Bucket) {
	const urlHint = "Write it like s3://acme-infra/bootstrap. The address of a store other than AWS goes in endpoint."
	scheme, rest, _ := strings.Cut(strings.TrimSpace(b.URL), "://")
	rest = strings.TrimRight(rest, "/")
	switch name, _, _ := strings.Cut(rest, "/"); {
	case scheme == "":
		l.reject(&b.URL, urlHint, "url is missing")
	case !strings.EqualFold(scheme, "s3") || !bucketName().MatchString(name):
		l.reject(&b.URL, urlHint, "not the URL of an S3 bucket") // it is not quoted, since it may hold a password
	case len(rest) > maxBucketFolder || !bucketFolder.MatchString(rest[len(name):]):
		l.reject(&b.URL, "Use letters, digits and - _ . = + with single slashes between them, and start no part with a dot.",
			"the folder cannot be used, or has more than %d characters", maxBucketFolder)
	}
	b.URL = "s3://" + rest
	if b.Region = strings.TrimSpace(b.Region); !regionName().MatchString(b.Region) {
		l.reject(&b.Region, "Write it like eu-central-1.", "%+q is not the name of a region", b.Region)
	}
	if b.Endpoint == "" {
		return
	}
	b.Endpoint = withScheme("https", b.Endpoint)
	if u, ok := l.checkURL(&b.Endpoint, b.Endpoint, "https", "http"); ok && *u != (url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}) {
		l.reject(&b.Endpoint, "Give the credentials as for the AWS tools, such as in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
			"an endpoint has no user, password or query")
	}
}

func (l *loader) resolveState(doc *document) {
	s := doc.State
	if s == nil {
		return
	}
	l.enclosing = l.originOf(&doc.State)
	l.resolveBucket(&s.Bucket)
	l.resolveRecipients(&s.Recipients, "the state")
	l.state = s
}

func (l *loader) resolveRecipients(given *[]string, what string) {
	var keys []string
	faults := l.faults
	for i, text := range *given {
		for line := range strings.Lines(text) { // an item may be a pasted file of keys
			if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") {
				continue
			}
			// The line is not quoted, since it may be a private key given by mistake.
			if _, err := backup.ParseRecipients([]string{line}); err != nil {
				l.reject(&(*given)[i], "Give the age1... line that age-keygen prints, or one ssh-ed25519 or ssh-rsa line.",
					"not a public key that age can encrypt for")
			} else if words := strings.Fields(line); len(words) > 1 && (strings.HasPrefix(words[0], "age1") || severalKeys().MatchString(line)) {
				l.reject(&(*given)[i], "Make each an item of the list.", "one item has several keys")
			}
			keys = append(keys, line)
		}
	}
	*given = slices.Compact(slices.Sorted(slices.Values(keys)))
	switch {
	case l.faults > faults:
	case len(keys) == 0:
		l.reject(given, "List the public key of each person and CI job: `age-keygen` makes one, and a line of ~/.ssh/id_ed25519.pub will do.",
			"nobody could open %s, since there are no recipients", what)
	case len(keys) > maxRecipients:
		l.reject(given, "Let those who need the clusters, and not their keys, use `bootstrap access grant`.",
			"more than the limit of %d recipients", maxRecipients)
	default:
		recipients, _ := backup.ParseRecipients(keys) // each was read above
		if _, err := age.Encrypt(io.Discard, recipients...); err != nil {
			l.reject(given, "Use post-quantum keys for everyone, or for nobody.", "%v", err)
		}
	}
}

// severalKeys matches a second key where an SSH key has its comment, and where it would be dropped unseen.
var severalKeys = lazy.Regexp(`.[\s,](ssh-\w+ AAAA|age1[a-z0-9]{50})`)
