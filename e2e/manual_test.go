//go:build slow

package e2e

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab"
	"github.com/bootstrap-k8s/bootstrap/lab/s3test"
)

var transcripts = flag.String("transcripts", "", "a folder in which the TestTheTaskPages tests write each page's commands with their whole output")

// The public keys on the pages. Nobody has their private keys, so the test puts its own in their place.
const (
	aliceOnPage    = "AAAAC3NzaC1lZDI1NTE5AAAAIOfv5XEF/yFwv6TQh+Bk7HuTq0PkYA35X9K6VSfhkt6f"
	recoveryOnPage = "age1mruaq56mrl7mukdjt2sckz9k6aklzwf2tkyxdkf4jqekfvls7eqsrtfzfe"
	ciOnPage       = "age1e7j3ck96m6mmg4jfyc92rvefc7p2738efhxsc34p3cmnv0jl75ms564aut"
)

// TestTheTaskPages does what docs/tasks says, and compares the output. It goes on after a fault, so that one run shows many.
func TestTheTaskPages(t *testing.T) {
	r := newReader(t, "10.0.1.5", "10.0.1.6", "10.0.1.7", "10.0.2.5")
	r.ageKey(t, "recovery.key", recoveryOnPage)
	r.ageKey(t, "ci.key", ciOnPage)
	r.openStore(t, "acme-infra", "acme-backups")
	nodes := r.lab.Nodes
	r.before = map[string]func(*testing.T){
		"bootstrap node patch --all": func(t *testing.T) {
			nodes[1].OfferDeb(t, "linux-image-amd64", "1", "", "")
			nodes[1].MustRun(t, "set -e; apt-get update; apt-get install -y linux-image-amd64")
			nodes[1].OfferDeb(t, "linux-image-amd64", "2", "", "touch /run/reboot-required")
		},
		// Without its link, the machine is as good as switched off.
		"bootstrap plan":                   func(t *testing.T) { nodes[2].MustRun(t, "ip link set "+secondInterface+" down") },
		"bootstrap node uncordon 10.0.1.7": func(t *testing.T) { nodes[2].MustRun(t, "ip link set "+secondInterface+" up") },
	}
	for _, page := range story {
		t.Run(page, func(t *testing.T) { r.follow(t, page) })
		require.FileExists(t, filepath.Join(r.home, "infra", "kube_config_mgmt.yml"), "the other pages need a cluster")
	}
}

func TestTheTaskPagesOnLeavingRKE1(t *testing.T) {
	r := newReader(t, "10.0.1.5", "10.0.1.8")
	old, successor := r.lab.Nodes[0], r.lab.Nodes[1]
	r.swaps["rancher.example.com"] = oldName
	r.lab.Point(t, oldName, old.Address)
	// With the default route on another interface, the first `up` would restart the pod network.
	old.MustRun(t, "ip route replace default via 10.0.1.1")
	r.before = map[string]func(*testing.T){
		"Look again? [y/N] ": func(t *testing.T) { r.lab.Point(t, oldName, successor.Address) },
	}
	ranchhand := r.user
	ranchhand.dir = filepath.Join(r.home, "ranchhand-output")
	require.NoError(t, os.MkdirAll(ranchhand.dir, 0o700))
	steps{t}.then("the released tools build a cluster", func(t *testing.T) {
		ranchhand.buildAsRanchhand(t)
		// Whoever first logs in to Rancher confirms its URL.
		asUser(t, old, `kubectl patch settings.management.cattle.io server-url --type merge -p '{"value": "https://`+oldName+`"}'`)
	})
	t.Run(leavingRKE1, func(t *testing.T) { r.follow(t, leavingRKE1) })
}

// A reader follows pages in a terminal on the laptop, starting in ~/infra.
type reader struct {
	user
	// swaps has the lab's text for each text on a page that the lab cannot give as it is.
	swaps map[string]string
	// labKeys has the keys that only the lab needs, by the start of the YAML block that needs them.
	labKeys map[string]string
	// before has what the world does before a command, or before the reader answers a question.
	before map[string]func(*testing.T)
}

