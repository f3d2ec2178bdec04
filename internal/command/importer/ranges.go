package importer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"math"
	"slices"
	"strconv"

	"datastash/internal/command/importer/checkpoint"
	"datastash/internal/command/importer/destination"
	"datastash/internal/engine/pipeline"
	"datastash/plugin"
)

// Shards splits what is left of the job into jobs of about size bytes of text
// each, which may run at once, anywhere and repeatedly. A database is asked what
// it has already, as by Plan, and gets each row once; there are no shards if it
// has all. A source that is not Seekable stays whole.
func (j *Job) Shards(ctx context.Context, size int64, settings pipeline.Settings) (shards []*Job, err error) {
	parts, err := j.check()
	switch {
	case err != nil:
		return nil, err
	case j.Destination.Lookup().IsFile:
		return nil, errors.New("a file cannot be written in shards")
	case j.recordings != nil:
		return nil, errors.New("a job whose filters have side effects or state cannot be written in shards")
	case slices.ContainsFunc(j.Parts, func(p *SourceRange) bool { return p.IsPaged }):
		return nil, errors.New("workers cannot read a URL with pages; import it without --nats, or into a file first")
	case len(j.Columns) == 0:
		return nil, errors.New("no row comes out of the filters, so the columns are not known")
	}
	_, target, err := j.newTarget(false)
	if err != nil {
		return nil, err
	}
	if closer, ok := target.Output.(io.Closer); ok {
		defer closer.Close()
	}
	work := j.newWorkList(parts, settings)
	if target.NewHistory != nil {
		if history, isShared := target.NewHistory(&plugin.Env{Log: cmp.Or(settings.Log, slog.Default())}, false).(checkpoint.SharedHistory); isShared {
			work.setHistory(history)
		}
	}
	if err := work.resume(ctx); err != nil {
		return nil, err
	}
	if err := work.checkRejects(ctx); err != nil {
		return nil, err
	}
	template := *j
	if limit, isSet := j.MaxErrors.resolve(work.countRecords()); isSet {
		template.MaxErrors = RejectLimit(strconv.FormatInt(limit, 10))
	}
	if work.store != nil {
		template.Destination.Table, template.SheetTable = j.TableName(), ""
	}
	if j.IsSequential() {
		size = math.MaxInt64
	}
	var ranges []checkpoint.Pending
	for _, pending := range work.pending {
		for _, r := range work.parts[pending.Source].split(pending.Range, size) {
			part := *work.parts[pending.Source]
			part.Range, part.Splits, part.Duplicates = r, nil, part.Duplicates.Slice(r.From.Offset, r.To)
			part.RepeatedKeys = part.sliceRepeatedKeys(r.From.Offset, r.To)
			ranges = append(ranges, checkpoint.Pending{Range: r, Source: pending.Source})
			if len(shards) == 0 || !j.IsSequential() {
				shard := template
				shard.Parts = nil
				shards = append(shards, &shard)
			}
			last := shards[len(shards)-1]
			last.Parts = append(last.Parts, &part)
		}
	}
	if work.store != nil {
		err = work.store.Begin(ctx, ranges)
	}
	return shards, err
}

// IsSequential reports whether the job is one shard: the rows of an upsert must
// arrive in order, and those of a replacement in one transaction. Some options of an API need one sender.
func (j *Job) IsSequential() bool {
	return len(j.Destination.Key) > 0 || j.Destination.Mode == destination.Replace || j.Destination.API.IsSequential()
}

// split cuts a range of p into ranges of at least size bytes.
func (p *SourceRange) split(rest checkpoint.Range, size int64) (ranges []checkpoint.Range) {
	rest.ID = cmp.Or(rest.ID, plugin.NewID())
	for _, at := range p.Splits {
		if p.Seekable && at.Offset-rest.From.Offset >= max(size, 1) && (rest.To < 0 || at.Offset < rest.To) {
			var first checkpoint.Range
			first, rest = rest.Split(at)
			ranges = append(ranges, first)
		}
	}
	return append(ranges, rest)
}
