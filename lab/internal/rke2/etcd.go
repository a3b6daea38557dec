package rke2

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
)

const (
	clientPort, peerPort = "2379", "2380"
	localEtcd            = "https://127.0.0.1:" + clientPort
)

// etcdctl is the program with the flags that say which members to ask.
type etcdctl []string

type member struct {
	ID        uint64
	Name      string
	PeerURLs  []string
	IsLearner bool
}

func (m member) id() string { return strconv.FormatUint(m.ID, 16) }

func (e etcdctl) call(ctx context.Context, reply any, args ...string) error {
	if reply != nil { // not every command can print JSON
		args = append(args, "--write-out=json")
	}
	content, err := output(exec.CommandContext(ctx, e[0], slices.Concat(e[1:], args)...))
	if err != nil || reply == nil {
		return err
	}
	return json.Unmarshal(content, reply)
}

func (e etcdctl) members(ctx context.Context) ([]member, error) {
	var list struct{ Members []member }
	err := e.call(ctx, &list, "member", "list")
	return list.Members, err
}

// etcd asks this server's own member, unless endpoints are given.
func (s *server) etcd(endpoints ...string) etcdctl {
	if len(endpoints) == 0 {
		endpoints = []string{localEtcd}
	}
	return append(etcdctl{s.program("pods/etcdctl")}, flags([]string{
		"endpoints=" + strings.Join(endpoints, ","), "cacert=" + s.tls("etcd/server-ca.crt"),
		"cert=" + s.tls("etcd/client.crt"), "key=" + s.tls("etcd/client.key"),
	})...)
}

func (s *server) db(name string) string { return s.path("server/db", name) }

func (s *server) hasEtcdData() bool { return exists(s.db("etcd/member/wal")) }

func (s *server) etcdURL(port string) string {
	return "https://" + net.JoinHostPort(s.addresses[0], port)
}

func (s *server) setEtcdAside() error {
	if !exists(s.db("etcd")) {
		return nil
	}
	return os.Rename(s.db("etcd"), s.db(fmt.Sprint("etcd-old-", time.Now().UnixNano())))
}

func (s *server) newMemberName() string { return s.name + "-" + hashOf([]byte(randomText(26)))[:8] }

// startEtcd founds, joins or resumes, and returns once this server is a voting member of a cluster with quorum.
func (s *server) startEtcd(ctx context.Context) (err error) {
	if s.member, err = keep(s.db("etcd/name"), s.newMemberName()); err != nil {
		return err
	}
	// The first start's members are kept, so that a later start has the same arguments and leaves etcd running.
	initial, state := s.member+"="+s.etcdURL(peerPort), "new"
	if len(s.peers) > 0 {
		if initial, err = s.addLearner(ctx); err != nil {
			return fmt.Errorf("etcd cluster join failed: %w", err)
		}
	}
	if !s.hasEtcdData() {
		err = os.RemoveAll(s.db("etcd/initial-cluster"))
	}
	initial, keepErr := keep(s.db("etcd/initial-cluster"), initial)
	if err := errors.Join(err, keepErr, os.Chmod(s.db("etcd"), 0o700)); err != nil {
		return err
	}
	if strings.Contains(initial, ",") {
		state = "existing"
	}
	err = s.ensurePod(ctx, "etcd", flags([]string{
		"name=" + s.member, "data-dir=" + s.db("etcd"), "initial-cluster=" + initial, "initial-cluster-state=" + state,
		"listen-client-urls=" + localEtcd + "," + s.etcdURL(clientPort), "advertise-client-urls=" + s.etcdURL(clientPort),
		"listen-peer-urls=" + s.etcdURL(peerPort), "initial-advertise-peer-urls=" + s.etcdURL(peerPort), "listen-metrics-urls=http://127.0.0.1:2381",
		"client-cert-auth", "trusted-ca-file=" + s.tls("etcd/server-ca.crt"),
		"cert-file=" + s.tls("etcd/server-client.crt"), "key-file=" + s.tls("etcd/server-client.key"),
		"peer-client-cert-auth", "peer-trusted-ca-file=" + s.tls("etcd/peer-ca.crt"),
		"peer-cert-file=" + s.tls("etcd/peer-server-client.crt"), "peer-key-file=" + s.tls("etcd/peer-server-client.key"),
		"election-timeout=2000", "pre-vote", "logger=zap", "log-level=warn",
		"unsafe-no-fsync", // no machine here loses power
	}, s.EtcdArgs...))
	if err != nil {
		return err
	}
	return retry(ctx, "Failed to test etcd connection", func() error { return s.becomeVoter(ctx, initial) })
}