// newReader starts a lab whose machines have the pages' addresses, on their second interface.
func newReader(t *testing.T, addresses ...string) *reader {
	r := &reader{user: start(t, lab.Options{Nodes: len(addresses), TwoInterfaces: true})}
	l := r.lab
	r.home = r.dir // which a kept lab keeps
	l.Point(t, "bastion.example.com", l.Jump.Address)
	giveAddresses(t, l.Jump, "10.0.1.1", "10.0.2.1")
	for i, node := range l.Nodes {
		giveAddresses(t, node, addresses[i])
		node.Address = addresses[i]
		// Pods that outlive their runtime hold a shutdown up for this long, which is otherwise 90 seconds.
		node.MustRun(t, "echo DefaultTimeoutStopSec=10s >>/etc/systemd/system.conf; systemctl daemon-reload")
	}
	r.mustShell(t, "mkdir -p infra .ssh; cp "+l.KeyPath+" "+l.KeyPath+".pub .ssh")
	r.write(t, ".gitconfig", "[user]\nname = alice\nemail = alice@example.com\n[init]\ndefaultBranch = main\n[core]\npager = cat\n")
	host, err := os.Hostname()
	require.NoError(t, err)
	r.swaps = map[string]string{"/home/alice": r.home, "alice@laptop": "root@" + host, aliceOnPage: strings.Fields(r.read(t, ".ssh/id_ed25519.pub"))[1]}
	return r
}

// secondInterface is shell for a machine's device that has the pages' address.
const secondInterface = "$(basename /sys/class/net/en*)"

// giveAddresses uses a unit, so that they are back after a reboot.
func giveAddresses(t *testing.T, m *lab.Machine, addresses ...string) {
	m.MustRun(t, `set -e; device=`+secondInterface+`; unit=/etc/systemd/system/addresses.service
		printf '[Unit]\nBefore=network.target ssh.service\n[Install]\nWantedBy=multi-user.target\n[Service]\nType=oneshot\nRemainAfterExit=yes\n' >$unit
		echo "ExecStart=/bin/ip -4 address flush dev $device" >>$unit
		for address in `+strings.Join(addresses, " ")+`; do echo "ExecStart=/bin/ip address add $address/24 dev $device" >>$unit; done
		systemctl daemon-reload; systemctl enable --now addresses`)
}

// ageKey makes the file that age-keygen would, unless a kept lab has it.
func (r *reader) ageKey(t *testing.T, file, onPage string) {
	if _, err := os.Stat(filepath.Join(r.home, file)); err != nil {
		key, err := age.GenerateX25519Identity()
		require.NoError(t, err)
		r.write(t, file, key.String())
	}
	key, err := age.ParseX25519Identity(r.read(t, file))
	require.NoError(t, err)
	r.swaps[onPage] = key.Recipient().String()
}

// openStore plays S3. Its objects wait in the home folder between the runs on a kept lab.
func (r *reader) openStore(t *testing.T, buckets ...string) {
	store := s3test.Start(t)
	endpoint, ca := store.InLab(t, r.lab)
	r.write(t, "store.pem", ca)
	r.env = append(s3test.Env(s3test.Writer), "BACKUP_KEY_ID="+s3test.Writer, "BACKUP_SECRET="+s3test.Secret)
	where := fmt.Sprintf("{endpoint: %q, ca_file: ~/store.pem}\n", endpoint)
	r.labKeys = map[string]string{
		"state:":   "state: " + where,
		"backups:": "backups: " + where + fmt.Sprintf("tools: {age: {checksum_url: %q}}\n", s3test.AgeChecksums),
	}
	for _, bucket := range buckets {
		_, err := store.Client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &bucket})
		require.NoError(t, err)
		if os.Getenv("BOOTSTRAP_KEEP_LAB") != "" {
			r.keepBucket(t, store.Client, bucket)
		}
	}
}

func (r *reader) keepBucket(t *testing.T, client *s3.Client, bucket string) {
	ctx, folder := context.WithoutCancel(t.Context()), filepath.Join(".buckets", bucket)
	kept, _ := os.ReadDir(filepath.Join(r.home, folder))
	for _, file := range kept {
		key, content := strings.ReplaceAll(file.Name(), "%", "/"), r.read(t, filepath.Join(folder, file.Name()))
		_, err := client.PutObject(ctx, &s3.PutObjectInput{Bucket: &bucket, Key: aws.String(key), Body: strings.NewReader(content)})
		require.NoError(t, err)
	}
	t.Cleanup(func() {
		listed, err := client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &bucket})
		require.NoError(t, err)
		for _, entry := range listed.Contents {
			object, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &bucket, Key: entry.Key})
			require.NoError(t, err)
			content, err := io.ReadAll(object.Body)
			require.NoError(t, err)
			r.write(t, filepath.Join(folder, strings.ReplaceAll(*entry.Key, "/", "%")), string(content))
		}
	})
}

