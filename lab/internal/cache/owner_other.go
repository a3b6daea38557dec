//go:build !unix

package cache

// CheckOwner has nothing to protect where the lab does not run.
func (Dir) CheckOwner() error { return nil }
