//go:build unix

package cache

import (
	"fmt"
	"os"
	"strconv"
	"syscall"
)

// CheckOwner refuses a cache that another user made: root runs what is in it, and anyone can
// take the default name first. The user behind sudo is trusted.
func (d Dir) CheckOwner() error {
	var stat syscall.Stat_t
	if syscall.Lstat(string(d), &stat) != nil {
		return nil // not there yet, so no one's
	}
	if owner := int(stat.Uid); owner != 0 && owner != os.Geteuid() && strconv.Itoa(owner) != os.Getenv("SUDO_UID") {
		return fmt.Errorf("%s belongs to user %d: set BOOTSTRAP_LAB to a directory of your own", d, owner)
	}
	return nil
}
