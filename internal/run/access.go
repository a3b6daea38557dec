package run

import (
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/certs"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/localfile"
)

// Access gathers what a person needs after `up`. It connects to nothing, and leaves out what does not exist yet.
func (r *Runner) Access(target *playbook.Playbook, hasRancher bool) report.Access {
	found := report.Access{StateDir: target.State.Root()}
	note := func(label, format string, args ...any) {
		found.Notes = append(found.Notes, [2]string{label, fmt.Sprintf(format, args...)})
	}
	kubeconfig := target.Provided.KubeconfigPath()
	_, err := os.Stat(kubeconfig)
	built, hidden := err == nil || kubeconfig == "", len(target.Hosts) > 0 && target.Hosts[0].SSH.Proxied()
	flag := ""
	if target.Drill != nil {
		flag = " --drill"
		note("Drill", "a fenced copy on %s; `bootstrap destroy --drill` takes it away", engine.List(engine.NamesOf(target.Hosts)))
	}
	if address, err := target.RancherURL(); built && hasRancher && address != "" && err == nil {
		found.URL = address
		switch tunnel := ThroughTunnel(address, target.Tunnel.RancherPort); {
		case target.Drill != nil: // the URL leads to production
			note("Rancher", "run `bootstrap tunnel --drill`, then %s", tunnel)
		case hidden:
			note("Rancher", "%s", address)
			note("", "behind the jump host: run `bootstrap tunnel`, then %s", tunnel)
		default:
			note("Rancher", "%s", address)
		}
		note("Login", "admin; `bootstrap output admin-password%s` prints the password", flag)
	}
	if built && kubeconfig != "" {
		found.Kubeconfig = kubeconfig
		note("Kubeconfig", "%s", localfile.ShortPath(found.Kubeconfig))
		if hidden {
			note("", "through `bootstrap tunnel%s`: %s", flag, KubectlThroughTunnel(target))
		}
	}
	if identity, err := target.Certificate.Identity(); err == nil && identity.Root != nil {
		found.CAFingerprint = certs.Fingerprint(identity.Root)
		note("CA", "SHA-256 %s", found.CAFingerprint)
		note("", "`bootstrap output ca%s` prints it, for your browser's trust store", flag)
	}
	hasKeys := found.Kubeconfig != "" && target.Engine != nil || found.CAFingerprint != "" && target.Certificate.Generated()
	if hasKeys && target.Drill == nil && r.session.settings == nil { // a shared state is in its bucket too
		note("Back up", "%s: it holds keys that exist nowhere else", localfile.ShortPath(found.StateDir))
	}
	return found
}

// KubectlThroughTunnel is a command line that works as it is printed, in the current folder.
func KubectlThroughTunnel(target *playbook.Playbook) string {
	return "kubectl --kubeconfig " + shellWord(localfile.ShortPath(target.Provided.KubeconfigPath())) +
		" --context " + shellWord(engine.TunnelContext(target.Name))
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return ssh.Quote(text)
}

// ThroughTunnel says how a browser reaches Rancher on a local port. Only a name can keep the certificate valid there.
func ThroughTunnel(address string, port int) string {
	parsed, err := url.Parse(address)
	if err == nil {
		if _, err := netip.ParseAddr(parsed.Hostname()); err != nil {
			return fmt.Sprintf("put `127.0.0.1 %[1]s` in your hosts file and open https://%[1]s:%[2]d", parsed.Hostname(), port)
		}
	}
	return fmt.Sprintf("open https://127.0.0.1:%d (the browser warns, since the certificate is for another address)", port)
}

// done names Rancher only if this run has seen it answer, which is what the step admin does.
func (j *job) done(results step.Results) {
	answered := slices.ContainsFunc(results, func(result step.Result) bool {
		return result.Key == step.Key{Step: "admin"} && step.Results{result}.Converged()
	})
	access := j.Access(j.target, answered)
	if j.isHop {
		access.Notes = nil // they have not changed, and an upgrade would repeat them for each hop
	}
	j.Out.Done(j.target.Name, results, time.Since(j.start), access)
}
