package hub

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"datastash/internal/command/importer"
	"datastash/internal/format/csv"
	"datastash/internal/format/csv/table"
	"datastash/internal/storage/rejects"
)

// Rejects are the rejected rows of a job or a preview.
type Rejects struct {
	File string
	// WriteJSONLines writes them as a rejects file, each line in one Write.
	WriteJSONLines func(io.Writer) error
	// setup is nil if the upload or the choices are gone.
	setup *setup
}

// GetJobRejects returns the rows that an import has rejected so far.
func (h *Hub) GetJobRejects(ctx context.Context, j Job) *Rejects {
	r := &Rejects{File: j.File, WriteJSONLines: func(w io.Writer) error { return h.runner.Rejects(ctx, j.ID, w) }}
	var c ImportOptions
	if u, err := h.upload(j.Upload); err == nil && j.Choices != "" && u.load(j.Choices, &c) {
		r.setup, _ = h.newSetup(ctx, u, c) // without it, rows are shown as text
	}
	return r
}

// GetPreviewRejects returns the rows that the last preview of an upload has rejected.
func (h *Hub) GetPreviewRejects(ctx context.Context, upload string) (*Rejects, error) {
	u, err := h.upload(upload)
	if err != nil {
		return nil, err
	}
	path, d := filepath.Join(u.dir, rejectsFile), u.loadDrafts()
	if _, err := os.Stat(path); err != nil {
		return nil, errors.New("the preview has rejected no row")
	}
	r := &Rejects{File: u.Name, WriteJSONLines: func(w io.Writer) error { return copyLines(w, path) }}
	r.setup, _ = h.newSetup(ctx, u, d.ByPart[d.LastPart]) // without it, rows are shown as text
	return r, nil
}

func copyLines(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for reader := bufio.NewReader(file); err == nil; {
		var line []byte
		if line, err = reader.ReadBytes('\n'); err == nil {
			_, err = w.Write(line)
		}
	}
	if err == io.EOF {
		return nil
	}
	return err
}

// recordVisitor is an io.Writer that takes one line of a rejects file in each Write.
type recordVisitor func(rejects.Row) error

func (visit recordVisitor) Write(line []byte) (int, error) {
	record, err := rejects.Parse(line)
	if err == nil {
		err = visit(record.Row)
	}
	return len(line), err
}

func (r *Rejects) getJob() *importer.Job {
	if r.setup == nil {
		return nil
	}
	return r.setup.job
}

// getDelimited returns the source's reader if its records can be split into the columns and joined again, and else nil.
func (r *Rejects) getDelimited() *table.Reader {
	if r.setup == nil {
		return nil
	}
	source, isDelimited := r.setup.job.Parts[0].Reader.(interface{ Delimited() *table.Reader })
	if !isDelimited {
		return nil
	}
	reader := source.Delimited()
	if d := reader.Table.Dialect.Dialect; len(reader.HeaderChanges) > 0 || d.Quote == "" || d.Escape != "" || d.Style != (csv.Dialect{}).Style {
		return nil
	}
	return reader
}

// splitCells returns the cells of raw, however many, or nil if it can only be shown as text.
func (r *Rejects) splitCells(raw string) []string {
	reader := r.getDelimited()
	if reader == nil {
		return nil
	}
	cells, err := reader.Table.Splitter().Split(strings.ToValidUTF8(raw, "\uFFFD"))
	if err != nil {
		return nil
	}
	return csv.CloneTexts(cells)
}

// WriteCSV writes the line, column and reason of each row, and then its cells or else its text. Formulas are escaped.
func (r *Rejects) WriteCSV(w io.Writer) error {
	writer, output, names := csv.Writer{Guard: true, LineEnd: "\r\n"}, bufio.NewWriter(w), []string{"row"}
	if r.getDelimited() != nil {
		names = r.setup.fields
	}
	// Without a byte order mark, Excel does not read UTF-8.
	output.Write(writer.AppendTexts([]byte("\uFEFF"), append([]string{"line", "column", "reason"}, names...)))
	err := r.WriteJSONLines(recordVisitor(func(row rejects.Row) error {
		field, reason := locateReason(r.getJob(), row.Reason)
		cells := r.splitCells(row.Raw)
		if cells == nil {
			cells = []string{strings.ToValidUTF8(row.Raw, "\uFFFD")}
		}
		_, err := output.Write(writer.AppendTexts(nil, append([]string{strconv.FormatInt(row.Line, 10), field, reason}, cells...)))
		return err
	}))
	return errors.Join(err, output.Flush())
}