func (r *reader) follow(t *testing.T, page string) {
	var whole strings.Builder
	for _, in := range instructionsOf(t, page) {
		if in.yaml != "" {
			r.edit(t, in.yaml)
			continue
		}
		if happens := r.before[in.command]; happens != nil {
			happens(t)
		}
		began := time.Now()
		printed, code := r.typeIn(t, r.forLab(in.command))
		for onPage, inLab := range r.swaps {
			printed = strings.ReplaceAll(printed, inLab, onPage)
		}
		place := fmt.Sprintf("%s.md:%d: %s", page, in.line, in.command)
		t.Logf("%s: exit code %d after %s", place, code, time.Since(began).Round(time.Second))
		faults := differences(in.shown, printed)
		if code != in.code {
			faults = append(faults, fmt.Sprintf("the exit code is %d, and not %d", code, in.code))
		}
		if len(faults) > 0 {
			t.Errorf("%s\n%s\nIt printed:\n%s", place, strings.Join(faults, "\n"), printed)
		}
		fmt.Fprintf(&whole, "$ %s\n%s", in.command, printed)
		if code != 0 {
			fmt.Fprintf(&whole, "$ echo $?\n%d\n", code)
		}
		if *transcripts != "" {
			require.NoError(t, os.MkdirAll(*transcripts, 0o755))
			require.NoError(t, os.WriteFile(filepath.Join(*transcripts, page+".txt"), []byte(whole.String()), 0o644))
		}
	}
}

func (r *reader) forLab(text string) string {
	for onPage, inLab := range r.swaps {
		text = strings.ReplaceAll(text, onPage, inLab)
	}
	return text
}

// edit writes or changes bootstrap.yaml in the shell's current folder.
func (r *reader) edit(t *testing.T, block string) {
	folder, _ := r.typeIn(t, "realpath --relative-to ~ .")
	path, blocks := filepath.Join(strings.TrimSpace(folder), "bootstrap.yaml"), []string{r.forLab(block)}
	if strings.HasPrefix(block, "version:") {
		r.write(t, path, blocks[0])
		return
	}
	if more := r.labKeys[strings.Fields(block)[0]]; more != "" {
		blocks = append(blocks, more)
	}
	for _, block := range blocks {
		file, err := edited(r.read(t, path), block)
		require.NoError(t, err)
		r.write(t, path, file)
	}
}

// question matches where bootstrap waits for "y", or for a name.
var question = regexp.MustCompile(`(?:\[y/N\]|Type (\S+) to destroy[^\n]*:) $`)

// typeIn runs a command at a terminal, and agrees to its questions. The current folder lasts to the next command.
func (r *reader) typeIn(t *testing.T, command string) (printed string, code int) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Minute)
	defer cancel()
	cmd := r.lab.Laptop(ctx, "bash", "-c", `cd "$(cat ~/.folder 2>/dev/null || echo ~/infra)" || exit; trap 'pwd >~/.folder' EXIT`+"\n"+command)
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// A dumb terminal gets each line once, and no redrawing.
	cmd.Env = slices.Concat(cmd.Env, r.env, []string{"HOME=" + r.home, "TERM=dumb", "PATH=" + filepath.Dir(binary) + ":/usr/bin:/bin", "USER=",
		"SSH_AUTH_SOCK=", "XDG_CACHE_HOME=", "XDG_CONFIG_HOME=", "RANCHER_PASSWORD=", "BOOTSTRAP_IDENTITY=", "GITHUB_ACTOR=", "GITLAB_USER_LOGIN="})
	terminal, err := pty.Start(cmd)
	require.NoError(t, err)
	defer func() { _ = terminal.Close() }()
	var screen bytes.Buffer
	// Reading ends in an error when the command has closed its side.
	for chunk := make([]byte, 4096); ; {
		n, err := terminal.Read(chunk)
		if screen.Write(chunk[:n]); err != nil {
			break
		}
		if asked := question.FindSubmatch(screen.Bytes()); asked != nil {
			if happens := r.before[string(screen.Bytes()[bytes.LastIndexByte(screen.Bytes(), '\n')+1:])]; happens != nil {
				happens(t)
			}
			_, err := fmt.Fprintln(terminal, cmp.Or(string(asked[1]), "y"))
			require.NoError(t, err)
		}
	}
	_ = cmd.Wait()
	return strings.ReplaceAll(screen.String(), "\r\n", "\n"), cmd.ProcessState.ExitCode()
}
