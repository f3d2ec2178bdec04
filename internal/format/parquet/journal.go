package parquet

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/format/schema"
	"datastash/internal/storage/atomicfile"
	"datastash/internal/storage/state"
)

// Journal holds the rows for a Parquet file until their types are known. It is a
// hidden JSON Lines file beside the destination, to which the caller appends
// together with its input's position. The rows therefore survive a crash, and the
// next Publish includes them.
//
// Publish takes three steps: it writes the hidden file readyPath, empties the
// journal, and renames readyPath. So readyPath, while it exists, has all of the
// journal's rows, and OpenJournal can complete the last two steps.
type Journal struct {
	// Path is the file to which the caller appends the lines of AppendJournalRow.
	Path                   string
	destination, readyPath string
	overwrite              bool
	lock                   *flock.Flock
}

// OpenJournal locks the journal of destination, and recovers from a crash. With
// overwrite, Publish replaces destination, and rows do not outlive their run.
func OpenJournal(destination string, overwrite bool) (*Journal, error) {
	if err := os.MkdirAll(filepath.Dir(destination), 0o777); err != nil {
		return nil, err
	}
	prefix := filepath.Join(filepath.Dir(destination), "."+filepath.Base(destination))
	lock, err := state.Lock(prefix + ".lock")
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", destination, err)
	}
	if overwrite {
		prefix += ".overwrite"
	}
	j := &Journal{Path: prefix + ".journal", destination: destination, readyPath: prefix + ".ready", overwrite: overwrite, lock: lock}
	if err := j.recoverFromCrash(); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return j, nil
}

func (j *Journal) recoverFromCrash() error {
	if _, err := os.Lstat(j.readyPath); err == nil {
		return j.completePublish()
	}
	if j.overwrite {
		return j.removeRows()
	}
	return nil
}

// HasRows reports whether the journal has unpublished rows.
func (j *Journal) HasRows() bool {
	info, err := os.Stat(j.Path)
	return !errors.Is(err, fs.ErrNotExist) && (err != nil || info.Size() > 0)
}

// AppendJournalRow appends the line for a row. Arrays and hashes become JSON text.
func AppendJournalRow(dst []byte, b *event.Batch, fields []event.Field) []byte {
	dst = append(dst, '{')
	for i, f := range fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		if kind := f.Value.Kind(); kind == event.KindArray || kind == event.KindObject {
			f.Value = event.String(b.Text(f.Value))
		}
		dst = append(event.AppendJSONString(dst, f.Key.String()), ':')
		dst = f.Value.AppendJSON(dst)
	}
	return append(dst, '}', '\n')
}

// Publish moves the rows to a Parquet file: destination or, if that exists and
// overwrite is not set, the result of FindUnusedPath. The file starts with the
// declared columns. Those of kind schema.Null, and the columns of all other
// fields, get the type that holds all their values.
func (j *Journal) Publish(ctx context.Context, declared []schema.Column) error {
	columns, err := j.inferColumns(declared)
	if err != nil {
		return err
	}
	for {
		err := j.writeReadyFile(ctx, columns)
		fieldError, isFieldError := errors.AsType[*FieldError](err)
		if err == nil {
			return j.completePublish()
		} else if !isFieldError {
			return err
		}
		// The row was accepted, so its column becomes text, which holds any value. This
		// happens to nanoseconds outside 1678 to 2261, or if an earlier run declared other types.
		index := slices.IndexFunc(columns, func(c schema.Column) bool { return c.Name == fieldError.Field.String() })
		if index < 0 || columns[index].Kind == schema.Text {
			return err
		}
		columns[index].Type = schema.Type{Kind: schema.Text}
	}
}

func (j *Journal) inferColumns(declared []schema.Column) ([]schema.Column, error) {
	columns := slices.Clone(declared)
	stats := map[event.Key]*schema.Stats{}
	for _, c := range columns {
		stats[event.KeyOf(c.Name)] = new(schema.Stats)
	}
	err := j.scanRows(func(fields []event.Field) error {
		for _, f := range fields {
			s := stats[f.Key]
			if s == nil {
				s = new(schema.Stats)
				stats[f.Key] = s
				columns = append(columns, schema.Column{Name: f.Key.String()})
			}
			s.AddValue(f.Value)
		}
		return nil
	})
	for i, c := range columns {
		if c.Kind != schema.Null {
			continue
		}
		t := stats[event.KeyOf(c.Name)].Type()
		if t.Kind == schema.Decimal && !t.Precise {
			t = schema.Type{Kind: schema.Decimal} // a double in every file, whatever the digits
		}
		columns[i].Type = t
	}
	return columns, err
}

func (j *Journal) writeReadyFile(ctx context.Context, columns []schema.Column) error {
	w, err := Create(ctx, j.readyPath, false, NewSchema(columns, nil, nil))
	if err != nil {
		return err
	}
	defer w.Close()
	if err := j.scanRows(w.WriteRow); err != nil {
		return err
	}
	return w.Commit()
}

// scanRows calls visit with each row, which is valid only during the call.
func (j *Journal) scanRows(visit func(fields []event.Field) error) error {
	file, err := os.Open(j.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	var batch event.Batch
	reader := bufio.NewReaderSize(file, 128<<10)
	for lineNumber := 1; ; lineNumber++ {
		line, err := reader.ReadBytes('\n')
		if err == io.EOF {
			return nil // a line without an end is from an append that was never committed
		} else if err != nil {
			return err
		}
		row, err := batch.ParseJSON(mem.String(line))
		if err != nil || row.Kind() != event.KindObject {
			return fmt.Errorf("%s:%d is not a JSON object; repair or delete that line", j.Path, lineNumber)
		}
		if err := visit(row.Object().Fields); err != nil {
			return err
		}
		batch.Reset()
	}
}

func (j *Journal) completePublish() error {
	if err := j.removeRows(); err != nil {
		return err
	}
	path := j.destination
	if !j.overwrite {
		path, _ = FindUnusedPath(path, 1)
	} else if old, err := os.Stat(path); err == nil {
		_ = os.Chmod(j.readyPath, old.Mode().Perm()) // where the file system has modes
	}
	if err := os.Rename(j.readyPath, path); err != nil {
		return err
	}
	return atomicfile.SyncDirectory(filepath.Dir(path))
}

// removeRows truncates the journal, since Windows cannot delete it while the caller has it open.
func (j *Journal) removeRows() error {
	file, err := os.OpenFile(j.Path, os.O_WRONLY|os.O_TRUNC, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Close unlocks the journal, and deletes it unless the next run needs its rows.
func (j *Journal) Close() error {
	if j.overwrite || !j.HasRows() {
		_ = os.Remove(j.Path) // if it stays, the next run reuses it
	}
	return j.lock.Close()
}
