package options

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v2"
)

// readFiles turns a file and its drop-ins into flags. A later key replaces an earlier one, unless it ends in "+".
func readFiles(path string) ([]string, error) {
	dropIns, _ := filepath.Glob(path + ".d/*")
	dropIns = slices.DeleteFunc(dropIns, func(name string) bool {
		return !slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(name)))
	})
	var keys []string
	values := map[string][]string{}
	for _, file := range append([]string{path}, dropIns...) {
		entries, err := readFile(file)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			key, appends := strings.CutSuffix(fmt.Sprint(entry.Key), "+")
			if !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
			if !appends {
				values[key] = nil
			}
			values[key] = append(values[key], texts(entry.Value)...)
		}
	}
	var args []string
	for _, key := range keys {
		for _, value := range values[key] {
			args = append(args, "--"+key+"="+value)
		}
	}
	return args, nil
}

func readFile(file string) (entries yaml.MapSlice, err error) {
	content, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	err = yaml.Unmarshal(content, &entries)
	return entries, err
}

// texts prints what YAML 1.1 made of a value, so an unquoted 0644 becomes 420, as in RKE2.
func texts(value any) (all []string) {
	switch value := value.(type) {
	case nil:
		return []string{""}
	case []any:
		for _, item := range value {
			all = append(all, texts(item)...)
		}
		return all
	}
	return []string{strings.TrimSpace(fmt.Sprint(value))}
}
