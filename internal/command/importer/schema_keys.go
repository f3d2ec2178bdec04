package importer

import (
	"context"
	"log/slog"

	"datastash/internal/base/keyset"
	"datastash/internal/command/importer/transform"
	"datastash/internal/format"
	"datastash/internal/format/tableschema"
)

// findRepeatedKeys sets the RepeatedKeys of parts. isDelivered, unless it is nil, has a
// test for each part; the rows that pass it count as the first of their keys.
func (j *Job) findRepeatedKeys(ctx context.Context, parts []*SourceRange, isDelivered []func(offset int64) bool) error {
	for _, p := range parts {
		p.RepeatedKeys = nil
	}
	if len(j.Schema.Keys) == 0 {
		return nil
	}
	keys := new(keyset.Set)
	defer keys.Close()
	writers := make([]*keyset.Writer, format.DefaultWorkers())
	for i := range writers {
		writers[i] = keys.NewWriter()
	}
	visitorCount := 0
	err := j.visitCheckedRows(ctx, parts, len(writers), func(partIndex int) func(*rowChecker, int64) error {
		writer := writers[visitorCount%len(writers)] // the parts are read one after another
		visitorCount++
		return func(checker *rowChecker, offset int64) error {
			position := keyset.Position{Source: uint32(partIndex), Offset: offset, Index: uint32(checker.sibling)}
			if isDelivered != nil && !isDelivered[partIndex](offset) {
				position.Source |= pendingBit
			}
			checker.AddKeys(writer, position)
			return nil
		}
	})
	if err != nil {
		return err
	}
	return keys.VisitDuplicates(func(duplicate, _ keyset.Position) {
		p := parts[duplicate.Source&^pendingBit]
		if p.RepeatedKeys == nil {
			p.RepeatedKeys = make([]*transform.RowSet, len(j.Schema.Keys))
		}
		sibling, keyIndex := tableschema.SplitIndex(duplicate)
		if p.RepeatedKeys[keyIndex] == nil {
			p.RepeatedKeys[keyIndex] = new(transform.RowSet)
		}
		p.RepeatedKeys[keyIndex].Add(duplicate.Offset, sibling)
	})
}

// preferDeliveredKeys is preferDeliveredRows for the keys of the job's Schema.
func (w *workList) preferDeliveredKeys(ctx context.Context) (err error) {
	if w.job.Schema == nil || len(w.job.Schema.Keys) == 0 || w.job.isShard() || !w.hasPendingBeforeDelivered() {
		return nil
	}
	parts, isDelivered := make([]*SourceRange, len(w.sources)), make([]func(int64) bool, len(w.sources))
	for i, source := range w.sources {
		parts[i] = w.parts[source]
		if isDelivered[i], err = w.newDeliveryTest(ctx, source); err != nil {
			return err
		}
	}
	return w.job.findRepeatedKeys(ctx, parts, isDelivered)
}

// sliceRepeatedKeys returns the RepeatedKeys of the rows from the offset from up to to.
func (p *SourceRange) sliceRepeatedKeys(from, to int64) (sets []*transform.RowSet) {
	for _, set := range p.RepeatedKeys {
		sets = append(sets, set.Slice(from, to))
	}
	return sets
}

// visitCheckedRows takes the rows of parts through the transforms, and casts their keys and
// timestamps. It calls newVisitor for each part and each of workerCount goroutines.
func (j *Job) visitCheckedRows(ctx context.Context, parts []*SourceRange, workerCount int, newVisitor func(partIndex int) func(checker *rowChecker, offset int64) error) error {
	t, err := j.newTransformer(slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer t.close()
	for partIndex, p := range parts {
		bound, err := t.bind(p)
		if err != nil {
			return err
		}
		binding := j.bindSchema(p)
		err = p.scanAgain(ctx, workerCount, func() format.Visitor {
			checker, visit := binding.newChecker(), newVisitor(partIndex)
			return bound.newVisitor(ctx, func(batch *transformedBatch) error {
				for _, e := range batch.events {
					checker.castAhead(e)
					if err := visit(checker, e.Offset); err != nil {
						return err
					}
				}
				return nil
			})
		})
		if bound.unbind(); err != nil {
			return p.WrapError(err)
		}
	}
	return nil
}
