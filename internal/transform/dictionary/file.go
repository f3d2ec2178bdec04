package dictionary

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"datastash/event"
	"datastash/internal/format/csv"
	"datastash/internal/storage"
)

// File is a dictionary that follows its file. It is safe for concurrent use.
type File struct {
	Path string
	Mode Mode
	// Interval is the time between two looks at the file; 0 means never.
	Interval time.Duration
	// Merge keeps the entries that the file has lost.
	Merge bool

	mu      sync.Mutex
	current *Dictionary
	version string
	checked time.Time
}

// Current returns the dictionary, after reading the file if that is due. If it
// fails, the error comes with the last good dictionary, if there was one.
func (f *File) Current() (*Dictionary, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.current != nil && (f.Interval == 0 || time.Since(f.checked) < f.Interval) {
		return f.current, nil
	}
	f.checked = time.Now()
	err := f.load()
	return f.current, err
}

func (f *File) load() error {
	var parse func(string) ([]Entry, error)
	switch strings.ToLower(filepath.Ext(storage.TrimCompressionExt(f.Path))) {
	case ".yml", ".yaml":
		parse = parseYAML
	case ".json":
		parse = parseJSON
	case ".csv":
		parse = parseCSV
	}
	if parse == nil || !storage.IsLocal(f.Path) {
		return fmt.Errorf("%s is not a local .yml, .yaml, .json or .csv file", storage.DisplayName(f.Path))
	}
	file, err := storage.Open(context.Background(), f.Path, storage.Options{})
	if err != nil {
		return err
	}
	defer file.Close()
	if f.current != nil && file.Version == f.version {
		return nil
	}
	if err := f.read(file, parse); err != nil {
		return fmt.Errorf("%s: %w", f.Path, err)
	}
	return nil
}

func (f *File) read(file *storage.Source, parse func(string) ([]Entry, error)) error {
	text, err := io.ReadAll(file.Text(nil))
	if err != nil {
		return err
	}
	if !utf8.Valid(text) {
		return errors.New("it is not UTF-8; save it in that encoding")
	}
	entries, err := parse(string(text))
	if err != nil {
		return err
	}
	if f.Merge && f.current != nil {
		entries = slices.Concat(f.current.entries, entries)
	}
	d, err := New(f.Mode, entries)
	if err == nil {
		f.current, f.version = d, file.Version
	}
	return err
}

func parseJSON(text string) ([]Entry, error) {
	// The batch is never reset, so its values last.
	v, err := new(event.Batch).ParseJSON(text)
	if syntax, ok := errors.AsType[*event.JSONError](err); ok {
		return nil, fmt.Errorf("line %d: %w", 1+strings.Count(text[:syntax.Offset], "\n"), err)
	} else if v.Object() == nil {
		return nil, errors.New(`it must hold one object, such as {"fr": "France"}`)
	}
	return appendFields(nil, v.Fields()), nil
}

func appendFields(entries []Entry, fields []event.Field) []Entry {
	for _, field := range fields {
		entries = append(entries, Entry{field.Key.String(), field.Value})
	}
	return entries
}

// parseCSV takes the separator that gives each row two cells, or else the comma.
func parseCSV(text string) ([]Entry, error) {
	for _, separator := range []string{",", ";", "\t"} {
		if entries, err := parseRows(text, separator, true); err == nil {
			return entries, nil
		}
	}
	return parseRows(text, ",", false)
}

func parseRows(text, separator string, twoOnly bool) (entries []Entry, err error) {
	dialect := csv.Standard
	dialect.Separator = separator
	cutter := csv.Cutter{Dialect: dialect, LineEnd: csv.LineEnd(text)}
	splitter := csv.Splitter{Dialect: dialect}
	start := int32(0)
	for _, end := range cutter.Cut(nil, text, true) {
		if record := csv.Trim(text[start:end]); strings.Trim(record, " "+separator) != "" {
			cells, err := splitter.Split(record)
			if err == nil && (len(cells) < 2 || twoOnly && len(cells) > 2) {
				err = errors.New("it needs a key, a comma and a value")
			}
			if err != nil {
				return nil, fmt.Errorf("line %d: %w", 1+strings.Count(text[:start], cutter.LineEnd), err)
			}
			entry := Entry{Key: cells[0].Text}
			if !cells[1].Null() {
				entry.Value = event.String(cells[1].Text)
			}
			entries = append(entries, entry)
		}
		start = end
	}
	return entries, nil
}
