package checkpoint

import (
	"context"
	"encoding/json"

	"datastash/internal/connector/sqldb"
	"datastash/plugin"
)

// describeFunc is sqldb.Output.Describe.
type describeFunc = func(saved, next sqldb.Progress) (json.RawMessage, sqldb.Pages)

// tableHistory is the progress that a table commits with its rows.
type tableHistory struct {
	*sqldb.Table
	output *sqldb.Output
	// claim and describe are those of the range that is being loaded.
	claim    *LoadRange
	describe describeFunc
}

// NewTableHistory returns the history of table, and makes output record its progress there.
func NewTableHistory(table *sqldb.Table, output *sqldb.Output) SharedHistory {
	h := &tableHistory{Table: table, output: output}
	output.Track = true
	output.Note = func(*plugin.Source) string { return h.claim.marshal() }
	output.Describe = func(saved, next sqldb.Progress) (json.RawMessage, sqldb.Pages) { return h.describe(saved, next) }
	output.Outdated = func(_, note string) bool { // The range has been split or superseded since it was claimed.
		var stored LoadRange
		return json.Unmarshal([]byte(note), &stored) == nil && (stored.Range.To.Offset < h.claim.Range.To.Offset || stored.Successor != "")
	}
	return h
}

func (h *tableHistory) List(ctx context.Context, _ []*Source) ([]sqldb.Progress, error) {
	return h.Sources(ctx)
}

func (h *tableHistory) ReadPage(ctx context.Context, _ *Source, name string) (string, error) {
	return h.Table.ReadPage(ctx, name)
}

func (h *tableHistory) Update(ctx context.Context, _ *Source, update sqldb.HistoryUpdate) error {
	if err := h.Prepare(ctx); err != nil {
		return err
	}
	return h.UpdateHistory(ctx, update)
}

func (h *tableHistory) Track(pending Pending, describe describeFunc, _ *plugin.StreamConfig) {
	h.claim, h.describe = pending.Claim, describe
}

func (h *tableHistory) Complete(ctx context.Context, source *plugin.Source) error {
	return h.output.Complete(ctx, source)
}
