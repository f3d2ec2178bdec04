package format

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/storage"
	"datastash/internal/storage/rejects"
)

// UnsupportedError names content that is taken for a table by mistake.
type UnsupportedError struct{ Content, Hint string }

func (e *UnsupportedError) Error() string {
	return fmt.Sprintf("it is %s, not a table file; %s", e.Content, e.Hint)
}

// ErrRejectsFile refuses a rejects file as a source.
var ErrRejectsFile = errors.New(`it is a rejects file, whose "raw" values hold whole rows, dropped columns included; ` +
	`to retry the rows, extract them with jq -r .raw, correct them and import them with the original flags (for CSV, below their header), ` +
	`or replay the file in a pipeline with the dead_letter_queue input`)

var unsupportedByMagic = map[string]*UnsupportedError{
	"SQLite format 3": {"an SQLite database", "read it with the jdbc input"},
	"%PDF-":           {"a PDF document", "ask for a CSV export"},
	"\xfd7zXZ":        {"compressed with xz", "decompress it, or use gzip or zstd"},
}

// Detect returns the format of object.
func Detect(ctx context.Context, object *storage.Object, o *Options) (*Format, error) {
	f, err := selectFormat(ctx, object, o)
	if err == nil && o.Records != "" && !f.HasRecordPaths {
		return nil, fmt.Errorf("--records needs JSON or XML, and it is read as %s; remove the flag, or give --format", f.Name)
	}
	return f, err
}

func selectFormat(ctx context.Context, object *storage.Object, o *Options) (*Format, error) {
	for _, f := range formats {
		if f.Priority < TextPriority && (f.Name == o.Format || f.Detect(object.Location, object.Magic, o)) {
			return f, nil
		}
	}
	for magic, err := range unsupportedByMagic {
		if strings.HasPrefix(object.Magic, magic) {
			return nil, err
		}
	}
	prefix, _, err := object.ReadPrefix(ctx, o.IsSampleSufficient)
	if err == nil {
		err = checkText(prefix, o)
	}
	if err != nil {
		return nil, err
	}
	for _, f := range formats {
		if f.Priority >= TextPriority && (f.Name == o.Format || o.Format == "" && f.Detect(object.Location, prefix, o)) {
			return f, nil
		}
	}
	return nil, errors.New("no format reads it")
}

// IsBinary reports whether a file that starts with magic has a format whose
// offsets do not count the file's own text.
func IsBinary(magic string) bool {
	return slices.ContainsFunc(formats, func(f *Format) bool { return f.Priority < TextPriority && f.Detect("", magic, new(Options)) })
}

func checkText(prefix string, o *Options) error {
	const afterDownload = "if it was downloaded, the server may have sent a login or error page; if it is a table after all, add --format csv"
	start := strings.TrimSpace(prefix)
	start = strings.ToLower(strings.Join(strings.Fields(start[:min(len(start), 64)]), ""))
	switch {
	case storage.HasArchiveMagic([]byte(prefix[:min(len(prefix), storage.ArchiveMagicBytes)])):
		return &UnsupportedError{"an archive", "save it as a file and name that, or give a URL that ends in its extension"}
	case len(prefix) >= 4 && prefix[0] == 0 && prefix[1] != 0 && prefix[2] == 0:
		return &UnsupportedError{"UTF-16 without a byte order mark", "save it as UTF-8, or give --encoding utf-16be"}
	case len(prefix) >= 4 && prefix[0] != 0 && prefix[1] == 0 && prefix[3] == 0:
		return &UnsupportedError{"UTF-16 without a byte order mark", "save it as UTF-8, or give --encoding utf-16le"}
	case !o.Strict && 5*strings.Count(prefix, "\x00") > len(prefix):
		return &UnsupportedError{"full of zero bytes", "if it is text, give --encoding utf-16le or utf-16be"}
	case startsWithReject(prefix):
		return ErrRejectsFile
	case o.Format != "" || o.Delimiter != "" && !o.Strict:
	case strings.HasPrefix(start, "<!doctypehtml"), strings.HasPrefix(start, "<html"):
		return &UnsupportedError{"an HTML page", afterDownload}
	}
	return nil
}

func startsWithReject(prefix string) bool {
	if !strings.HasPrefix(prefix, "{") {
		return false
	}
	first, _, err := new(event.Batch).ParseFirstJSON(prefix)
	return err == nil && IsReject(first.Object())
}

var rejectKeys = []event.Key{event.KeyOf("raw"), event.KeyOf("reason"), event.KeyOf("file"), event.KeyOf("line"), event.KeyOf("time")}

// IsReject reports whether row is a record of a rejects file.
func IsReject(row *event.Object) bool {
	for _, key := range rejectKeys {
		if row.Lookup(key) == nil {
			return false
		}
	}
	// Version is set for a record of a newer version too, which Parse refuses.
	reject, _ := rejects.Parse(row.AppendJSON(nil))
	return reject.Version > 0
}
