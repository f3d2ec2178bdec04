package batch

import (
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"datastash/event"
	"datastash/internal/storage/rejects"
	"datastash/internal/storage/state"
	"datastash/plugin"
	"datastash/plugin/role"
)

// logged is how many rejects are also shown as warnings.
const logged = 5

// rejectWriter records what could not be extracted, cast or written.
type rejectWriter struct {
	file    plugin.File
	files   state.Files
	count   *atomic.Int64
	pending []byte
}

func (r *rejectWriter) addFaults(d *extractedDocument) {
	for _, f := range d.Faults {
		r.add(d.Source, rejects.Row{Line: d.Line + f.LinesBefore, Reason: f.Reason, Raw: f.Raw})
	}
}

// addRow records a selector's row, as a JSON object.
func (r *rejectWriter) addRow(selector string, t *role.Table, row int, output, reason string) {
	raw := event.Object{Fields: t.Fields(nil, row)}
	r.add("selectors."+selector, rejects.Row{Line: int64(row + 1), Reason: reason, Raw: string(raw.AppendJSON(nil)), Output: output})
}

func (r *rejectWriter) add(source string, row rejects.Row) {
	if r.count.Add(1) <= logged {
		slog.Warn(row.Reason, "file", source, "line", max(row.Line, 1))
	}
	r.pending = rejects.NewEncoder(rejects.Source{File: source}).Append(r.pending, row)
}

func (r *rejectWriter) flush() error {
	if len(r.pending) == 0 {
		return nil
	}
	err := r.files.Append(r.file, r.pending)
	if r.pending = r.pending[:0]; err != nil {
		return fmt.Errorf("cannot write the rejects file: %w", err)
	}
	return nil
}

func (r *rejectWriter) close() error { return errors.Join(r.flush(), r.files.Sync(), r.files.Close()) }
