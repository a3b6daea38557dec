package rke2

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const podSecurityConfig = `apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: PodSecurity
    configuration:
      apiVersion: pod-security.admission.config.k8s.io/v1
      kind: PodSecurityConfiguration
      defaults: {enforce: %[1]s, audit: %[1]s, warn: %[1]s}
      exemptions: {namespaces: [kube-system, compliance-operator-system, tigera-operator]}
`

// podSecurityFile returns the user's file, or else writes the profile's.
func (s *server) podSecurityFile() (string, error) {
	if s.PodSecurityFile != "" {
		return s.PodSecurityFile, nil
	}
	const path = "/etc/rancher/rke2/rke2-pss.yaml"
	level := "privileged"
	if s.Profile == "cis" {
		level = "restricted"
	}
	return path, write(path, fmt.Appendf(nil, podSecurityConfig, level))
}

func (s *server) startAPIServer(ctx context.Context) (err error) {
	admission, err := s.podSecurityFile()
	if err != nil {
		return err
	}
	issuer := "https://kubernetes.default.svc." + s.ClusterDomain
	args := []string{
		"advertise-address=" + s.advertised(), "allow-privileged=true", "anonymous-auth=false", "authorization-mode=Node,RBAC",
		"enable-admission-plugins=NodeRestriction", "admission-control-config-file=" + admission, "enable-aggregator-routing=true",
		"encryption-provider-config=" + s.path("server", encryptionConfigFile), "encryption-provider-config-automatic-reload=true", "profiling=false",
		"service-cluster-ip-range=" + s.cluster.Critical["service-cidr"], "service-node-port-range=" + s.NodePorts,
		"service-account-issuer=" + issuer, "api-audiences=" + issuer + ",rke2",
		"etcd-servers=" + localEtcd, "kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname",
		"requestheader-allowed-names=system:auth-proxy", "requestheader-username-headers=X-Remote-User",
		"requestheader-group-headers=X-Remote-Group", "requestheader-extra-headers-prefix=X-Remote-Extra-",
	}
	for _, file := range [][2]string{
		{"tls-cert-file", "serving-kube-apiserver.crt"}, {"tls-private-key-file", "serving-kube-apiserver.key"},
		{"client-ca-file", "client-ca.crt"}, {"kubelet-certificate-authority", "server-ca.crt"},
		{"kubelet-client-certificate", "client-kube-apiserver.crt"}, {"kubelet-client-key", "client-kube-apiserver.key"},
		{"service-account-key-file", "service.key"}, {"service-account-signing-key-file", "service.current.key"},
		{"etcd-cafile", "etcd/server-ca.crt"}, {"etcd-certfile", "etcd/client.crt"}, {"etcd-keyfile", "etcd/client.key"},
		{"requestheader-client-ca-file", "request-header-ca.crt"},
		{"proxy-client-cert-file", "client-auth-proxy.crt"}, {"proxy-client-key-file", "client-auth-proxy.key"},
	} {
		args = append(args, file[0]+"="+s.tls(file[1]))
	}
	s.api, s.core, err = connect(s.kubeconfig("supervisor"))
	if err := errors.Join(err, s.ensurePod(ctx, "kube-apiserver", flags(args, s.APIServerArgs...))); err != nil {
		return err
	}
	err = retry(ctx, "Waiting for API server to become available", func() error {
		if s.core.RESTClient().Get().AbsPath("/readyz").Timeout(5*time.Second).Do(ctx).Error() != nil {
			return errors.New("see the unit " + podUnitPrefix + "kube-apiserver")
		}
		return nil
	})
	s.ready.Store(err == nil)
	return err
}

func (s *server) startControllers(ctx context.Context) error {
	start := func(name, user string, disabled bool, args, extra []string) error {
		if disabled {
			return s.removePods(ctx, name)
		}
		// Leases shorter than RKE2's, so that a test waits less for a new leader.
		args = append(args, "kubeconfig="+s.kubeconfig(user), "bind-address=127.0.0.1", "kube-api-qps=200", "kube-api-burst=200",
			"leader-elect-lease-duration=10s", "leader-elect-renew-deadline=8s", "leader-elect-retry-period=1s")
		return s.ensurePod(ctx, name, flags(args, extra...))
	}
	return errors.Join(
		start("kube-scheduler", "scheduler", s.NoScheduler, nil, s.SchedulerArgs),
		start("kube-controller-manager", "controller", s.NoControllerManager, []string{
			"allocate-node-cidrs=true", "cluster-cidr=" + s.cluster.Critical["cluster-cidr"], "service-cluster-ip-range=" + s.cluster.Critical["service-cidr"],
			"root-ca-file=" + s.tls("server-ca.crt"), "service-account-private-key-file=" + s.tls("service.current.key"),
			"cluster-signing-cert-file=" + s.tls("client-ca.nochain.crt"), "cluster-signing-key-file=" + s.tls("client-ca.key"),
		}, s.ControllerArgs))
}
