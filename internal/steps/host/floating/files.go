package floating

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
)

// The same places are in scripts/paths.sh.
const (
	service    = "bootstrap-floating-ip.service"
	unitFile   = "/etc/systemd/system/" + service
	configFile = "/etc/keepalived/bootstrap.conf"
	// checkFile is in the one folder from which SELinux lets keepalived run a script unconfined.
	checkFile = "/usr/libexec/keepalived/bootstrap-check"
	runFolder = "/run/keepalived-bootstrap"
	// loadedFile is the configuration as keepalived last read it.
	loadedFile = runFolder + "/loaded.conf"

	// header tells a file of ours from one that someone else has put in the same place.
	header        = "# Written by bootstrap, which undoes changes to this file.\n"
	formatVersion = 1
)

//go:embed scripts
var scripts embed.FS

func script(names ...string) string {
	var all strings.Builder
	for _, name := range names {
		text, err := scripts.ReadFile("scripts/" + name + ".sh")
		if err != nil {
			panic(err) // the names are constants
		}
		all.Write(text)
	}
	return all.String()
}

type file struct {
	path string
	mode fs.FileMode
	text string
}

// An instance is all that decides one node's files.
type instance struct {
	Spec
	device string
	// own is the node's address on the floating one's network, and all has every candidate's, in ascending order.
	own netip.Addr
	all []netip.Addr
}

func (i instance) peers() (peers []string) {
	for _, address := range i.all {
		if address != i.own {
			peers = append(peers, address.String())
		}
	}
	return peers
}

func (i instance) files() []file {
	return []file{{checkFile, 0o755, i.check()}, {configFile, 0o644, i.config()}, {unitFile, 0o644, i.unit()}}
}

func (i instance) check() string {
	port := ""
	if i.IngressPort != 0 {
		port = strconv.Itoa(i.IngressPort)
	}
	text := "#!/bin/sh\n" + header
	for _, v := range [][2]string{
		{"own", i.own.String()}, {"peers", strings.Join(i.peers(), " ")}, {"ingress_port", port},
		{"certificate", i.Certificate}, {"key", i.Key}, {"run", runFolder},
	} {
		text += v[0] + "=" + ssh.Quote(v[1]) + "\n"
	}
	return text + script("check")
}

// configText has no weight for its scripts, with which a failure would not move the address. Its adverts go only to
// the peers and come only from them, so the router id need not be unique on the network. facts.sh reads its comments.
const configText = header + `# floating-format %[1]d
# floating-address %[2]s
# floating-peers %[3]s
global_defs {
	enable_script_security
	script_user root
	vrrp_check_unicast_src
	vrrp_higher_prio_send_advert true
	vrrp_garp_master_refresh 30
}
vrrp_script serving {
	script "` + checkFile + ` serving"
	interval 1
	timeout 6
	fall 2
	rise 2
}
vrrp_script etcd {
	script "` + checkFile + ` etcd"
	interval 3
	timeout %[4]d
	fall 5
	rise 1
}
vrrp_instance bootstrap {
	state BACKUP
	nopreempt
	interface %[5]s
	virtual_router_id %[6]d
	priority %[7]d
	advert_int 1
	unicast_src_ip %[8]s
	unicast_peer {
		%[9]s
	}
	virtual_ipaddress {
		%[2]s/32 dev %[5]s
	}
	notify_master "` + checkFile + ` takeover"
	track_script {
		serving
		etcd
	}
}
`

func (i instance) config() string {
	// Without a peer keepalived would use multicast, and could disturb a router with the same id. So a lone node talks to itself.
	targets := cmp.Or(strings.Join(i.peers(), "\n\t\t"), i.Address)
	routerID := int(netip.MustParseAddr(i.Address).As4()[3])%255 + 1
	// Nodes of one priority would all take over in the same instant. These are a tenth of a second apart.
	priority := max(250-25*slices.Index(i.all, i.own), 1)
	return fmt.Sprintf(configText, formatVersion, i.Address, strings.Join(i.peers(), " "), 4+2*len(i.all),
		i.device, routerID, priority, i.own, targets)
}

// unitText takes the address away itself, which a keepalived that is killed cannot do.
const unitText = header + `[Unit]
Description=The floating address of the Kubernetes cluster
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
RuntimeDirectory=%[1]s
ExecStartPre=/bin/cp %[2]s %[3]s
ExecStart=/usr/sbin/keepalived --dont-fork --vrrp --use-file %[2]s --pid %[4]s/main.pid --vrrp_pid %[4]s/vrrp.pid
ExecReload=/bin/sh -c 'kill -HUP $MAINPID && rm -f %[4]s/serving.verdict && cp %[2]s %[3]s'
ExecStopPost=-/bin/sh -c 'ip address delete %[5]s/32 dev %[6]s 2>/dev/null'
Restart=always
RestartSec=2

[Install]
WantedBy=multi-user.target
`

func (i instance) unit() string {
	return fmt.Sprintf(unitText, path.Base(runFolder), configFile, loadedFile, runFolder, i.Address, i.device)
}
