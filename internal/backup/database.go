package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
)

// ErrDamagedSnapshot means that etcd could not be restored from the snapshot, although it arrived as it was sent.
var ErrDamagedSnapshot = errors.New(Snapshot + " is not a whole etcd database")

// A databaseHeader is the start of a bbolt file, which is what etcd keeps its data in.
type databaseHeader struct {
	_                        [16]byte
	Magic, Version, PageSize uint32
	_                        [28]byte
	Pages                    uint64
}

const databaseMagic = 0xED0CDAED

// A databaseCheck follows a snapshot as it streams by. A snapshot is the database followed by its SHA-256, and etcd
// tells that one is there by the file's length.
type databaseCheck struct {
	// left counts the bytes of the database that are still to come, of size in all.
	size, left    int64
	hash          hash.Hash
	head, trailer []byte
}

func newDatabaseCheck(size int64) *databaseCheck {
	if size%512 == sha256.Size {
		size -= sha256.Size
	}
	return &databaseCheck{size: size, left: size, hash: sha256.New()}
}

func (c *databaseCheck) Write(p []byte) (int, error) {
	c.head = append(c.head, p[:min(len(p), binary.Size(databaseHeader{})-len(c.head))]...)
	n := min(int64(len(p)), c.left)
	c.hash.Write(p[:n])
	c.left, c.trailer = c.left-n, append(c.trailer, p[n:]...)
	return len(p), nil
}

// result lets a raw copy do without the SHA-256.
func (c *databaseCheck) result(raw bool) error {
	var header databaseHeader
	_, err := binary.Decode(c.head, binary.LittleEndian, &header)
	switch {
	case err != nil || header.Magic != databaseMagic || header.PageSize == 0:
		return fmt.Errorf("%w: it does not start as one", ErrDamagedSnapshot)
	case header.Pages > uint64(c.size)/uint64(header.PageSize):
		return fmt.Errorf("%w: it is cut short", ErrDamagedSnapshot)
	case (!raw || len(c.trailer) > 0) && !bytes.Equal(c.trailer, c.hash.Sum(nil)):
		return fmt.Errorf("%w: it does not end with etcd's checksum of it", ErrDamagedSnapshot)
	}
	return nil
}
