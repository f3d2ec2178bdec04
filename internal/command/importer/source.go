package importer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/command/importer/checkpoint"
	"datastash/internal/format"
	"datastash/internal/format/resultset"
	"datastash/internal/storage"
)

// describeSource returns p as a checkpoint store knows it.
func (j *Job) describeSource(p *SourceRange) *checkpoint.Source {
	description := p.Reader.Describe()
	source := &checkpoint.Source{
		Range: p.Range, Name: p.Name, Version: p.Version, Encoding: p.Encoding, Digest: p.Digest, Size: p.Size,
		Transforms: j.identifyEdits(description), DropsDuplicates: len(j.Transforms.Dedupe) > 0, IsTruncated: p.IsTruncated,
		FeedID: p.FeedID, Watermark: p.Watermark,
		Sheet: cmp.Or(p.Selection, description.Selection), RowSelection: p.RowSelection, Columns: description.Keys(),
		OpenContent: func(ctx context.Context, from, to int64) (io.ReadCloser, error) {
			return format.OpenContent(ctx, p.Reader, &p.Object, from, to)
		},
		ReadRows: func(ctx context.Context, visit func(checkpoint.Row) bool) error { return j.readRows(ctx, p, visit) },
	}
	switch {
	case p.Origin != "":
		source.Location = p.Origin
		if _, isQuery := p.Reader.(*resultset.Reader); isQuery {
			source.Database = hashSuffixPattern.ReplaceAllString(p.Origin, "")
		}
	case p.Location != storage.Stdin && !storage.IsLocal(p.Location):
		// Queries may hold a token, but they also tell one export from another.
		source.Location = fmt.Sprintf("%s %.8x", p.Name, sha256.Sum256([]byte(storage.RemovePassword(p.Location))))
	case !p.IsSpooled() || p.Version != "":
		source.Location, _ = filepath.Abs(p.Location) // without a working directory, no location is known
	}
	return source
}

// identifyEdits returns checkpoint.Source.Transforms. With a key it covers the choice of columns too, since
// loading the rows again then fills the columns that an earlier load left out.
func (j *Job) identifyEdits(description *format.Description) string {
	var edits []string
	for _, c := range j.Columns {
		if c.Skip || c.Name != "" && foldName(c.Name) != foldName(c.Field) {
			edits = append(edits, fmt.Sprintf("%q %q %t", c.Field, c.Name, c.Skip))
		}
	}
	if j.Destination.OnDrift == "ignore" {
		edits = append(edits, "ignores new columns")
	}
	if description.SuffixesKeys && !description.TextCells {
		edits = append(edits, "flattened")
	}
	if len(j.Destination.Key) == 0 || edits == nil {
		return j.Transforms.Identify()
	}
	slices.Sort(edits)
	return fmt.Sprintf("%s %.8x", j.Transforms.Identify(), sha256.Sum256(fmt.Append(nil, edits)))
}

// hashSuffixPattern matches the hashes of a query and a watermark in an Origin.
var hashSuffixPattern = regexp.MustCompile(`( [0-9a-f]{16})+$`)

var errStopReading = errors.New("no more rows are needed")

// readRecords calls visit with each row of p and each rejected record, in order, until it returns false.
func (p *SourceRange) readRecords(ctx context.Context, visit func(row checkpoint.Row, record string) bool) error {
	description := p.Reader.Describe()
	if description.IsEmpty {
		return nil
	}
	decode, batch := p.newDecoder(), new(event.Batch)
	err := p.ReadBlocks(ctx, func(b *format.Block) error {
		row := checkpoint.Row{To: b.Offset}
		for line, record := range b.Records() {
			batch.Reset()
			row = checkpoint.Row{From: row.To, To: row.To + int64(len(record)), Line: line, Fingerprint: checkpoint.RejectedFingerprint}
			batch.Origin.Offset = row.From
			e := batch.NewEvent()
			switch issue := decode(e, record); {
			case issue == nil || issue.Action == format.Repaired:
				row.Event, row.Fingerprint = e, checkpoint.Fingerprint(e, description.Columns == nil)
			case issue.Action == format.Drop:
				continue
			}
			if !visit(row, record) {
				return errStopReading
			}
		}
		return nil
	})
	if errors.Is(err, errStopReading) {
		return nil
	}
	return err
}

// readRows is checkpoint.Source.ReadRows.
func (j *Job) readRows(ctx context.Context, p *SourceRange, visit func(checkpoint.Row) bool) error {
	var (
		keys            []string
		applyTransforms format.Visitor
	)
	if !j.Transforms.IsEmpty() && j.recordings == nil {
		t, err := j.newTransformer(slog.New(slog.DiscardHandler))
		if err != nil {
			return err
		}
		defer t.close()
		bound, err := t.bind(p)
		if err != nil {
			return err
		}
		bound.Duplicates = nil
		applyTransforms = bound.newVisitor(ctx, func(b *transformedBatch) error {
			for _, e := range b.events {
				keys = append(keys, j.formatKey(p, e))
			}
			return nil
		})
	}
	var current struct {
		offset int64
		event  *event.Event
		record string
	}
	listKeys := func() ([]string, bool) {
		switch keys = keys[:0]; {
		case current.event == nil:
			return nil, true
		case j.Transforms.IsEmpty():
			return append(keys, j.formatKey(p, current.event)), true
		case applyTransforms == nil:
			return nil, false
		}
		err := applyTransforms(&format.Block{Offset: current.offset}, []format.Row{{Record: current.record}})
		return keys, err == nil
	}
	err := p.readRecords(ctx, func(row checkpoint.Row, record string) bool {
		current.offset, current.event, current.record, row.ListKeys = row.From, row.Event, record, listKeys
		return visit(row)
	})
	if err != nil {
		return p.WrapError(err)
	}
	return nil
}

// formatKey returns the values of e's key as a text that is equal for all that a database may take as equal.
func (j *Job) formatKey(p *SourceRange, e *event.Event) (key string) {
	for _, name := range j.Destination.Key {
		column, err := j.Column(name)
		for i := 0; err == nil && i < len(e.Fields); i++ {
			if field := &e.Fields[i]; p.getFieldName(field.Key) == foldName(column.Field) {
				key += strings.TrimLeft(foldName(field.Value.String()), "+0")
			}
		}
		key += "\x00"
	}
	return key
}

// getFieldName returns the folded Column.Field of a key of the events that reach the contract.
func (p *SourceRange) getFieldName(key event.Key) string {
	keys := p.Keys
	if keys == nil {
		keys = p.Reader.Describe().Keys()
	}
	if index := slices.Index(keys, key.String()); index >= 0 && index < len(p.Fields) {
		return foldName(p.Fields[index])
	}
	return ""
}
