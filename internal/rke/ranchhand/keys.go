// Package ranchhand removes from an adopted cluster the private keys that the ranchhand playbook left lying about.
package ranchhand

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

var (
	//go:embed scripts/read.sh
	readScript string
	//go:embed scripts/remove.sh
	removeScript string
)

// Keys is the step for one node. It goes by what a file holds, never by its name alone.
type Keys struct {
	Node  host.Node
	State *state.Dir
	// Identity returns that of the stored state, and IdentityOf that of the cluster whose Kubernetes CA is given as PEM.
	Identity   func(context.Context) ([]byte, error)
	IdentityOf func(ca []byte) []byte
}

// A leftover is a file to delete or, if it has a rest, to cut down to that.
type leftover struct {
	path, holds   string
	content, rest []byte
}

// Found is what goes, in order, and why other things stay.
type Found struct {
	leftovers []leftover
	warnings  []string
}

// Observe reads the SSH user's files.
func (k Keys) Observe(ctx context.Context) (found Found, err error) {
	identity, err := k.Identity(ctx)
	if err != nil {
		return found, err
	}
	files, hasTools, err := k.read(ctx)
	if err != nil {
		return found, err
	}
	ours := func(ca []byte) bool { return len(identity) > 0 && bytes.Equal(k.IdentityOf(ca), identity) }
	found.judge(clusterFile, "the key of Rancher's CA", files[clusterFile], isClusterFile(files[clusterFile]))
	found.judge(stateFile, "every key of the cluster", files[stateFile], ours(caInState(files[stateFile])))
	found.judge(kubeconfigFile, "the administrator's key", files[kubeconfigFile], ours(caInKubeconfig(files[kubeconfigFile])))
	if login := files[registryLogin]; hasTools && isRegistryLogin(login) {
		found.judge(registryLogin, "the key for the chart registry", login, true)
	}
	k.judgeSSHKey(ctx, &found, files)
	return found, nil
}

func (f *Found) judge(name, holds string, content []byte, recognised bool) {
	if recognised {
		f.leftovers = append(f.leftovers, leftover{path: name, holds: holds, content: content})
	} else if len(content) > 0 {
		f.warnings = append(f.warnings, fmt.Sprintf(
			"~/%s is not what ranchhand wrote for this cluster, and stays; delete it if it holds a key that nobody needs", name))
	}
}

// judgeSSHKey puts authorized_keys last, because a run that resumes knows the key by its line there.
func (k Keys) judgeSSHKey(ctx context.Context, found *Found, files map[string][]byte) {
	keys := ranchhandsKeys(files[authorizedKeys])
	found.judge(privateKey, "an SSH key for every node", files[privateKey], among(publicOf(files[privateKey]), keys))
	if among(publicIn(files[publicKey]), keys) {
		found.judge(publicKey, "the public half of that SSH key", files[publicKey], true)
	}
	if len(keys) == 0 {
		return
	}
	rest, usable := without(files[authorizedKeys], keys)
	for _, key := range keys {
		usable = usable && !k.Node.SSH.Offers(ctx, key)
	}
	if !usable {
		found.warnings = append(found.warnings, "ranchhand's key stays in ~/"+authorizedKeys+
			", because logins may depend on it; authorize another key and set ssh.key_path to it")
		return
	}
	found.leftovers = append(found.leftovers, leftover{path: authorizedKeys, content: files[authorizedKeys], rest: rest})
}

func (k Keys) read(ctx context.Context) (files map[string][]byte, hasTools bool, err error) {
	paths := []string{clusterFile, stateFile, kubeconfigFile, registryLogin, privateKey, publicKey, authorizedKeys}
	env := map[string]string{"paths": strings.Join(paths, " ")}
	lines, err := k.Node.Query(ctx, ssh.Command{Script: readScript, Env: env})
	if err != nil {
		return nil, false, fmt.Errorf("looking for ranchhand's files: %w", err)
	}
	files, encoded := map[string][]byte{}, lines.Pairs("file")
	for _, name := range paths {
		if files[name], err = base64.StdEncoding.DecodeString(encoded.Get(name)); err != nil {
			return nil, false, fmt.Errorf("reading ~/%s: %w", name, err)
		}
	}
	return files, lines.Has("tools"), nil
}

// Diff asks about each file.
func (k Keys) Diff(found Found) (step.Diff, error) {
	diff := step.Diff{Warnings: slices.Clone(found.warnings)}
	for _, file := range found.leftovers {
		change := step.Change{Action: step.Delete, Subject: "~/" + file.path,
			Detail:  "ranchhand left " + file.holds + " in it",
			Confirm: "takes it off the node; a copy goes to " + k.State.Path(copies)}
		if file.rest != nil {
			change.Action, change.Detail = step.Update, "remove "+keyComment
			change.Confirm = "ranchhand's SSH key no longer logs in"
		}
		diff.Changes = append(diff.Changes, change)
	}
	return diff, nil
}

// Apply saves each file before it changes it, since the node may have the only copy.
func (k Keys) Apply(ctx context.Context, found Found) error {
	for _, file := range found.leftovers {
		if err := keepCopy(k.State, path.Base(file.path), file.content); err != nil {
			return err
		}
		sum := fmt.Sprintf("%x", sha256.Sum256(file.content))
		env := map[string]string{"path": file.path, "sum": sum, "size": strconv.Itoa(len(file.rest))}
		command := ssh.Command{Script: removeScript, Env: env, Stdin: bytes.NewReader(file.rest)}
		if _, err := k.Node.SSH.Run(ctx, command); err != nil {
			return fmt.Errorf("removing ranchhand's key from ~/%s: %w", file.path, err)
		}
	}
	return nil
}
