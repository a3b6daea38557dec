package rke2

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/base/retry"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// `secrets-encrypt rotate-keys` would be quicker. But it drops the old key while the other API servers still write
// with it, and meanwhile one disk has the only copy of the new. In three stages, every server can always read everything.
const (
	stagePrepared, stageRotated = "prepare", "rotate"
	stageReencrypting           = "reencrypt_active"

	// reencryptionTime is enough for some thousands of Secrets, of which RKE2 takes five a second.
	reencryptionTime = 30 * time.Minute
)

// An encryptionStatus is what `secrets-encrypt status` says on one server.
type encryptionStatus struct {
	Stage     string `json:"stage"`
	ActiveKey string `json:"activekey"`
	// Agreed says that every server has started with these keys.
	Agreed bool `json:"hashmatch"`
}

// ReplaceSecretsKey implements engine.Rekeyer. It goes by the stage that RKE2 itself reports.
func (d driver) ReplaceSecretsKey(ctx context.Context, api *kube.Cluster) error {
	stored, all, err := d.loadWithMachines(ctx)
	if err != nil || stored.Rekey == nil {
		return err
	}
	s, first, restarted := keySwitch{stored, all}, all.servers()[0], false
	for {
		status, err := awaitEncryption(ctx, first)
		if err != nil {
			return err
		}
		if stored.Rekey.SecretsKey == "" {
			stored.Rekey.SecretsKey = status.ActiveKey
			if err := d.save(stored); err != nil {
				return err
			}
		}
		switch begun := status.Stage == stagePrepared || status.Stage == stageRotated; {
		case !status.Agreed && restarted:
			return fail.Hint(errors.New("the servers have restarted, and still have different keys for Secrets"),
				"`rke2 secrets-encrypt status` on a server names them. Delete the Node of one that is gone, and run this again.")
		case !status.Agreed:
			err, restarted = s.restartServers(ctx, status.Stage), true
		case !begun && status.ActiveKey != stored.Rekey.SecretsKey:
			stored.Rekey = nil
			return d.save(stored)
		default:
			err, restarted = s.advance(ctx, api, first, status.Stage), false
		}
		if err != nil {
			return err
		}
	}
}

// advance gives the command that follows a stage, once every API server has that stage's keys.
func (s keySwitch) advance(ctx context.Context, api *kube.Cluster, m *machine, stage string) (err error) {
	command := map[string]string{stagePrepared: "rotate", stageRotated: "reencrypt"}[stage]
	if command == "" {
		command = "prepare"
	} else if err := parallel.EachDo(ctx, s.all.servers(), s.awaitLoaded); err != nil {
		return err
	}
	// RKE2 does this too, but only logs a Secret that a webhook refuses, and then waits for ever.
	if stage == stageRotated {
		if err := api.RewriteSecrets(ctx); err != nil {
			return err
		}
	}
	if _, err := runLocked(ctx, m.Node, script("rekey", "encrypt "+command), nil); err != nil {
		return fail.Hint(fmt.Errorf("`rke2 secrets-encrypt %s` on %s: %w", command, m.Name, err),
			"`journalctl -u rke2-server` there has the cause. Fix that, and run this again.")
	}
	return nil
}

func (s keySwitch) restartServers(ctx context.Context, stage string) error {
	for _, m := range s.all.servers() {
		step.Status(ctx, "restarting %s after the stage %s of the key for Secrets", m.Name, stage)
		if err := s.restart(ctx, m, m.seen.Get("ca-hash")); err != nil {
			return err
		}
		if err := engine.AwaitAPIOn(ctx, m.Node, s.Admin.tls()); err != nil {
			return err
		}
	}
	// A server tells its Node about its keys shortly after it has started.
	_, err := await(ctx, time.Minute, func() (string, error) {
		if status, err := awaitEncryption(ctx, s.all.servers()[0]); err != nil || status.Agreed {
			return "", err
		}
		return "the servers to agree on their keys", nil
	})
	return err
}

// awaitEncryption returns the status once no re-encryption is running.
func awaitEncryption(ctx context.Context, m *machine) (status encryptionStatus, err error) {
	read := func() error {
		seen, err := run(ctx, m.Node, script("rekey", "encryption_status"), nil)
		if err != nil {
			return fail.Transient(fmt.Errorf("`rke2 secrets-encrypt status` on %s: %w", m.Name, err))
		}
		text, _ := base64.StdEncoding.DecodeString(seen.Get("status")) // what is cut short fails to parse
		if status = (encryptionStatus{}); json.Unmarshal(text, &status) != nil || status.ActiveKey == "" {
			return fmt.Errorf("`rke2 secrets-encrypt status` on %s names no active key", m.Name)
		}
		return nil
	}
	waiting, err := await(ctx, reencryptionTime, func() (string, error) {
		if err := kube.Retry(ctx, step.DefaultTimeout, read); err != nil || status.Stage != stageReencrypting {
			return "", err
		}
		return "RKE2 to encrypt every Secret again", nil
	})
	if waiting != "" {
		err = fail.Hint(fmt.Errorf("gave up waiting for %s", waiting),
			"Look at `journalctl -u rke2-server` on %s. If it has stopped trying, restart that unit. Then run this again.", m.Name)
	}
	return status, err
}

// loadTimes finds when an API server has started, and when it has last read new keys, in its metrics.
var loadTimes = regexp.MustCompile(`(?m)^(?:process_start_time_seconds|` +
	`apiserver_encryption_config_controller_automatic_reload_last_timestamp_seconds\{.*status="success".*\}) (\S+)$`)

// awaitLoaded waits until a server's API server has read the keys on its disk. It looks for new ones once a minute.
func (s keySwitch) awaitLoaded(ctx context.Context, m *machine) error {
	seen, err := run(ctx, m.Node, script("rekey", "keys_written"), nil)
	if err != nil {
		return err
	}
	client, err := engine.APIOn(m.Node, s.Admin.tls()).Clientset(ctx)
	if err != nil {
		return err
	}
	return kube.Retry(ctx, step.DefaultTimeout, func() error {
		metrics, err := client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
		if err != nil || loadedSince(metrics, seen.Int("written")) {
			return err
		}
		// Every answer costs the server a few megabytes.
		return cmp.Or(retry.Sleep(ctx, 2*time.Second), fail.Transient(fmt.Errorf("waiting for the API server on %s to read the keys for Secrets", m.Name)))
	})
}

func loadedSince(metrics []byte, written int64) bool {
	for _, match := range loadTimes.FindAllSubmatch(metrics, -1) {
		if at, err := strconv.ParseFloat(string(match[1]), 64); err == nil && at >= float64(written) {
			return true
		}
	}
	return false
}
