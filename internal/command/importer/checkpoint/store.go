package checkpoint

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"datastash/internal/connector/sqldb"
	"datastash/internal/engine/pipeline"
	"datastash/plugin"
)

// History is where a destination's progress is stored.
type History interface {
	// List returns the progress that may concern sources, oldest first.
	List(ctx context.Context, sources []*Source) ([]sqldb.Progress, error)
	// ReadPage and Update work on what is stored for source.
	ReadPage(ctx context.Context, source *Source, name string) (string, error)
	Update(ctx context.Context, source *Source, update sqldb.HistoryUpdate) error
	// Track makes the stream of a range store its progress, with the manifests that describe gives.
	Track(pending Pending, describe describeFunc, config *plugin.StreamConfig)
	// Complete is called once all rows of a range are delivered.
	Complete(ctx context.Context, source *plugin.Source) error
}

// SharedHistory is a History in the destination itself. It is committed with the
// rows, and several machines can use it.
type SharedHistory interface {
	History
	// CountRows is sqldb.Table.CountRows.
	CountRows(ctx context.Context, limit int64) (int64, error)
}

// Options say how a Store treats the sources that were loaded before.
type Options struct {
	// LoadsAgain loads them in full.
	LoadsAgain bool
	// HasKey is set if a row replaces the one with its key, and Replaces if the destination is emptied first.
	HasKey, Replaces bool
	// IsOverBudget, if set, reports whether so many rejected rows stop the import.
	IsOverBudget func(rejectedCount int64) bool
	Log          *slog.Logger
}

// Store decides what is left to load, and records what is loaded.
type Store struct {
	Options
	history History
	// shared is history, or nil.
	shared SharedHistory

	// These are set by Resume. stored is the progress by which it has decided.
	sources           []*Source
	stored            []sqldb.Progress
	started, reserved []*load
	runID             string
	// claimed holds the ID of each load that one of the sources starts or continues.
	claimed map[string]bool
	// updates holds what Begin stores for each source.
	updates map[*Source]*sqldb.HistoryUpdate
	// inherited holds the runs that each load skips, by its ID.
	inherited map[string]runList
	// knownRowCount is a number of rows that the table has at least.
	knownRowCount int64
}

// NewStore returns the Store of one import.
func NewStore(history History, o Options) *Store {
	shared, _ := history.(SharedHistory)
	return &Store{
		Options: o, history: history, shared: shared,
		claimed: map[string]bool{}, updates: map[*Source]*sqldb.HistoryUpdate{}, inherited: map[string]runList{},
	}
}

// IsShared reports whether the progress is stored in the destination.
func (s *Store) IsShared() bool { return s.shared != nil }

// Resume returns the ranges that are left to load. It writes nothing.
func (s *Store) Resume(ctx context.Context, sources []*Source) (pending []Pending, err error) {
	if err := ensureDigests(ctx, sources); err != nil {
		return nil, err
	}
	if err := s.readHistory(ctx, sources); err != nil {
		return nil, err
	}
	s.runID = plugin.NewID()
	for _, source := range sources {
		if same := findLoad(s.started, func(l *load) bool { return l.Digest == source.getIdentity() }); same != nil && !same.Done && s.IsShared() {
			s.runID = same.Run
		}
	}
	copyCounts := map[string]int{}
	for _, source := range sources {
		var ranges []Range
		identity := source.getIdentity()
		if s.HasKey && !s.LoadsAgain {
			identity += source.Location
		}
		copyCounts[identity]++
		switch {
		case source.Claim != nil:
			ranges = s.resumeShard(source.Range)
		case s.LoadsAgain:
			ranges = s.loadAgain(source, fmt.Sprintf("%s-%s-%d", identity, s.runID, copyCounts[identity]))
		case copyCounts[identity] > 1:
			s.logf(source, "it has the same content as another source; --again loads both")
		case s.HasKey:
			ranges, err = s.resumeUpsert(ctx, source)
		default:
			ranges, err = s.resumeAppend(ctx, source)
		}
		if err != nil {
			return nil, err
		}
		for _, r := range ranges {
			if source.FeedID != "" && source.Claim == nil {
				s.storeWatermark(source, r.Claim.Load)
			}
			s.claimed[r.Claim.Load] = true
			pending = append(pending, Pending{r, source})
		}
	}
	return pending, nil
}

// HasLocation reports whether the history has a load from the location of one of sources.
func (s *Store) HasLocation(ctx context.Context, sources []*Source) (bool, error) {
	err := s.readHistory(ctx, sources)
	return slices.ContainsFunc(sources, func(source *Source) bool { return s.findLatestAtLocation(source) != nil }), err
}

// readHistory sets stored, started and reserved. A table without rows has no history.
func (s *Store) readHistory(ctx context.Context, sources []*Source) (err error) {
	s.sources = sources
	if s.Replaces {
		return nil
	}
	if s.stored, err = s.history.List(ctx, sources); err != nil {
		return err
	}
	if s.started, s.reserved, err = groupLoads(s.stored); err != nil {
		return err
	}
	if !s.IsShared() {
		// The first requests of any load may have been sent.
		s.started, s.reserved = slices.Concat(s.reserved, s.started), nil
	}
	if !s.IsShared() || sources[0].Claim != nil || findLoad(s.started, func(l *load) bool { return l.Rows > 0 }) == nil {
		return nil
	}
	if rowCount, err := s.shared.CountRows(ctx, 1); rowCount > 0 || err != nil {
		return err
	}
	s.Log.Info("the table has no rows, so its earlier loads are forgotten")
	for _, l := range slices.Concat(s.started, s.reserved) {
		l.addDeletion(s.getUpdate(sources[0]))
	}
	s.stored, s.started, s.reserved = nil, nil, nil
	return nil
}

