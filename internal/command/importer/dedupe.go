package importer

import (
	"context"
	"log/slog"
	"slices"

	"datastash/internal/base/keyset"
	"datastash/internal/command/importer/checkpoint"
	"datastash/internal/command/importer/transform"
	"datastash/internal/format"
)

// Duplicates are found before the load, so that it can run in parallel, in shards, and from any row on.

// pendingBit is set in the keyset.Position.Source of a row that is not yet delivered, which so ranks after all that are.
const pendingBit = 1 << 31

// storeDuplicates sets the Duplicates of parts from keys, whose sources are indexes in parts.
func storeDuplicates(keys *keyset.Set, parts []*SourceRange) (hasDuplicates bool, err error) {
	for _, p := range parts {
		p.Duplicates = nil
	}
	err = keys.VisitDuplicates(func(duplicate, _ keyset.Position) {
		p := parts[duplicate.Source&^pendingBit]
		if p.Duplicates == nil {
			p.Duplicates = new(transform.RowSet)
		}
		p.Duplicates.Add(duplicate.Offset, int(duplicate.Index))
		hasDuplicates = true
	})
	return hasDuplicates, err
}

// preferDeliveredRows finds the duplicates again if a pending row comes before a delivered
// one, which the destination has and which must therefore count as the first of its key.
func (w *workList) preferDeliveredRows(ctx context.Context) error {
	if len(w.job.Transforms.Dedupe) == 0 || w.job.isShard() || !w.hasPendingBeforeDelivered() {
		return nil
	}
	t, err := w.job.newTransformer(slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer t.close()
	keys := new(keyset.Set)
	defer keys.Close()
	parts := make([]*SourceRange, len(w.sources))
	for index, source := range w.sources {
		p := w.parts[source]
		parts[index] = p
		isDelivered, err := w.newDeliveryTest(ctx, source)
		if err != nil {
			return err
		}
		bound, err := t.bind(p)
		if err != nil {
			return err
		}
		bound.Keys, bound.RankRow = keys, func(offset int64) uint32 {
			if isDelivered(offset) {
				return uint32(index)
			}
			return uint32(index) | pendingBit
		}
		err = p.scanAgain(ctx, format.DefaultWorkers(), func() format.Visitor {
			return bound.newVisitor(ctx, func(*transformedBatch) error { return nil })
		})
		if err != nil {
			return p.WrapError(err)
		}
	}
	_, err = storeDuplicates(keys, parts)
	return err
}

func (w *workList) hasPendingBeforeDelivered() bool {
	if w.store == nil || len(w.pending) == 0 {
		return false
	}
	later := w.sources[slices.Index(w.sources, w.pending[0].Source):]
	return len(later) != len(w.pending) || slices.ContainsFunc(w.pending, func(p checkpoint.Pending) bool {
		isAppended := p.From.Offset > p.Source.From.Offset && p.Claim.Whole.From.Offset > p.Source.From.Offset
		return p.Claim.Inherited != nil && !isAppended || p.From.Offset > p.Source.From.Offset && p.Source != later[0]
	})
}

// newDeliveryTest returns a function that reports whether the record of source at an offset needs no loading.
func (w *workList) newDeliveryTest(ctx context.Context, source *checkpoint.Source) (func(offset int64) bool, error) {
	ranges := slices.DeleteFunc(slices.Clone(w.pending), func(p checkpoint.Pending) bool { return p.Source != source })
	if len(ranges) == 0 {
		return func(int64) bool { return true }, nil
	}
	tracker, err := w.store.NewTracker(ctx, ranges[0], nil)
	return func(offset int64) bool {
		skippedFrom, _ := tracker.FindSkipped(offset)
		return skippedFrom <= offset || !slices.ContainsFunc(ranges, func(p checkpoint.Pending) bool {
			return p.From.Offset <= offset && (p.To < 0 || offset < p.To)
		})
	}, err
}
