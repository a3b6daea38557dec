package support

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

const (
	// FormatVersion is that of the archive's layout and index.
	FormatVersion = 1
	// Root is the folder that an archive unpacks into.
	Root = "support-bundle/"
	// IndexName is the archive's first member.
	IndexName = "index.json"
)

// An Index says what an archive holds, and what it lacks.
type Index struct {
	Version   int       `json:"version"`
	Bootstrap string    `json:"bootstrap"`
	Created   time.Time `json:"created"`
	Parts     []Entry   `json:"parts"`
}

// An Entry is one part. The archive has a member of that name unless Size is zero.
type Entry struct {
	Name string `json:"name"`
	Size int    `json:"size"`
	// Cut says that the beginning was dropped to save room.
	Cut bool `json:"cut,omitempty"`
	// Error is why the part is missing or incomplete.
	Error string `json:"error,omitempty"`
}

// Failed returns the parts that are missing or incomplete.
func (i Index) Failed() []Entry {
	return slices.DeleteFunc(slices.Clone(i.Parts), func(e Entry) bool { return e.Error == "" })
}

// A member is a part that has been scrubbed.
type member struct {
	Entry
	content []byte
}

func writeArchive(w io.Writer, program string, members []member) (Index, error) {
	index := Index{Version: FormatVersion, Bootstrap: program, Created: time.Now().UTC().Truncate(time.Second), Parts: []Entry{}}
	slices.SortStableFunc(members, func(a, b member) int { return cmp.Compare(a.Name, b.Name) })
	seen := map[string]int{}
	for i := range members {
		m := &members[i]
		if seen[m.Name]++; seen[m.Name] > 1 { // scrubbing can make two names equal
			m.Name = fmt.Sprintf("%s~%d", m.Name, seen[m.Name])
		}
		index.Parts = append(index.Parts, m.Entry)
	}
	text, err := asJSON(index, nil)
	if err != nil {
		return index, err
	}
	zipped := gzip.NewWriter(w)
	archive := tar.NewWriter(zipped)
	for _, m := range slices.Insert(members, 0, member{Entry{Name: IndexName}, text}) {
		if len(m.content) == 0 {
			continue
		}
		if err := archive.WriteHeader(&tar.Header{Name: Root + m.Name, Mode: 0o600, Size: int64(len(m.content)), ModTime: index.Created}); err != nil {
			return index, err
		}
		if _, err := archive.Write(m.content); err != nil {
			return index, err
		}
	}
	return index, errors.Join(archive.Close(), zipped.Close())
}