func (s *Store) getUpdate(source *Source) *sqldb.HistoryUpdate {
	if s.updates[source] == nil {
		s.updates[source] = &sqldb.HistoryUpdate{Pages: sqldb.Pages{}}
	}
	return s.updates[source]
}

// resumeShard returns what is left of a shard.
func (s *Store) resumeShard(shard Range) []Range {
	switch stored := s.findProgress(shard.ID); {
	case stored.Done:
		return nil
	case stored.End.Offset > shard.From.Offset:
		shard.From = stored.End
	}
	return []Range{shard}
}

// findProgress returns the stored progress of the range id, which is zero if there is none.
func (s *Store) findProgress(id string) sqldb.Progress {
	if index := slices.IndexFunc(s.stored, func(p sqldb.Progress) bool { return p.Source == id }); index >= 0 {
		return s.stored[index]
	}
	return sqldb.Progress{}
}

// supersede makes claim the load that continues base. Writers of base then stop.
func (s *Store) supersede(source *Source, base *load, claim *LoadRange) {
	const retention = 7 * 24 * time.Hour
	update := s.getUpdate(source)
	for _, r := range base.ranges {
		r.Successor, r.Inherited = claim.Load, nil
		r.Note = r.LoadRange.marshal()
		r.Manifest = manifest{RejectedCount: r.manifest.RejectedCount}.marshal()
		update.Stored = append(update.Stored, r.Progress)
	}
	maps.Copy(update.Pages, base.listPages())
	claim.Base, base.Successor = base.Load, claim.Load
	s.claimed[base.Load] = true
	for _, l := range s.started {
		isRedundant := l.FeedID == "" && l.Location == claim.Location && (l.Digest == claim.Digest || s.HasKey)
		if isRedundant && l.Successor != "" && !s.claimed[l.Load] && time.Since(l.Updated) > retention {
			l.addDeletion(update)
		}
	}
}

// Begin stores what Resume has decided, before any of pending is loaded. If a source has
// several ranges, whoever loads it from then on goes by them, and so cannot write a row twice.
func (s *Store) Begin(ctx context.Context, pending []Pending) error {
	rangeCounts := map[*Source]int{}
	for _, p := range pending {
		rangeCounts[p.Source]++
	}
	for _, p := range pending {
		stored := s.findProgress(p.ID)
		// The idempotency keys of a destination without a shared history come from the ID.
		if rangeCounts[p.Source] > 1 || stored.Source == "" && (p.Claim.Base != "" || !s.IsShared()) {
			update := s.getUpdate(p.Source)
			update.Stored = append(update.Stored, sqldb.Progress{Source: p.ID, Name: p.Source.Name, Note: p.Claim.marshal(), End: p.From, Manifest: stored.Manifest})
		}
	}
	for _, source := range s.sources {
		if update := s.updates[source]; update != nil {
			update.Expected = s.stored
			if err := s.history.Update(ctx, source, *update); err != nil {
				return err
			}
		}
	}
	return nil
}

// NewTracker returns the tracker of a range. With a config, its stream stores its progress.
func (s *Store) NewTracker(ctx context.Context, pending Pending, config *plugin.StreamConfig) (pipeline.Tracker, error) {
	inherited, err := s.getInherited(ctx, pending)
	t := &tracker{pending: pending, inherited: inherited, isOverBudget: s.IsOverBudget}
	t.hasRejects = pending.Claim.getManifest(s.findProgress(pending.ID)).RejectedCount > 0
	if config != nil {
		s.history.Track(pending, t.describe, config)
	}
	return t, err
}

// getInherited returns the runs that the load of a range skips.
func (s *Store) getInherited(ctx context.Context, pending Pending) (runList, error) {
	claim := pending.Claim
	if runs, isKnown := s.inherited[claim.Load]; isKnown || claim.Inherited == nil {
		return runs, nil
	}
	m, err := s.readPages(ctx, pending.Source, claim.Load, *claim.Inherited)
	s.inherited[claim.Load] = m.Runs
	return m.Runs, err
}

// readPages returns m, which is stored under id, with the runs of its pages.
func (s *Store) readPages(ctx context.Context, source *Source, id string, m manifest) (whole manifest, err error) {
	for index := range m.PageCount {
		text, err := s.history.ReadPage(ctx, source, formatPageName(id, index))
		if err != nil {
			return whole, err
		}
		page, err := parseManifest([]byte(text))
		if err != nil {
			return whole, err
		}
		whole.merge(page)
	}
	whole.merge(m)
	return whole, nil
}

// readManifest returns the manifest of all that l and the loads before it have delivered.
func (s *Store) readManifest(ctx context.Context, source *Source, l *load) (whole manifest, err error) {
	if l.Inherited != nil {
		whole, err = s.readPages(ctx, source, l.Load, *l.Inherited)
	} else if l.Start == nil && l.Whole.From.Offset > source.From.Offset {
		whole.Runs.add(run{to: l.Whole.From.Offset, rowCount: unknownRowCount})
	}
	for _, r := range l.ranges {
		if err == nil {
			var part manifest
			part, err = s.readPages(ctx, source, r.Source, r.manifest)
			whole.merge(part)
		}
	}
	whole.Runs = whole.Runs.normalize()
	return whole, err
}

// Complete is called once all rows of a range are delivered.
func (s *Store) Complete(ctx context.Context, source *plugin.Source) error {
	return s.history.Complete(ctx, source)
}

func (s *Store) logf(source *Source, format string, args ...any) {
	s.Log.Info(fmt.Sprintf(format, args...), "file", source.Name)
}
