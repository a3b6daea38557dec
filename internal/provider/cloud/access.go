package cloud

import (
	"errors"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// AccessFrom reads a kubeconfig that a cloud has handed out. It takes the address and the credentials in it, and
// nothing that would run a program, read a file or turn off TLS verification.
func AccessFrom(kubeconfig []byte) (Access, error) {
	file, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return Access{}, errors.New("the cloud's kubeconfig cannot be read") // the cause might quote a key
	}
	current := file.Contexts[file.CurrentContext]
	if current == nil || file.Clusters[current.Cluster] == nil || file.AuthInfos[current.AuthInfo] == nil {
		return Access{}, errors.New("the cloud's kubeconfig has no current context")
	}
	cluster, user := file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo]
	return Access{Server: cluster.Server, CA: cluster.CertificateAuthorityData, Token: user.Token, Certificate: user.ClientCertificateData, Key: user.ClientKeyData}, nil
}

// RESTConfig is the way in as client-go takes it.
func (a Access) RESTConfig() (*rest.Config, error) {
	if err := a.check(); err != nil {
		return nil, err
	}
	return &rest.Config{Host: a.Server, BearerToken: a.Token,
		TLSClientConfig: rest.TLSClientConfig{CAData: a.CA, CertData: a.Certificate, KeyData: a.Key}}, nil
}

func (a Access) check() error {
	if !strings.HasPrefix(a.Server, "https://") {
		return errors.New("the cloud names no https address for the cluster's API")
	}
	if a.Token == "" && len(a.Key) == 0 {
		return errors.New("the cloud handed out no credentials for the cluster's API")
	}
	return nil
}
