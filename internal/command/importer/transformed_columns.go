package importer

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"datastash/internal/base/keyset"
	"datastash/internal/format"
	"datastash/internal/format/csv/fieldmap"
	"datastash/internal/format/schema"
	"datastash/plugin"
)

// prepareTransforms checks the transforms, and decides in which pass they run.
func (in *inspection) prepareTransforms() (err error) {
	o := &in.Transforms
	if o.HasFlags() {
		in.TransformSchema = in.options.Schema
	}
	if o.Filter != "" {
		filterJob := Job{Transforms: o.WithoutFlags()}
		checked, err := filterJob.newTransformer(slog.Default())
		if err != nil {
			return err
		}
		in.filterUsage = checked.plan.FieldUsage()
		in.effectFilter = checked.plan.FindFilter(func(t plugin.FilterTraits) bool { return t.Effects })
		in.orderedFilter = checked.plan.FindFilter(func(t plugin.FilterTraits) bool { return t.Ordered || t.Stateful })
	}
	if check := in.options.CheckUnrepeatable; check != nil && in.needsRecording() {
		if err := check(cmp.Or(in.effectFilter, in.orderedFilter), in.effectFilter != ""); err != nil {
			return err
		}
	}
	in.transformsLater = in.needsRecording() || o.NeedsDateOrders()
	if len(o.Dedupe) > 0 {
		in.keys = new(keyset.Set)
	}
	if !o.IsEmpty() && !in.needsRecording() {
		in.transformer, err = in.newTransformer(slog.New(slog.DiscardHandler))
	}
	return err
}

// needsRecording reports whether a filter may give another result when it runs again.
func (in *inspection) needsRecording() bool { return in.effectFilter+in.orderedFilter != "" }

// finishTransforms runs the transforms that the scans have not, and finds the duplicates.
func (in *inspection) finishTransforms(ctx context.Context) (err error) {
	if in.needsRecording() {
		if err := in.recordFilters(ctx); err != nil {
			return err
		}
		if in.transformer, err = in.newTransformer(slog.New(slog.DiscardHandler)); err != nil {
			return err
		}
	}
	if in.needsAnotherPass.Load() && in.keys != nil {
		in.transformer.close() // its filters add to the old keys
		in.keys.Close()
	}
	if in.transformsLater || in.needsAnotherPass.Load() {
		err = in.collectAgain(ctx)
	}
	if err == nil {
		err = in.matches.Check(&in.Transforms)
	}
	if err != nil || in.keys == nil {
		return err
	}
	hasDuplicates, err := storeDuplicates(in.keys, in.Parts)
	in.keys.Close()
	in.keys = nil
	if err != nil || !hasDuplicates || in.options.Untyped || !slices.ContainsFunc(in.Columns, Column.hasSeveralKinds) {
		return err
	}
	return in.collectAgain(ctx) // without the duplicates, a column may have a narrower type
}

func (c Column) hasSeveralKinds() bool {
	return !slices.Contains(c.Stats.Counts[schema.Null+1:], c.Stats.Values()) || c.Stats.Spelled.Count()+c.Stats.Notated.Count() > 0
}

// collectAgain replaces the job's columns by those of another pass through the transforms.
func (in *inspection) collectAgain(ctx context.Context) error {
	in.Columns = nil
	for index, p := range in.Parts {
		p.Notes, p.DateOrders = p.Notes[:p.scanNoteCount], nil
		collection, err := in.newCollection(index, p)
		if err == nil {
			err = p.scanAgain(ctx, format.DefaultWorkers(), func() format.Visitor { return collection.newVisitor(ctx, nil) })
		}
		var columns []Column
		if err == nil {
			columns, err = collection.finish()
		}
		if err != nil {
			return p.WrapError(err)
		}
		in.mergeColumns(index, columns)
	}
	return nil
}

// collection gathers the columns that come out of the transforms of one source.
type collection struct {
	*boundTransformer
	in         *inspection
	keysBefore []string
	collectors []*schema.Collector

	mu sync.Mutex
	// rejectedCount counts the rows that a transform rejects, and rejection describes one.
	rejectedCount int64
	rejection     string
}

// newCollection starts the collection of p, which is the part at index.
func (in *inspection) newCollection(index int, p *SourceRange) (*collection, error) {
	description := p.Reader.Describe()
	if in.filterUsage != nil {
		if err := fieldmap.CheckColumns(in.filterUsage, description.Keys(), p.Name); err != nil {
			return nil, err
		}
	}
	bound, err := in.transformer.bind(p)
	if err != nil {
		return nil, err
	}
	if in.keys != nil {
		bound.Keys, bound.RankRow = in.keys, func(int64) uint32 { return uint32(index) }
	}
	// A source whose rows are all dropped still has these columns.
	keys, err := in.Transforms.ListColumns(bound.Source)
	first := schema.NewCollector(bound.Format, description.TextCells, keys)
	return &collection{boundTransformer: bound, in: in, keysBefore: description.Keys(), collectors: []*schema.Collector{first}}, err
}

// newVisitor must not be called concurrently. Its visitor gives each batch to onTransformed, if that is set, after collecting it.
func (c *collection) newVisitor(ctx context.Context, onTransformed func(*transformedBatch)) format.Visitor {
	collector := schema.NewCollector(c.Format, c.HasTextCells, nil)
	c.collectors = append(c.collectors, collector)
	return c.boundTransformer.newVisitor(ctx, func(batch *transformedBatch) error {
		for _, e := range batch.events {
			collector.AddFields(e.Fields, e.Offset)
		}
		if len(batch.reasons) > 0 {
			c.countRejections(batch)
		}
		if onTransformed != nil {
			onTransformed(batch)
		}
		return format.CheckColumnCount(collector)
	})
}

func (c *collection) countRejections(batch *transformedBatch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rejectedCount += int64(len(batch.reasons))
	for i := 0; c.rejection == "" && i < len(batch.offsets); i++ {
		if reason, isRejected := batch.reasons[batch.offsets[i]]; isRejected {
			c.rejection = fmt.Sprintf("line %d: %s", batch.records[i].Line, reason)
		}
	}
}

// finish completes the part, and returns its columns.
func (c *collection) finish() ([]Column, error) {
	defer c.unbind()
	p, o := c.part, &c.in.Transforms
	for _, collector := range c.collectors[1:] {
		c.collectors[0].Merge(collector)
	}
	collected := slices.Clone(c.collectors[0].Columns())
	if p.Rejected = c.rejectedCount; p.Rejected > 0 && len(collected) == 0 {
		p.notef("the filters reject its rows, such as %s", c.rejection)
	}
	if len(o.Select) > 0 && c.Columns == nil {
		slices.SortStableFunc(collected, func(a, b schema.CollectedColumn) int {
			return o.GetSelectRank(a.Key.String()) - o.GetSelectRank(b.Key.String())
		})
	}
	for i := range collected {
		// The rows that show the order of its dates may have been dropped.
		spelled := &collected[i].Stats.Spelled
		if order := p.SourceDateOrders[collected[i].Key.String()]; spelled.DayFirst+spelled.MonthFirst == 0 && spelled.Open > 0 {
			spelled.DayFirst = map[schema.Order]int64{schema.DayFirst: 1}[order]
			spelled.MonthFirst = map[schema.Order]int64{schema.MonthFirst: 1}[order]
		}
	}
	c.in.mu.Lock()
	defer c.in.mu.Unlock()
	err := cmp.Or(c.in.matches.Add(o, c.Source), format.CheckColumnCount(c.collectors[0]))
	return p.nameColumns(collected, c.keysBefore, true, new(exampleSet)), err
}
