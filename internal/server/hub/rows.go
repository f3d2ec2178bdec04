package hub

import (
	"context"
	"io"
	"regexp"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/command/importer"
	"datastash/internal/format"
	"datastash/internal/format/schema"
)

// What a preview shows: rows, cells in all, and bytes of a cell and of a raw row.
const (
	maxRows  = 100
	maxCells = 10_000
	maxCell  = 200
	maxRaw   = 1000
)

// Row is one record of the file.
type Row struct {
	Line int64 `json:"line"`
	// Cells has one for each column; nil is null. A row that cannot be split into
	// the columns has Raw instead: the text before, at and after its error.
	Cells []*string `json:"cells,omitempty"`
	Raw   []string  `json:"raw,omitempty"`
	// Reason says why the row would be rejected, and Field in which column.
	Reason string `json:"reason,omitempty"`
	Field  string `json:"field,omitempty"`
}

func (s *setup) countShownRows() int { return min(maxRows, max(maxCells/len(s.job.Columns), 5)) }

// visitRecords calls visit with each record of part, until it returns false.
func visitRecords(ctx context.Context, part *importer.SourceRange, visit func(record string, offset, line int64) bool) error {
	err := part.ReadBlocks(ctx, func(b *format.Block) error {
		offset := b.Offset
		for line, record := range b.Records() {
			if !visit(record, offset, line) {
				return io.EOF
			}
			offset += int64(len(record))
		}
		return nil
	})
	if err == io.EOF {
		return nil
	}
	return err
}

// addRows sets the Rows and Problems of p to those of run. If that has none, Rows are the file's first, as it writes them.
func (s *setup) addRows(ctx context.Context, p *Preview, run *dryRunResult) (err error) {
	part := s.job.Parts[0]
	defer part.Release()
	d := &rowDescriber{setup: s, decode: part.Reader.NewDecoder(), keys: part.Keys}
	if d.keys == nil {
		d.keys = part.Reader.Describe().Keys()
	}
	if explainer, isExplainer := part.Reader.(format.Explainer); isExplainer && part.Malformed > 0 {
		if d.explain, err = explainer.NewExplainer(ctx, &part.Object); err != nil {
			return err
		}
	}
	remaining := len(run.written) + len(run.rejected)
	showsSource := remaining == 0
	return visitRecords(ctx, part, func(record string, offset, line int64) bool {
		values, isWritten := run.written[offset]
		reject, isRejected := run.rejected[offset]
		if !isWritten && !isRejected && !showsSource {
			return true
		}
		cells, issue := d.readCells(record, offset)
		row := Row{Line: line, Cells: cells}
		switch {
		case isRejected:
			d.addReason(&row, reject, offset)
			p.Problems = append(p.Problems, row)
		case isWritten:
			d.setStoredValues(cells, values)
		case cells == nil && issue.Action == format.Drop:
			return true
		case cells == nil:
			reject.Raw, reject.Reason, reject.issue = strings.TrimRight(record, "\r\n"), issue.Error(), issue
			d.addReason(&row, reject, offset)
		}
		if len(p.Rows) < s.countShownRows() {
			p.Rows = append(p.Rows, row)
		}
		remaining--
		return remaining > 0 || showsSource && len(p.Rows) < s.countShownRows()
	})
}

// rowDescriber makes a Row of a record.
type rowDescriber struct {
	*setup
	decode format.Decoder
	// keys has the key of each column in decoded events.
	keys []string
	// explain is nil if the format has no diagnosis.
	explain func(record string, offset, line int64) *format.Diagnosis
}

// readCells returns the cells as the file has them, or nil if the record is no row.
func (d *rowDescriber) readCells(record string, offset int64) ([]*string, *format.RowIssue) {
	batch := &event.Batch{Origin: event.Origin{Offset: offset}}
	e := batch.NewEvent()
	if issue := d.decode(e, record); issue != nil && issue.Action != format.Repaired {
		return nil, issue
	}
	cells := make([]*string, len(d.job.Columns))
	for i := range min(len(cells), len(d.keys)) {
		if value := e.Lookup(event.KeyOf(d.keys[i])); value != nil && !value.IsNull() {
			cells[i] = new(shorten(value.String(), maxCell))
		}
	}
	return cells, nil
}

// setStoredValues replaces the cells of the loaded columns by values.
func (d *rowDescriber) setStoredValues(cells, values []*string) {
	for i := range cells {
		if d.job.Columns[i].Skip {
			continue
		}
		if cells[i], values = values[0], values[1:]; cells[i] != nil {
			*cells[i] = shorten(*cells[i], maxCell)
		}
	}
}

// addReason marks a cell of row if it has cells, and otherwise a span of the raw text.
func (d *rowDescriber) addReason(row *Row, reject rejectedRecord, offset int64) {
	if row.Field, row.Reason = locateReason(d.job, reject.Reason); row.Cells != nil {
		return
	}
	raw, issue := reject.Raw, reject.issue
	row.Raw = []string{shorten(raw, maxRaw), "", ""}
	if d.explain == nil || issue == nil || issue.Code == format.OtherTable || issue.Code == format.TotalsRow || issue.Code == format.UnmappedHeader {
		return
	}
	if diagnosis := d.explain(raw, offset, row.Line); diagnosis != nil {
		row.Reason = Reword(strings.TrimSuffix(diagnosis.Message+"; "+diagnosis.Hint, "; "))
		before := strings.ToValidUTF8(raw[max(diagnosis.Start-maxCell, 0):diagnosis.Start], "")
		row.Raw = []string{before, shorten(raw[diagnosis.Start:diagnosis.End], maxCell), shorten(raw[diagnosis.End:], maxCell)}
	}
}

var (
	columnPrefixPattern = regexp.MustCompile(`^column (.+?): `)
	// columnMentionPatterns find a column's name in the reasons of sqldb and of the three servers.
	columnMentionPatterns = []*regexp.Regexp{
		regexp.MustCompile(`(?i)(?:column|field|its key,) ["']([^"']+)["']`),
		regexp.MustCompile(`constraint failed: (?:\S+\.)?"?(\w+)`),
		regexp.MustCompile("(?i)key \\(`?(\\w+)"),
		regexp.MustCompile(`constraint "\w+_([^_"]+)_(?:check|f?key)"`),
	}
)

// locateReason returns the field of the column that a reject's reason names, if any, and the reason for the page. job may be nil.
func locateReason(job *importer.Job, reason string) (field, worded string) {
	if job == nil {
		return "", Reword(reason)
	}
	findField := func(match []string) string {
		index := slices.IndexFunc(job.Columns, func(c importer.Column) bool {
			return match != nil && !c.Skip && (strings.TrimSpace(c.Name) == match[1] || schema.Normalize(c.Name) == schema.Normalize(match[1]))
		})
		if index < 0 {
			return ""
		}
		return job.Columns[index].Field
	}
	if match := columnPrefixPattern.FindStringSubmatch(reason); findField(match) != "" {
		return findField(match), Reword(reason[len(match[0]):])
	}
	for i := 0; field == "" && i < len(columnMentionPatterns); i++ {
		field = findField(columnMentionPatterns[i].FindStringSubmatch(reason))
	}
	return field, Reword(reason)
}
