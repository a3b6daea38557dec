package rke2

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// encryptionRequest is a secrets-encrypt command. The running server carries it out.
type encryptionRequest struct {
	Verb        string
	Force, Skip bool
}

// encryptionReport is what `secrets-encrypt status` prints. Hashes that differ leave hashmatch out.
type encryptionReport struct {
	Stage        string   `json:"stage"`
	ActiveKey    string   `json:"activekey"`
	Enable       bool     `json:"enable"`
	HashMatch    bool     `json:"hashmatch,omitempty"`
	HashError    string   `json:"hasherror,omitempty"`
	InactiveKeys []string `json:"inactivekeys,omitempty"`
}

func (n *node) encryptionCommand(ctx context.Context, verb string, out io.Writer) error {
	done, known := map[string]string{
		"prepare": "prepare completed successfully", "rotate": "rotate completed successfully",
		"reencrypt": "reencryption started", "rotate-keys": "keys rotated, reencryption started",
	}[verb]
	switch {
	case verb == "status":
		return n.printEncryptionStatus(ctx, out)
	case verb == "enable" || verb == "disable":
		return notPlayed("secrets-encrypt " + verb)
	case !known:
		return noHelpTopic(verb)
	case n.Force && verb == "rotate-keys":
		return errors.New("flag provided but not defined: -force")
	case n.Skip && verb != "reencrypt":
		return errors.New("flag provided but not defined: -skip")
	}
	if err := n.put(ctx, "/v1-rke2/encrypt/config", encryptionRequest{verb, n.Force, n.Skip}); err != nil {
		return err
	}
	_, err := fmt.Fprintln(out, done)
	return err
}

func (n *node) printEncryptionStatus(ctx context.Context, out io.Writer) error {
	remote, err := n.dialAsServer(ctx)
	if err != nil {
		return err
	}
	var report encryptionReport
	if err := remote.call(ctx, "/v1-rke2/encrypt/status", nil, &report); err != nil {
		return fmt.Errorf("see server log for details: %w", err)
	}
	if strings.EqualFold(n.Output, "json") {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "\t")
		return encoder.Encode(report)
	}
	hashes := report.HashError
	if report.HashMatch {
		hashes = "All hashes match"
	}
	_, _ = fmt.Fprintf(out, "Encryption Status: Enabled\nCurrent Rotation Stage: %s\nServer Encryption Hashes: %s\n\n", report.Stage, hashes)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintf(table, "Active\tKey Type\tName\n------\t--------\t----\n *\t%s\n", strings.Replace(report.ActiveKey, " ", "\t", 1))
	for _, key := range report.InactiveKeys {
		_, _ = fmt.Fprintf(table, "\t%s\n", strings.Replace(key, " ", "\t", 1))
	}
	return table.Flush()
}

// encryptionStatus tells of the disk and the Nodes, and not of the keys that any API server has in use.
func (s *server) encryptionStatus(ctx context.Context, _ struct{}) (report encryptionReport, err error) {
	if !s.ready.Load() {
		return report, numbered("secret-encrypt", errStarting)
	}
	keys, keysErr := s.encryptionKeys()
	stage, _, err := s.ownStage(ctx)
	if err := errors.Join(keysErr, err); err != nil {
		return report, numbered("secret-encrypt", err)
	}
	report = encryptionReport{Stage: stage, ActiveKey: "AES-CBC " + keys[0].Name, Enable: true, HashMatch: true}
	for _, key := range keys[1:] {
		report.InactiveKeys = append(report.InactiveKeys, "AES-CBC "+key.Name)
	}
	if err := s.compareServers(ctx); err != nil {
		report.HashMatch, report.HashError = false, err.Error()
	}
	return report, nil
}
