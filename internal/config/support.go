package config

import (
	"cmp"
	"time"
)

// Support is what the catalogue knows of one version's life.
type Support struct {
	// EndOfLife is the last day of support, as 2006-01-02. It is "" if that is not known, even if it has Ended.
	EndOfLife  string     `json:"end_of_life,omitempty"`
	Ended      bool       `json:"ended"`
	Advisories []Advisory `json:"advisories"`
}

// An Advisory is a published vulnerability.
type Advisory struct {
	ID   string `json:"id"`
	CVSS string `json:"cvss"`
}

// Support is for a version that has been checked. The advisories come worst first.
func (c Component) Support(version string, now time.Time) Support {
	all, v := versions(), KnownVersion(version)
	dates := [...]lastDates{all.EndOfLife.Kubernetes, all.EndOfLife.Rancher, all.EndOfLife.CertManager}[c]
	s := Support{EndOfLife: dates[v.MajorMinor()], Ended: dates.ended(v, now.UTC().Format(time.DateOnly)), Advisories: []Advisory{}}
	for _, a := range all.Advisories.Rancher {
		if c == ComponentRancher && a.affects(v) {
			s.Advisories = append(s.Advisories, Advisory{a.ID, a.CVSS})
		}
	}
	return s
}

// Retired returns the end of the life of the engine that has built a cluster, or nil.
func (c *Cluster) Retired(live Platform) *Retirement {
	return cmp.Or(c.EngineRules, live.Engine).retirement()
}

// CatalogueDate is the day up to which the catalogue knows releases and advisories.
func CatalogueDate() time.Time {
	day, err := time.Parse(time.DateOnly, versions().AsOf)
	if err != nil {
		panic(err)
	}
	return day
}
