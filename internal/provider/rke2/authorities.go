package rke2

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509/pkix"
	"fmt"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/bootstrap-k8s/bootstrap/internal/certs"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
)

// authorities maps the file of each of RKE2's CAs to the start of the name that RKE2 gives it.
var authorities = map[string]string{
	"server-ca": "rke2-server", "client-ca": "rke2-client", "request-header-ca": "rke2-request-header",
	"etcd/server-ca": "etcd-server", "etcd/peer-ca": "etcd-peer",
}

// newAuthorities returns the CAs and the service-account key, by their paths under server/tls, of the kinds that RKE2 makes.
func newAuthorities(now time.Time) (map[string]string, error) {
	signing, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	text, err := keyutil.MarshalPrivateKeyToPEM(signing)
	if err != nil {
		return nil, err
	}
	files := map[string]string{"service.key": string(text)}
	for file, name := range authorities {
		template := engine.NewCATemplate(pkix.Name{CommonName: fmt.Sprintf("%s-ca@%d", name, now.Unix())}, now)
		pair, err := certs.SelfSigned(template)
		if err != nil {
			return nil, err
		}
		files[file+".crt"], files[file+".key"] = string(pair.Chain), string(pair.Key)
	}
	return files, nil
}
