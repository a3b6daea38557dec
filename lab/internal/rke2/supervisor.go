package rke2

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/rke2/pki"
)

const (
	supervisorPort     = "9345"
	localSupervisor    = "https://127.0.0.1:" + supervisorPort
	nodePasswordSuffix = ".node-password.rke2"
)

// serveSupervisor answers joining nodes and the commands. Only /cacerts, /ping and /v1-rke2/token speak RKE2's own protocol.
func (s *server) serveSupervisor(listener net.Listener) (err error) {
	if s.accepted, err = s.readPasswords(); err != nil {
		return err
	}
	if err := s.loadServingCertificate(); err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /ping", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "pong") })
	mux.HandleFunc("GET /cacerts", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, s.tls("server-ca.crt")) })
	mux.Handle("/v1-rke2/node", endpoint(s, "node", s.admit))
	mux.Handle("/v1-rke2/apiservers", endpoint(s, "node", s.apiServers))
	mux.Handle("/v1-rke2/server-bootstrap", endpoint(s, "server", s.offer))
	mux.Handle("/db/snapshot", endpoint(s, "server", s.snapshots))
	mux.Handle("PUT /v1-rke2/token", endpoint(s, "server", change(s, "token", s.rotateToken)))
	mux.Handle("PUT /v1-rke2/cert/cacerts", endpoint(s, "server", change(s, "certificate", s.replaceAuthorities)))
	mux.Handle("PUT /v1-rke2/encrypt/config", endpoint(s, "server", change(s, "secret-encrypt", s.advanceEncryption)))
	mux.Handle("/v1-rke2/encrypt/status", endpoint(s, "server", s.encryptionStatus))
	supervisor := http.Server{Handler: mux, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	go func() {
		_ = supervisor.Serve(tls.NewListener(listener, &tls.Config{GetCertificate: s.servingCertificate}))
	}()
	return nil
}

// endpoint checks the caller's token, which for the user "node" may be the agents' own.
func endpoint[Request, Reply any](s *server, user string, answer func(context.Context, Request) (Reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name, password, _ := r.BasicAuth()
		if name != user || password != s.accepted.server && (user != "node" || password != s.accepted.node) {
			http.Error(w, "not authorized", http.StatusUnauthorized)
			return
		}
		var request Request
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		reply, err := answer(r.Context(), request)
		if err != nil {
			refused := refusal{http.StatusServiceUnavailable, err.Error()}
			errors.As(err, &refused)
			http.Error(w, refused.message, refused.status)
			return
		}
		_ = json.NewEncoder(w).Encode(reply)
	}
}

// change runs a command to its end, whether or not the caller waits. Why it failed is only in the server's log.
func change[Request any](s *server, topic string, apply func(context.Context, Request) error) func(context.Context, Request) (struct{}, error) {
	return func(ctx context.Context, request Request) (struct{}, error) {
		s.rotating.Lock()
		defer s.rotating.Unlock()
		if err := apply(context.WithoutCancel(ctx), request); err != nil {
			return struct{}{}, numbered(topic, err)
		}
		return struct{}{}, nil
	}
}

func numbered(topic string, err error) error {
	id := fmt.Sprintf("%s error ID %05d", topic, time.Now().Nanosecond()%100000)
	logrus.Errorf("%s: %v", id, err)
	return refusal{http.StatusInternalServerError, id}
}

var errStarting = errors.New("runtime core not ready")

func (s *server) admit(ctx context.Context, a application) (grant, error) {
	if !s.ready.Load() {
		return grant{}, errStarting
	}
	switch err := s.checkPassword(ctx, a); {
	case apierrors.IsInternalError(err): // such as from a webhook that is down
		logrus.Warnf("Deferred node password secret creation for node %s: %v", a.Name, err)
		go func() { _ = s.awaitPassword(context.WithoutCancel(ctx), a) }()
	case err != nil:
		logrus.Errorf("unable to verify password for node %s: %v", a.Name, err)
		return grant{}, err
	}
	return s.grant(a)
}

func (s *server) awaitPassword(ctx context.Context, a application) error {
	return retry(ctx, "Waiting to record the password of "+a.Name, func() error {
		err := s.checkPassword(ctx, a)
		if errors.As(err, new(refusal)) {
			return fatal{err}
		}
		return err
	})
}

func (s *server) forgetPassword(ctx context.Context, name string) {
	err := s.core.Secrets(metav1.NamespaceSystem).Delete(ctx, name+nodePasswordSuffix, metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		logrus.Warnf("Unable to remove node password of %s: %v", name, err)
	}
}

// checkPassword ties a node's name to the first password that it came with.
func (s *server) checkPassword(ctx context.Context, a application) error {
	secrets, name, hash := s.core.Secrets(metav1.NamespaceSystem), a.Name+nodePasswordSuffix, hashOf([]byte(a.Password))
	stored, err := secrets.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		stored = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Immutable: new(true), Data: map[string][]byte{"hash": []byte(hash)}}
		_, err = secrets.Create(ctx, stored, metav1.CreateOptions{})
	}
	if err == nil && string(stored.Data["hash"]) != hash {
		return refusal{http.StatusForbidden, "hash does not match"}
	}
	return err
}

func (s *server) grant(a application) (grant, error) {
	serverCA, serverErr := os.ReadFile(s.tls("server-ca.crt"))
	clientCA, clientErr := os.ReadFile(s.tls("client-ca.crt"))
	g, failures := grant{s.cluster, serverCA, clientCA, map[string]pki.Pair{}}, errors.Join(serverErr, clientErr)
	for _, c := range agentCertificates(a) {
		pair, err := pki.Issue(s.tls(c.authority), c.Leaf)
		g.Certificates[c.file], failures = pair, errors.Join(failures, err)
	}
	return g, failures
}

func (s *server) apiServers(ctx context.Context, _ struct{}) (hosts []string, err error) {
	if !s.ready.Load() {
		return nil, errStarting
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	endpoints, err := s.core.Endpoints(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	for _, subset := range endpoints.Subsets {
		for _, address := range subset.Addresses {
			hosts = append(hosts, address.IP)
		}
	}
	slices.Sort(hosts)
	return hosts, nil
}
