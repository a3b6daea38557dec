package migrate

import (
	"bytes"
	"context"
	"io"
	"path"
	"strconv"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// pieceSize bounds the memory that carrying the file needs.
const pieceSize = 8 << 20

// A Shell runs scripts on a machine, as *ssh.Host does.
type Shell interface {
	Run(context.Context, ssh.Command) (ssh.Result, error)
	Upload(context.Context, ssh.Upload) error
}

// A Folder is the operator's storage, on one node.
type Folder struct {
	// Node is the Kubernetes name of the machine that Shell reaches.
	Node, Path string
	Shell      Shell
}

// run gives a script the folder, and a file in it.
func (f Folder) run(ctx context.Context, script, file string) ([]byte, error) {
	env := map[string]string{"folder": f.Path, "file": path.Join(f.Path, file)}
	result, err := f.Shell.Run(ctx, ssh.Command{Script: script, Env: env, Root: true})
	return result.Stdout, err
}

// create lets the SSH user pass through, for an upload. Under SELinux a container writes only where the label says so.
func (f Folder) create(ctx context.Context) error {
	_, err := f.run(ctx, `mkdir -p "$folder" && chmod 711 "$folder" && { chcon -t container_file_t "$folder" 2>/dev/null || true; }`, "")
	return err
}

func (f Folder) exists(ctx context.Context) (bool, error) {
	output, err := f.run(ctx, `[ ! -e "$folder" ] || echo yes`, "")
	return len(output) > 0, err
}

func (f Folder) remove(ctx context.Context) error {
	_, err := f.run(ctx, `rm -rf "$folder"`, "")
	return err
}

// A fileInfo is the zero value for a file that does not exist.
type fileInfo struct {
	size   int64
	sha256 string
}

func (f Folder) stat(ctx context.Context, file string) (fileInfo, error) {
	output, err := f.run(ctx, `[ ! -f "$file" ] || { echo "size $(wc -c <"$file")"; echo "sha256 $(sha256sum <"$file")"; }`, file)
	lines := host.ParseLines(string(output))
	return fileInfo{lines.Int("size"), lines.Get("sha256")}, err
}

// list names the objects in an archive. It fails for one that is cut short, which the operator does not notice on a full disk.
func (f Folder) list(ctx context.Context, file string) (objects []string, _ error) {
	output, err := f.run(ctx, `gzip -t <"$file" && tar -tzf "$file"`, file)
	for line := range strings.Lines(string(output)) {
		if object, is := strings.CutSuffix(strings.TrimSpace(line), ".json"); is && strings.Contains(object, "#") {
			objects = append(objects, object)
		}
	}
	return objects, err
}

// copyTo passes a file through this machine's memory, and never its disk.
func (f Folder) copyTo(ctx context.Context, other Folder, file string, size int64) error {
	piece := 0
	content := &pieces{next: func() ([]byte, error) {
		script := `dd if="$file" bs=` + strconv.Itoa(pieceSize) + ` skip=` + strconv.Itoa(piece) + ` count=1 iflag=fullblock 2>/dev/null`
		piece++
		return f.run(ctx, script, file)
	}}
	return other.Shell.Upload(ctx, ssh.Upload{Path: path.Join(other.Path, file), Root: true, Content: content, Size: size,
		Progress: func(sent int64) { step.Progress(ctx, "carrying the file to "+other.Node, sent, size) }})
}

// pieces reads until next returns none.
type pieces struct {
	next    func() ([]byte, error)
	current bytes.Reader
}

func (p *pieces) Read(into []byte) (int, error) {
	if p.current.Len() == 0 {
		piece, err := p.next()
		if err != nil {
			return 0, err
		}
		if len(piece) == 0 {
			return 0, io.EOF
		}
		p.current.Reset(piece)
	}
	return p.current.Read(into)
}
