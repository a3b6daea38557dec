package rke2

import (
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/sirupsen/logrus"
	certutil "k8s.io/client-go/util/cert"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/rke2/pki"
)

// certificateStatus is a row of `certificate check`. A file has one for its leaf and one for its CA.
type certificateStatus struct {
	Filename, Subject, Issuer string
	Usages                    []string
	ExpiryTime                time.Time
	ResidualTime              time.Duration
	Status                    string
}

func (n *node) certificateCommand(verb string, out io.Writer) error {
	files, err := n.certificateFiles()
	switch {
	case err != nil:
		return err
	case verb == "rotate":
		return n.rotate(files)
	case verb == "check":
		return printCertificates(out, n.Output, checkCertificates(files))
	}
	return noHelpTopic(verb)
}

// certificateFiles returns the paths, less their extension, of the chosen services' certificates.
func (n *node) certificateFiles() (files []string, err error) {
	byService := map[string][]string{"rke2-server": nil, "cloud-controller": nil}
	for dir, certificates := range map[string][]certificate{"agent": agentCertificates(application{}), "server/tls": serverCertificates(nil)} {
		for _, c := range certificates {
			byService[c.service] = append(byService[c.service], n.path(dir, c.file))
		}
	}
	for _, service := range n.Services.Split(slices.Sorted(maps.Keys(byService))...) {
		own, known := byService[service]
		if !known {
			return nil, errors.New("service " + service + " is not recognized")
		}
		files = append(files, own...)
	}
	return slices.DeleteFunc(files, func(base string) bool { return !exists(base + ".crt") }), nil
}

// rotate only deletes. The next start issues what is missing, and restarts the control plane.
func (n *node) rotate(files []string) error {
	if err := os.WriteFile(n.path("force-restart"), nil, 0o600); err != nil {
		return err
	}
	role := "agent"
	if exists(n.path("server")) {
		role = "server"
		if slices.Contains(n.Services.Split("rke2-server"), "rke2-server") {
			if err := write(n.path("server/tls", servingMarker), nil); err != nil {
				return err
			}
		}
	}
	backup := n.path(role, fmt.Sprint("tls-", time.Now().Unix()))
	err := os.MkdirAll(backup, 0o700)
	for _, base := range files {
		for _, file := range []string{base + ".crt", base + ".key"} {
			err = errors.Join(err, os.Rename(file, filepath.Join(backup, filepath.Base(file))))
		}
	}
	if err == nil {
		logrus.Infof("Successfully backed up certificates to %s, please restart rke2 server or agent to rotate certificates", backup)
	}
	return err
}

func checkCertificates(files []string) (rows []certificateStatus) {
	for _, base := range files {
		chain, _ := certutil.CertsFromFile(base + ".crt") // RKE2 passes over what it cannot read
		for _, c := range chain {
			row := certificateStatus{filepath.Base(base) + ".crt", c.Subject.CommonName, c.Issuer.CommonName, usages(c), c.NotAfter, time.Until(c.NotAfter), "OK"}
			if row.ResidualTime < 0 {
				row.Status = "EXPIRED"
			} else if row.ResidualTime < pki.RenewalWindow {
				row.Status = "WARNING"
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func usages(c *x509.Certificate) (names []string) {
	if c.IsCA {
		return []string{"CertSign"}
	}
	for _, usage := range c.ExtKeyUsage {
		names = append(names, map[x509.ExtKeyUsage]string{x509.ExtKeyUsageServerAuth: "ServerAuth", x509.ExtKeyUsageClientAuth: "ClientAuth"}[usage])
	}
	return names
}

func printCertificates(out io.Writer, format string, rows []certificateStatus) error {
	switch format {
	case "json":
		return json.NewEncoder(out).Encode(struct{ Certificates []certificateStatus }{rows})
	case "table":
		table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
		_, _ = fmt.Fprint(table, "\nFILENAME\tSUBJECT\tUSAGES\tEXPIRES\tRESIDUAL TIME\tSTATUS\n--------\t-------\t------\t-------\t-------------\t------\n")
		for _, r := range rows {
			_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%.0f days\t%s\n", r.Filename, r.Subject, strings.Join(r.Usages, ","),
				r.ExpiryTime.Format("Jan 02, 2006 15:04 MST"), r.ResidualTime.Hours()/24, r.Status)
		}
		return table.Flush()
	case "text":
		verdicts := map[string]string{"OK": "is ok, expires at", "WARNING": "will expire within 120 days at", "EXPIRED": "expired at"}
		for _, r := range rows {
			logrus.Infof("%s: certificate %s (%s) %s %s", r.Filename, r.Subject, strings.Join(r.Usages, ","), verdicts[r.Status], r.ExpiryTime.Format(time.RFC3339))
		}
		return nil
	}
	return fmt.Errorf("invalid output format %s", format)
}