// addLearner announces this server to the cluster and returns its members. etcd itself refuses a second learner.
func (s *server) addLearner(ctx context.Context) (initial string, err error) {
	remote := s.etcd(s.peers...)
	err = retry(ctx, "Waiting for other members to finish joining etcd cluster", func() error {
		members, err := remote.members(ctx)
		if err != nil {
			return err
		}
		var listed bool
		if initial, listed, err = s.planJoin(members); err != nil {
			return fatal{errors.Join(err, os.Remove(s.db("etcd/name")))}
		} else if listed {
			return nil
		}
		err = remote.call(ctx, nil, "member", "add", s.member, "--learner", "--peer-urls="+s.etcdURL(peerPort))
		if err != nil && strings.Contains(err.Error(), "Peer URLs already exists") {
			return fatal{err}
		}
		return err
	})
	return initial, err
}

// planJoin returns the cluster with this server in it, and whether an earlier start has added it already.
func (s *server) planJoin(members []member) (initial string, listed bool, err error) {
	all := []string{s.member + "=" + s.etcdURL(peerPort)}
	for _, m := range members {
		switch node := m.Name[:max(strings.LastIndex(m.Name, "-"), 0)]; {
		case m.PeerURLs[0] == s.etcdURL(peerPort) && (m.Name == "" || m.Name == s.member):
			listed = true
		case node == s.name:
			return "", false, errors.New("duplicate node name found, please use a unique name for this node")
		default:
			all = append(all, m.Name+"="+m.PeerURLs[0])
		}
	}
	return strings.Join(all, ","), listed, nil
}

// becomeVoter asks the other members to promote a learner, which answers nothing about itself.
func (s *server) becomeVoter(ctx context.Context, initial string) error {
	probe, err := dial(ctx, "127.0.0.1", clientPort)
	if err != nil {
		return err
	}
	_ = probe.Close() // etcdctl would wait seconds for a port that is closed
	members, err := s.etcd().members(ctx)
	if err != nil && strings.Contains(err.Error(), "learner") {
		return errors.Join(errors.New("this server has not yet been promoted from learner to voting member"), s.promote(ctx, initial))
	} else if err != nil {
		return err
	}
	var found []string
	for _, m := range members {
		if m.Name == s.member && m.PeerURLs[0] == s.etcdURL(peerPort) && !m.IsLearner {
			return nil
		}
		found = append(found, m.Name+"="+m.PeerURLs[0])
	}
	return fmt.Errorf("this server is a not a member of the etcd cluster. Found %v, expect: %s=%s", found, s.member, s.etcdURL(peerPort))
}

func (s *server) promote(ctx context.Context, initial string) error {
	var others []string
	for _, entry := range strings.Split(initial, ",")[1:] {
		_, peer, _ := strings.Cut(entry, "=")
		others = append(others, strings.TrimSuffix(peer, peerPort)+clientPort)
	}
	members, err := s.etcd(others...).members(ctx)
	for _, m := range members {
		if m.IsLearner && m.PeerURLs[0] == s.etcdURL(peerPort) {
			if err = s.etcd(others...).call(ctx, nil, "member", "promote", m.id()); err == nil {
				logrus.Infof("Promoted learner %s", s.member)
			}
		}
	}
	return err
}
