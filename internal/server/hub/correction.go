package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"datastash/internal/command/importer"
	"datastash/internal/format"
	"datastash/internal/format/csv"
)

// correction describes an upload that is the text of another's table, in UTF-8, with some rows edited.
type correction struct {
	// HistoryLocation and Sheet identify the original in the load history.
	HistoryLocation string `json:"history_location"`
	Sheet           string `json:"sheet,omitempty"`
	// FormatName is a file name whose extension fits the text.
	FormatName string `json:"format_name"`
}

// replacement puts text in place of a rejected row's.
type replacement struct {
	// offset and length locate the old text in the content. newRecordOffset is that of its record in the copy.
	offset, length, newRecordOffset int64
	text                            string
}

func (r replacement) isDeletion() bool { return strings.TrimSpace(r.text) == "" }

// canCorrect reports whether the content of part can be read as a file: it is a sheet's, or the source's own text.
func canCorrect(ctx context.Context, part *importer.SourceRange) bool {
	readPrefix := func(content io.ReadCloser, err error) string {
		if err != nil {
			return err.Error()
		}
		defer content.Close()
		prefix, _ := io.ReadAll(io.LimitReader(content, 4096)) // a later read reports any error
		return string(prefix)
	}
	return part.Format == "xlsx" || readPrefix(format.OpenContent(ctx, part.Reader, &part.Object, 0, -1)) == readPrefix(part.OpenText(ctx, 0, -1))
}

// formatEdit returns the record of edit, without a line end.
func (r *Rejects) formatEdit(edit Edit) (string, error) {
	reader := r.getDelimited()
	if edit.Cells == nil {
		return edit.Text, nil
	} else if reader == nil {
		return "", errors.New("the rows of this file are edited as text, not as cells")
	}
	cells, width := edit.Cells, reader.Table.Layout.RowWidth
	for len(cells) > width && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	cells = append(slices.Clip(cells), make([]string, max(width-len(cells), 0))...)
	writer := csv.Writer{Separator: reader.Table.Dialect.Separator, Quote: reader.Table.Dialect.Quote}
	return strings.TrimSuffix(string(writer.AppendTexts(nil, cells)), "\n"), nil
}

// locateEdits returns the replacement for each of edits.
func (r *Rejects) locateEdits(ctx context.Context, edits []Edit) ([]replacement, error) {
	rows, err := r.listFirst()
	if err != nil {
		return nil, err
	} else if len(edits) == 0 {
		return nil, errors.New("no row was edited")
	}
	replacements, editIndexes := make([]replacement, len(edits)), map[int]int{}
	for i, edit := range edits {
		if _, isRepeated := editIndexes[edit.Index]; isRepeated || edit.Index < 0 || edit.Index >= len(rows) {
			return nil, fmt.Errorf("the index %d is repeated, or is not that of a rejected row", edit.Index)
		}
		editIndexes[edit.Index] = i
		if replacements[i].text, err = r.formatEdit(edit); err != nil {
			return nil, err
		}
	}
	var rowIndex int
	var growth int64
	err = visitRecords(ctx, r.setup.job.Parts[0], func(record string, offset, line int64) bool {
		row := rows[rowIndex]
		if line < row.Line && line+int64(strings.Count(record, "\n")) < row.Line {
			return true
		}
		// Several records may share a line, and one may start with the end of the line before.
		start := strings.Index(record, row.Raw)
		if start < 0 || line < row.Line && start == 0 {
			return line <= row.Line
		}
		if i, isEdited := editIndexes[rowIndex]; isEdited {
			edited := &replacements[i]
			edited.offset, edited.length, edited.newRecordOffset = offset+int64(start), int64(len(row.Raw)), offset+growth
			growth += int64(len(edited.text)) - edited.length
			delete(editIndexes, rowIndex)
		}
		rowIndex++
		return len(editIndexes) > 0
	})
	if err == nil && len(editIndexes) > 0 {
		err = fmt.Errorf("the row of line %d was not found in the file", rows[rowIndex].Line)
	}
	return replacements, err
}

// createCorrectedCopy returns a new upload with replacements, and the choices that read it as s reads the original.
func (h *Hub) createCorrectedCopy(ctx context.Context, s *setup, replacements []replacement) (*Upload, ImportOptions, error) {
	part, c := s.job.Parts[0], s.choices
	description, r := part.Reader.Describe(), &c.ReadOptions
	u := &Upload{Name: s.upload.Name, Origin: s.upload.Origin}
	u.Correction = &correction{HistoryLocation: part.Origin, Sheet: cmp.Or(part.Selection, description.Selection), FormatName: part.Location}
	r.Encoding, r.Sheet, r.Member = "", "", ""
	if part.Format == "xlsx" {
		u.Correction.FormatName, r.Delimiter, r.Decimal = "sheet.csv", ",", "."
		if description.DecimalComma {
			r.Decimal = ","
		}
	}
	content, err := format.OpenContent(ctx, part.Reader, &part.Object, 0, -1)
	if err != nil {
		return nil, c, err
	}
	defer content.Close()
	var pieces []io.Reader
	var offset int64
	for _, edited := range slices.SortedFunc(slices.Values(replacements), func(a, b replacement) int { return cmp.Compare(a.offset, b.offset) }) {
		pieces = append(pieces, io.LimitReader(content, edited.offset-offset), skippingReader{content, edited.length}, strings.NewReader(edited.text))
		offset = edited.offset + edited.length
	}
	return u, c, h.createUpload(ctx, u, io.MultiReader(append(pieces, content)...))
}

// skippingReader is empty, and discards byteCount bytes of source when it is read.
type skippingReader struct {
	source    io.Reader
	byteCount int64
}

func (r skippingReader) Read([]byte) (int, error) {
	_, err := io.CopyN(io.Discard, r.source, r.byteCount)
	return 0, cmp.Or(err, io.EOF)
}
