package rke2

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func giveAdmin(m *machine, ca string, end time.Time) {
	m.seen["kubeconfig"] = encoded(fmt.Sprintf(`{current-context: default, contexts: [{name: default, context: {cluster: c, user: u}}],
clusters: [{name: c, cluster: {certificate-authority-data: %s}}], users: [{name: u, user: {client-certificate-data: %s, client-key-data: %s}}]}`,
		encoded(ca)[0], certificateEnding(end)[0], encoded(m.Name)[0]))
}

// threeAdmins returns a cluster whose record has the administrator of the second server, which ends at end.
func threeAdmins(t require.TestingT, end time.Time) *observation {
	o := running(t, "sssa", "{}")
	for _, m := range o.machines.servers() {
		giveAdmin(m, "ca", end)
	}
	o.stored.Admin = o.machines[1].admin()
	return o
}

func TestTheAdministratorOutlastsAnyRebootOrOutage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := threeAdmins(t, time.Now().AddDate(1, 0, 0))
		reached := slices.DeleteFunc(slices.Clone(o.machines), func(m *machine) bool {
			state := rapid.SampledFrom([]string{"active", "activating", "inactive", "silent"}).Draw(t, m.Name)
			m.seen["ActiveState"] = []string{state}
			return state == "silent"
		})
		require.Equal(t, o.stored.Admin, o.stored.updated(reached, o.nodes).Admin)
		require.Equal(t, o.stored.Admin, o.settled().Admin)
	})
}

func TestAnAdministratorThatIsOfNoUseIsReplacedWhileItsServerIsDown(t *testing.T) {
	nextYear := time.Now().AddDate(1, 0, 0)
	for name, c := range map[string]struct {
		end     time.Time
		ca      string
		leaving bool
	}{
		"expired":     {time.Now().Add(-time.Hour), "ca", false},
		"another CA":  {nextYear, "rekeyed", false},
		"its removal": {nextYear, "ca", true},
	} {
		o := threeAdmins(t, c.end)
		stop(o.machines[1])
		o.stored.Nodes[1].Leaving = c.leaving
		giveAdmin(o.machines[0], c.ca, nextYear)
		require.Equal(t, o.machines[0].admin(), o.stored.updated(o.machines, o.nodes).Admin, name)
	}
}
