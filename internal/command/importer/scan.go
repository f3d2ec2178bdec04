package importer

import (
	"context"
	"slices"

	"datastash/event"
	"datastash/internal/command/importer/checkpoint"
	"datastash/internal/format"
	"datastash/internal/format/schema"
)

// scan reads a source, the part at index, once. It completes p, and returns its columns: those
// that come out of the transforms, unless they run later.
func (in *inspection) scan(ctx context.Context, index int, p *SourceRange) ([]Column, error) {
	description := p.Reader.Describe()
	cellFormat, err := in.newCellFormat(description)
	if err != nil {
		return nil, err
	}
	var transformed *collection
	if in.transformer != nil && !in.transformsLater {
		if transformed, err = in.newCollection(index, p); err != nil {
			return nil, err
		}
	}
	keys := description.Keys()
	var collectors []*schema.Collector
	examples := &exampleSet{source: p, byKey: map[event.Key][]example{}}
	options := format.ScanOptions{To: p.To, SplitEvery: in.options.SplitEvery, Shallow: len(in.options.Nulls) == 0}
	options.IsOptional = in.options.destination.Lookup().IgnoresStats && in.Transforms.IsEmpty() && in.DateFormat == ""
	newCollector := func(onTransformed func(*transformedBatch)) format.Visitor {
		switch {
		case transformed != nil:
			return transformed.newVisitor(ctx, onTransformed)
		case in.options.Untyped && keys != nil && !in.transformsLater:
			return func(*format.Block, []format.Row) error { return nil }
		}
		collectors = append(collectors, schema.NewCollector(&cellFormat, description.TextCells, keys))
		return examples.newVisitor(collectors[len(collectors)-1])
	}
	speculation := in.newSpeculation(p)
	if speculation != nil {
		in.speculation, options.Shallow = speculation, false
	}
	options.NewVisitor = func() format.Visitor {
		var collect format.Visitor
		if speculation != nil {
			collect = speculation.newVisitor(ctx, newCollector)
		} else {
			collect = newCollector(nil)
		}
		return func(b *format.Block, rows []format.Row) error {
			in.reportRepairs(p, rows)
			return collect(b, rows)
		}
	}
	if in.options.Repair && in.options.OnRepair != nil {
		options.Workers = 1 // which reports them in order
	}
	if progress := in.options.Progress; progress != nil {
		options.Progress = func(lineCount, byteCount int64) { progress(lineCount, byteCount, p.TextSize) }
	}
	hash := checkpoint.NewHash()
	if in.options.Identify {
		options.Content = hash
	}
	summary, err := format.Scan(ctx, p.Reader, &p.Object, options)
	if err != nil {
		return nil, err
	}
	if in.options.Identify {
		p.Digest, p.Size = hash.Digest(), summary.Size
	}
	p.From, p.To, p.Splits = description.Start, summary.To, summary.Splits
	p.Rows, p.Repaired, p.Malformed = summary.RowCount, summary.RepairedCount, summary.RejectedCount
	for _, note := range summary.Notes {
		p.addNote(note)
	}
	p.scanNoteCount = len(p.Notes)
	if transformed != nil {
		if !hasFinalRowDecoding(p.Reader) {
			in.needsAnotherPass.Store(true)
		}
		return transformed.finish()
	}
	if keys != nil {
		keys = p.Reader.Describe().Keys() // a later header may have added columns
	}
	if collectors == nil || keys != nil && !slices.Equal(keys, description.Keys()) {
		collectors = append(collectors, schema.NewCollector(&cellFormat, description.TextCells, keys))
	}
	for _, collector := range collectors[1:] {
		collectors[0].Merge(collector)
	}
	if in.transformsLater {
		p.SourceDateOrders = findDateOrders(collectors[0])
	}
	return p.nameColumns(collectors[0].Columns(), description.Keys(), keys == nil, examples), format.CheckColumnCount(collectors[0])
}

func (in *inspection) reportRepairs(p *SourceRange, rows []format.Row) {
	for i := 0; in.options.Repair && in.options.OnRepair != nil && i < len(rows); i++ {
		if issue := rows[i].Issue; issue != nil && issue.Action == format.Repaired {
			in.options.OnRepair(p.Name, rows[i].Line, issue.Repair)
		}
	}
}

// findDateOrders returns the order of each column whose dates are not ISO 8601, by key.
func findDateOrders(collector *schema.Collector) map[string]schema.Order {
	orders := map[string]schema.Order{}
	for _, column := range collector.Columns() {
		if order, isOrdered := column.Stats.Settle(); isOrdered {
			orders[column.Key.String()] = order
		}
	}
	return orders
}

// nameColumns sets Keys and Fields. keysBefore are those of the reader's columns
// before the scan, which may have left out empty ones since.
func (p *SourceRange) nameColumns(collected []schema.CollectedColumn, keysBefore []string, storesKeys bool, examples *exampleSet) (columns []Column) {
	names := map[string]string{}
	for _, c := range p.Reader.Describe().Columns {
		names[c.Key] = c.Name
	}
	var keys []string
	for _, c := range collected {
		key := c.Key.String()
		name, isSourceColumn := names[key]
		if !isSourceColumn && slices.Contains(keysBefore, key) {
			continue
		} else if !isSourceColumn {
			name = key
		}
		keys, columns = append(keys, key), append(columns, Column{Name: name, Stats: c.Stats, examples: examples.getSorted(c.Key)})
	}
	p.Fields = format.UniqueNames(keys)
	for i := range columns {
		columns[i].Field = p.Fields[i]
	}
	if storesKeys {
		p.Keys = keys
	}
	return columns
}
