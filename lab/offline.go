package lab

import (
	"context"
	_ "embed"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
)

//go:embed share-images.sh
var shareImagesScript string

const offlineFirewall = `table inet offline { chain input {
	type filter hook input priority 0
	ip daddr ` + InternetAddress + ` tcp flags syn counter
	ip daddr ` + InternetAddress + ` meta l4proto tcp reject with tcp reset
}; }
`

// SwitchOffInternet takes the lab's internet from the laptop and all machines, until the test ends.
// The function that it returns counts the connections that have been tried since.
func (l *Lab) SwitchOffInternet(t testing.TB) (attempts func() int) {
	t.Helper()
	if err := run(t.Context(), offlineFirewall, "nsenter", l.enterNetwork("internet"), "nft", "-f", "-"); err != nil {
		t.Fatal(err)
	}
	nft := func(verb string) []byte {
		output, err := exec.CommandContext(context.Background(), "nsenter", l.enterNetwork("internet"), "nft", verb, "table", "inet", "offline").CombinedOutput()
		if err != nil {
			t.Fatalf("nft %s: %v: %s", verb, err, output)
		}
		return output
	}
	t.Cleanup(func() { nft("delete") })
	return func() int {
		count, _ := strconv.Atoi(string(regexp.MustCompile(`counter packets (\d+)`).FindSubmatch(nft("list"))[1]))
		return count
	}
}

// CutInternet takes the lab's internet away from this machine alone, until the test ends.
func (m *Machine) CutInternet(t testing.TB) {
	t.Helper()
	m.MustRun(t, "ip route replace unreachable "+InternetAddress)
	t.Cleanup(func() { m.MustRun(t, "ip route replace "+InternetAddress+" dev eth0") })
}

// ShareDockerImages gives the machine's pods the images that its Docker has now. On a real node cri-dockerd
// makes the two one store; here pods run on containerd's CRI, which has its own.
func (m *Machine) ShareDockerImages(t testing.TB) {
	t.Helper()
	m.MustRun(t, shareImagesScript)
}
