package format

import (
	"context"
	"log/slog"

	"datastash/internal/storage"
)

// NewExpandOptions selects the files of a directory or an archive by the extensions
// of the registered formats. It reports the other files to log.
func NewExpandOptions(log *slog.Logger) storage.ExpandOptions {
	o := storage.ExpandOptions{
		FallbackExtensions: []string{".txt", ".dat", ".xml"},
		OnSkip:             func(name, reason string) { log.Warn("skipped: "+reason, "file", name) },
	}
	for _, f := range formats {
		o.Extensions = append(append(o.Extensions, f.Extensions...), f.UsualExtensions...)
	}
	return o
}

// ExpandSources returns the table files that paths, globs, URLs, directories and
// archives name. destination, which may be empty, is not taken from a directory.
func ExpandSources(ctx context.Context, names []string, destination string) (storage.Expansion, error) {
	o := NewExpandOptions(slog.Default())
	o.Destination = destination
	return storage.ExpandSources(ctx, names, o)
}
