package versions

import (
	"fmt"
	"slices"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
)

// notice is how long before an end of life the upgrade is due.
const notice = 30 * 24 * time.Hour

// A Report is what `bootstrap versions` shows of one cluster.
type Report struct {
	Name     string `json:"name"`
	Provider string `json:"provider"`
	// State is read, absent for a cluster that has not been built, or unknown after an error.
	State string `json:"state"`
	// Due holds if there are Reasons.
	Due        bool              `json:"due"`
	Reasons    []string          `json:"reasons"`
	Components []ComponentReport `json:"components"`
	Path       []HopReport       `json:"path"`
	Notes      []string          `json:"notes"`
	Catalogue  CatalogueAge      `json:"catalogue"`
}

// The values of Report.State.
const (
	StateRead    = "read"
	StateAbsent  = "absent"
	StateUnknown = "unknown"
)

// A ComponentReport has the Support of the installed version.
type ComponentReport struct {
	Component config.Component `json:"component"`
	Installed string           `json:"installed"`
	// Newest is the newest that fits, and Source says who lists it. Both are empty if the component is someone else's to upgrade.
	Newest string `json:"newest,omitempty"`
	Source Source `json:"source,omitempty"`
	config.Support
}

// A HopReport is one hop of the path to the newest set.
type HopReport struct {
	Component config.Component `json:"component"`
	From      string           `json:"from"`
	To        string           `json:"to"`
}

// CatalogueAge says how old the knowledge is that is compiled in.
type CatalogueAge struct {
	Date string `json:"date"`
	Days int    `json:"age_days"`
}

// NewReport is that of a cluster of which nothing has been read.
func NewReport(c *config.Cluster, state string, now time.Time) *Report {
	day := config.CatalogueDate()
	return &Report{Name: c.Name, Provider: c.Provider, State: state,
		Reasons: []string{}, Components: []ComponentReport{}, Path: []HopReport{}, Notes: []string{},
		Catalogue: CatalogueAge{day.Format(time.DateOnly), max(int(now.Sub(day).Hours()/24), 0)}}
}

// Report judges the cluster as of now.
func (p *Planner) Report(now time.Time) *Report {
	r, end := NewReport(p.Cluster, StateRead, now), p.At
	path, _ := p.Path(p.At, config.Choice{}) // only a named version can be refused
	for _, hop := range path {
		component := hop.Component()
		r.Path, end = append(r.Path, HopReport{component, hop.From.Of(component), hop.To.Of(component)}), hop.To
	}
	if retired := p.Cluster.Retired(p.Installed.Platform); retired != nil && retired.Date < now.Add(notice).UTC().Format(time.DateOnly) {
		way := "move to a cluster with provider " + retired.Successor
		if p.Cluster.OnNodes() && p.At.Rancher != "" {
			way += ", where `bootstrap migrate` can take Rancher"
		}
		r.Reasons = append(r.Reasons, fmt.Sprintf("%s had its end of life on %s, and no upgrade leaves it: %s", retired.Title, retired.Date, way))
	}
	for _, component := range config.Components() {
		installed := p.At.Of(component)
		if installed == "" {
			continue
		}
		one := ComponentReport{Component: component, Installed: installed, Support: component.Support(installed, now)}
		if p.Moves(component) {
			one.Newest, one.Source = end.Of(component), p.Offers[component].Source
		}
		r.Components, r.Reasons = append(r.Components, one), append(r.Reasons, p.reasons(one, now)...)
	}
	if p.Unfinished != nil {
		r.Notes = append(r.Notes, fmt.Sprintf("the upgrade of %s was cut off, and `bootstrap upgrade` finishes it", p.Unfinished.Hop))
	}
	r.Notes, r.Due = append(r.Notes, p.Obstacles(end)...), len(r.Reasons) > 0
	return r
}

// reasons says why a component's upgrade is due. A newer minor version alone is none.
func (p *Planner) reasons(c ComponentReport, now time.Time) (all []string) {
	name := fmt.Sprintf("%s %s", c.Component, c.Installed)
	switch {
	case c.Ended:
		all = append(all, name+" is past its end of life")
	case c.Component.Support(c.Installed, now.Add(notice)).Ended:
		all = append(all, name+" has less than 30 days to its end of life")
	}
	if len(c.Advisories) > 0 {
		all = append(all, name+" has known vulnerabilities")
	}
	// The catalogue knows few advisories, and a patch is where a fix appears.
	patches := slices.DeleteFunc(newestFirst(p.Offers[c.Component].Advisable), func(r config.ChartRelease) bool {
		return !config.Covers(config.KnownVersion(c.Installed).MajorMinor(), r.Version) || !isNewer(r.Version, c.Installed)
	})
	if len(patches) > 0 && c.Source != FromCloud {
		all = append(all, name+" has a newer patch, "+patches[0].Version)
	}
	return all
}
