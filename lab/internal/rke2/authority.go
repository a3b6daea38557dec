package rke2

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"
	"k8s.io/client-go/util/keyutil"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/rke2/pki"
)

const serviceKeyFile = "tls/service.key"

type authorityRequest struct {
	Files bootstrapData
	Force bool
}

// rotateCACommand sends whatever it finds. A wrong path sends nothing, and that succeeds.
func (n *node) rotateCACommand(ctx context.Context, out io.Writer) error {
	if n.Path == "" {
		return sentence(`Required flag "path" not set`)
	}
	files, err := readSharedFiles(n.Path)
	if err != nil {
		return err
	}
	if err := n.put(ctx, "/v1-rke2/cert/cacerts", authorityRequest{files, n.Force}); err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, "certificates saved to datastore")
	return err
}

// replaceAuthorities changes only the datastore. The files keep the times at which they were staged.
func (s *server) replaceAuthorities(ctx context.Context, request authorityRequest) error {
	maps.DeleteFunc(request.Files, func(name string, file sharedFile) bool {
		return !strings.HasPrefix(name, "tls/") || len(file.Content) == 0
	})
	current, err := readSharedFiles(s.path("server"))
	if err != nil {
		return err
	}
	if err := checkAuthorities(current, request.Files); err != nil {
		if !request.Force {
			return fmt.Errorf("failed to validate new CA certificates and keys: %w", err)
		}
		logrus.Warnf("Save of CA certificates and keys forced, ignoring validation errors: %v", err)
	}
	if err := s.saveBootstrapData(ctx, request.Files); err != nil {
		return err
	}
	logrus.Info("certificate: Cluster Certificate Authority data has been updated, rke2 must be restarted.")
	return write(s.tls(servingMarker), nil) // on this server alone
}

func checkAuthorities(current, staged bootstrapData) (failures error) {
	next := maps.Clone(current)
	maps.Copy(next, staged)
	for _, file := range slices.Sorted(maps.Keys(authorities())) {
		certificate, key := "tls/"+file+".crt", "tls/"+file+".key"
		if _, given := staged[certificate]; given {
			if err := pki.CheckSuccessor(current[certificate].Content, next[certificate].Content); err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s: %w", file, err))
			}
		}
		if _, err := tls.X509KeyPair(next[certificate].Content, next[key].Content); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: new CA cert and key cannot be loaded as X590KeyPair: %w", file, err))
		}
	}
	return errors.Join(failures, checkServiceKeys(current[serviceKeyFile].Content, next[serviceKeyFile].Content))
}

// checkServiceKeys wants the key that signs now to be anywhere in the new list.
func checkServiceKeys(current, next []byte) error {
	old, oldErr := keyutil.ParsePublicKeysPEM(current)
	keys, err := keyutil.ParsePublicKeysPEM(next)
	if err := errors.Join(oldErr, err); err != nil {
		return err
	}
	if !slices.ContainsFunc(keys, func(key any) bool { return reflect.DeepEqual(key, old[0]) }) {
		return errors.New("old ServiceAccount signing key not in new ServiceAccount key list")
	}
	return nil
}
