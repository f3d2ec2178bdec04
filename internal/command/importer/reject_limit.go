package importer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/command/importer/destination"
	"datastash/internal/engine/pipeline"
	"datastash/internal/storage/rejects"
	"datastash/plugin"
)

// RejectLimit is the number of rows that an import may reject, such as "10" or "0.5%". Empty is no limit.
type RejectLimit string

// Check refuses a limit that is neither a count nor a percentage.
func (l RejectLimit) Check() error {
	if _, isValid := l.resolve(0); l != "" && !isValid {
		return fmt.Errorf("--max-errors must be a number of rows or a percentage, such as 10 or 0.5%%, not %q", l)
	}
	return nil
}

// resolve returns the limit for recordCount records.
func (l RejectLimit) resolve(recordCount int64) (limit int64, isSet bool) {
	if number, isPercentage := strings.CutSuffix(string(l), "%"); isPercentage {
		const epsilon = 1e-9 // 0.7% of 1000 is 7, not 6.999…
		percentage, err := strconv.ParseFloat(number, 64)
		return int64(percentage*float64(recordCount)/100 + epsilon), err == nil && percentage >= 0 && percentage <= 100
	}
	limit, err := strconv.ParseInt(string(l), 10, 64)
	return limit, err == nil && limit >= 0
}

// countRecords counts the rows, valid or not, of the sources that are not skipped.
func (w *workList) countRecords() (count int64) {
	for i, pending := range w.pending {
		if p := w.parts[pending.Source]; i == 0 || pending.Source != w.pending[i-1].Source {
			count += p.Rows + p.Malformed
		}
	}
	return count
}

// checkRejectCount is pipeline.Settings.CheckRejectCount.
func (w *workList) checkRejectCount(count int64) error {
	if count == 0 {
		return nil
	}
	recordCount := w.countRecords()
	if w.job.Destination.Mode == destination.Replace && count >= recordCount {
		return errors.New("every row is set aside, so the table keeps its old rows")
	}
	if limit, isSet := w.job.MaxErrors.resolve(recordCount); isSet && count > limit {
		return fmt.Errorf("%s set aside, which exceeds --max-errors %s", diag.Plural(count, "row"), w.job.MaxErrors)
	}
	return nil
}

// CheckRejectCount fails if count exceeds MaxErrors. Each shard stops only if it does so alone.
func (j *Job) CheckRejectCount(count int64) error {
	return j.newWorkList(j.Parts, pipeline.Settings{}).checkRejectCount(count)
}

// checkRejects fails if too many rows would be rejected before they reach the destination. It
// reads the sources again only if the first pass leaves that possible.
func (w *workList) checkRejects(ctx context.Context) error {
	const maxListed = 5
	stopsAtFirst := w.settings.OnError == pipeline.Fail
	if w.job.MaxErrors == "" && !stopsAtFirst || w.job.isShard() {
		return nil
	}
	var knownCount int64
	for _, p := range w.job.Parts {
		knownCount += p.Malformed + p.Rejected
	}
	isKnownAcceptable := knownCount == 0 || !stopsAtFirst && w.checkRejectCount(knownCount) == nil
	if isKnownAcceptable && w.job.Schema == nil && !slices.ContainsFunc(w.job.Columns, func(c Column) bool { return c.Declared }) {
		return nil
	}
	var listed []string
	settings := w.settings
	settings.Log = slog.New(slog.DiscardHandler)
	settings.RejectHandler = func(rows []pipeline.RejectedRow) error {
		for _, row := range rows[:min(len(rows), maxListed-len(listed))] {
			reject, _ := rejects.Parse(row.Line) // the runner has just written it
			listed = append(listed, fmt.Sprintf("%s:%d: %s\n", reject.File, row.LineNumber, reject.Reason))
		}
		return nil
	}
	plan := w.planReadOnly(settings, DiscardOutput{}, nil)
	if err := plan.Run(ctx); err != nil {
		return fmt.Errorf("%w; nothing was written", err)
	}
	if count := plan.Progress().SetAside; w.checkRejectCount(count) != nil {
		return &diag.Problem{
			Message: fmt.Sprintf("%s%s would be set aside, which exceeds --max-errors %s; nothing was written", strings.Join(listed, ""), diag.Plural(count, "row"), w.job.MaxErrors),
			Hint:    "correct those rows, or raise --max-errors",
		}
	}
	return ctx.Err()
}

// DiscardOutput accepts every row.
type DiscardOutput struct{}

// Encoder implements plugin.Output.
func (DiscardOutput) Encoder() plugin.Encoder {
	return plugin.EncoderFunc(func(*plugin.Chunk, *event.Event) error { return nil })
}

// Write implements plugin.Output.
func (DiscardOutput) Write(context.Context, *plugin.Delivery) error { return nil }
