package checkpoint

import (
	"context"
	"encoding/json"
	"fmt"

	"datastash/internal/connector/sqlpoll"
)

// An incremental source is fetched in parts, each from the watermark of the last load that is complete. So a
// load that was interrupted, or has rejected rows, is fetched again, and continues as any source does.

func formatWatermarkPage(loadID string) string { return loadID + "/watermark" }

// FindWatermark returns the watermark of the incremental source feedID, which is empty at first.
func (s *Store) FindWatermark(ctx context.Context, feedID string) (watermark sqlpoll.Watermark, err error) {
	source := &Source{Name: feedID, FeedID: feedID}
	if err := s.readHistory(ctx, []*Source{source}); err != nil || s.LoadsAgain {
		return watermark, err
	}
	last := s.findLastComplete(feedID)
	if last == nil {
		return watermark, nil
	}
	text, err := s.history.ReadPage(ctx, source, formatWatermarkPage(last.Load))
	if err != nil {
		return watermark, err
	}
	if err := json.Unmarshal([]byte(text), &watermark); err != nil {
		return watermark, fmt.Errorf("the stored last value of --incremental is corrupt: %w", err)
	}
	return watermark, nil
}

func (s *Store) findLastComplete(feedID string) *load {
	return findLoad(s.started, func(l *load) bool { return l.FeedID == feedID && l.isComplete() })
}

// storeWatermark makes Begin store the source's watermark with the load loadID, and delete the one that is no longer needed.
func (s *Store) storeWatermark(source *Source, loadID string) {
	pages := s.getUpdate(source).Pages
	last := s.findLastComplete(source.FeedID)
	if older := findLoad(s.started, func(l *load) bool { return l.FeedID == source.FeedID && l.isComplete() && l != last }); older != nil {
		pages[formatWatermarkPage(older.Load)] = ""
	}
	data, _ := json.Marshal(source.Watermark) // its fields cannot fail
	pages[formatWatermarkPage(loadID)] = string(data)
}
