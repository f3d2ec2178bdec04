package settings

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/storage"
)

// maxConfig is the size of the largest config.
const maxConfig = 16 << 20

// Files reads the pipeline's config: its text, or its files in order of name.
func (p Pipeline) Files() (files []*diag.File, err error) {
	if p.Path == "" {
		return []*diag.File{{Name: strings.TrimSuffix("config of "+p.ID, " of main"), Text: p.Text}}, nil
	}
	names, err := configNames(p.Path)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		file, err := ReadFile(name)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

func configNames(path string) (names []string, err error) {
	if info, statErr := os.Stat(path); statErr == nil && info.IsDir() {
		names, err = storage.Glob("*", storage.GlobOptions{Directory: path})
	} else {
		names, err = storage.Expand([]string{path})
	}
	if err != nil || slices.Equal(names, []string{path}) {
		return names, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "~") || storage.IsHiddenMatch("*", name) })
	if len(names) == 0 {
		return nil, fmt.Errorf("there is no config in %s", path)
	}
	return names, nil
}

func exists(path string) bool {
	names, err := configNames(path)
	if err == nil {
		_, err = os.Stat(names[0])
	}
	return err == nil
}

// ReadFile reads a config as text.
func ReadFile(name string) (*diag.File, error) {
	text, err := storage.ReadText(context.Background(), name, maxConfig)
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	return &diag.File{Name: storage.DisplayName(name), Text: text}, err
}
