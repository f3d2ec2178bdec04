package checkpoint

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"datastash/internal/base/diag"
	"datastash/plugin"
)

// This file decides what a source needs, given the loads before it.

// loadAgain returns the ranges of a source that is to be loaded in full as the load loadID. In a
// shared history, it continues an interrupted load.
func (s *Store) loadAgain(source *Source, loadID string) []Range {
	same := findLoad(s.started, func(l *load) bool { return l.Load == loadID })
	if same == nil && s.IsShared() {
		same = findLoad(s.started, func(l *load) bool { return s.isLive(l) && l.isResumableBy(source) && l.Inherited == nil })
	}
	switch {
	case same == nil:
		claim := s.newClaim(source, loadID)
		if earlier := s.findLatestAtLocation(source); earlier != nil && (s.HasKey || !s.IsShared()) {
			s.supersede(source, earlier, &claim)
		}
		return s.startLoad(claim)
	case same.Done:
		return s.skip(source, same)
	}
	return s.continueLoad(source, same)
}

// resumeUpsert returns what is left of a source whose rows replace those with their keys. Only
// the last load of its location counts, since a later source may have replaced any other's rows.
func (s *Store) resumeUpsert(ctx context.Context, source *Source) ([]Range, error) {
	earlier := s.findLatestAtLocation(source)
	if source.Location == "" {
		earlier = findLoad(s.started, func(l *load) bool { return s.isLive(l) && l.Location == "" && l.isResumableBy(source) })
	}
	switch {
	case earlier == nil:
		return s.startLoad(s.newClaim(source, deriveID(source.getIdentity(), source.Location))), nil
	case earlier.isResumableBy(source):
		return s.continueLoad(source, earlier), nil
	case earlier.Transforms != source.Transforms:
	case earlier.hasContent(source) && earlier.isComplete():
		return s.skip(source, earlier), nil
	case !earlier.isComplete() || source.Size > earlier.Size:
		if ranges, isFound, err := s.loadRest(ctx, source, earlier); isFound || err != nil {
			return ranges, err
		}
	}
	claim := s.newClaim(source, deriveID(earlier.Load, source.getIdentity()))
	s.supersede(source, earlier, &claim)
	return s.startLoad(claim), nil
}

// resumeAppend returns what is left of a source whose rows are added, and so must be loaded once.
func (s *Store) resumeAppend(ctx context.Context, source *Source) ([]Range, error) {
	isSame := func(l *load) bool {
		return l.hasContent(source) && l.Transforms == source.Transforms && s.isVisible(l, source)
	}
	same := findLoad(s.started, func(l *load) bool { return isSame(l) && l.Successor == "" })
	if same == nil {
		same = findLoad(s.started, isSame)
	}
	switch {
	case same == nil:
	case same.isComplete():
		return s.skipIfPresent(ctx, source, same)
	case s.isLive(same) && same.isResumableBy(source):
		return s.continueLoad(source, same), nil
	}
	candidates := s.listEarlierVersions(source, same)
	if other := s.findOtherQuery(source); len(candidates) == 0 && other != nil {
		if ranges, isFound, err := s.compareVersions(ctx, source, other); isFound || err != nil {
			return ranges, err
		}
	}
	for _, earlier := range candidates {
		if ranges, isFound, err := s.compareVersions(ctx, source, earlier); isFound || err != nil {
			return ranges, err
		}
	}
	if earlier := cmp.Or(s.findLastStream(source), s.findCorrectedElsewhere()); len(candidates) == 0 && earlier != nil && earlier.Transforms == source.Transforms {
		if ranges, isFound, err := s.loadRest(ctx, source, earlier); isFound || err != nil {
			return ranges, err
		}
	}
	if len(candidates) > 0 && !candidates[0].hasContent(source) {
		s.logf(source, "it has changed since it was loaded, and is loaded as a new file")
	}
	return s.startLoad(s.newClaim(source, source.getIdentity())), nil
}

// isLive reports whether neither a later load nor another source of this import continues l.
func (s *Store) isLive(l *load) bool { return l.Successor == "" && !s.claimed[l.Load] }

// isVisible reports whether the history of source has l. One that is not shared has only its location's loads.
func (s *Store) isVisible(l *load, source *Source) bool {
	return s.IsShared() || l.Location == source.getQualifiedLocation()
}

func (s *Store) findLatestAtLocation(source *Source) *load {
	location := source.getQualifiedLocation()
	return findLoad(s.started, func(l *load) bool { return s.isLive(l) && l.Location == location && location != "" })
}

// listEarlierVersions returns, for each set of transforms, the last load of the source's location or
// content. The one with its own transforms comes first. same, if set, is a load of its content.
func (s *Store) listEarlierVersions(source *Source, same *load) (loads []*load) {
	for same != nil && same.Successor != "" {
		successor := same.Successor
		same = findLoad(s.started, func(l *load) bool { return l.Load == successor })
	}
	if same != nil && s.isLive(same) {
		loads = append(loads, same)
	}
	location := source.getQualifiedLocation()
	for _, l := range s.started {
		isVersion := l.Location == location && location != "" || l.Digest == source.getIdentity() && s.isVisible(l, source)
		if !isVersion || !s.isLive(l) || slices.ContainsFunc(loads, func(later *load) bool { return later.Transforms == l.Transforms }) {
			continue
		}
		if l.Transforms == source.Transforms {
			loads = slices.Insert(loads, 0, l)
		} else {
			loads = append(loads, l)
		}
	}
	return loads
}

// findOtherQuery returns the last load with rows from the source's database, since its query may have been edited.
// The later parts of an incremental source need none.
func (s *Store) findOtherQuery(source *Source) *load {
	if source.Database == "" || source.FeedID != "" && findLoad(s.started, func(l *load) bool { return l.FeedID == source.FeedID }) != nil {
		return nil
	}
	return findLoad(s.started, func(l *load) bool {
		return s.isLive(l) && l.Rows > 0 && strings.HasPrefix(l.Location, source.Database+" ")
	})
}

// findLastStream returns the table's last load of a stream if source is one too, and may have grown.
func (s *Store) findLastStream(source *Source) *load {
	if source.Location != "" || !s.IsShared() {
		return nil
	}
	return findLoad(s.started, func(l *load) bool { return s.isLive(l) && l.Rows > 0 && l.Location == "" })
}

// findCorrectedElsewhere returns the table's last load if it has rejected rows, and is of none of the
// sources. A source at another location may be its corrected copy.
func (s *Store) findCorrectedElsewhere() *load {
	last := findLoad(s.started, func(l *load) bool { return l.Successor == "" })
	if last == nil || !s.IsShared() || !s.isLive(last) || last.rejectedCount == 0 || last.Rows == 0 {
		return nil
	}
	isItsSource := func(other *Source) bool {
		return other.getIdentity() == last.Digest || last.Location != "" && other.getQualifiedLocation() == last.Location
	}
	if slices.ContainsFunc(s.sources, isItsSource) {
		return nil
	}
	return last
}

// compareVersions returns the ranges of source that earlier has not delivered. isFound is false if the two
// share no row. It is an error if they share some, and the others cannot be told apart.
func (s *Store) compareVersions(ctx context.Context, source *Source, earlier *load) (ranges []Range, isFound bool, err error) {
	rows := diag.Plural(earlier.Rows, "row")
	if !earlier.Done && !s.IsShared() && !earlier.hasContent(source) {
		// The last requests would be repeated with other idempotency keys.
		return nil, false, s.newConflict("%s has changed since its import was interrupted", source.Name)
	}
	m, err := s.readManifest(ctx, source, earlier)
	if err != nil {
		return nil, false, err
	}
	hasSameTransforms := earlier.Transforms == source.Transforms
	if hasSameTransforms || !earlier.isComplete() && m.DroppedCount == 0 {
		if ranges, isFound, err = s.loadRest(ctx, source, earlier); isFound || err != nil {
			return ranges, isFound, err
		}
	}
	line, err := source.findSharedRow(ctx, earlier, &m)
	isPrefix := false
	if err == nil && m.Runs.lacksHashes() && !hasSameTransforms {
		isPrefix, err = source.startsWith(ctx, earlier)
	}
	switch {
	case err != nil:
	case source.IsTruncated && hasSameTransforms && line > 0:
		s.logf(source, "line %d was loaded before, so --limit loads nothing; --again loads its rows once more", line)
		return nil, true, nil
	case !hasSameTransforms && (line > 0 || isPrefix):
		err = s.newConflict("%s was loaded before (%s) through other transforms, so its rows would be doubled", source.Name, rows)
	case source.Version != "" && source.Version == earlier.SourceVersion && source.Encoding != earlier.Encoding:
		err = s.newConflict("%s was loaded before (%s) with another encoding", source.Name, rows)
	case line > 0:
		err = s.newConflict("%s has changed since it was loaded (%s), and still shares rows with that version, such as line %d", source.Name, rows, line)
	case !earlier.Done && m.Runs.lacksHashes():
		err = s.newConflict("%s has changed since its import was interrupted, with %s loaded", source.Name, rows)
	}
	return nil, false, err
}

// newConflict returns the error of a source whose new rows cannot be told from those that are loaded.
func (s *Store) newConflict(format string, args ...any) error {
	hint := "add --again to send all its rows"
	if s.IsShared() {
		hint = "add --key COLUMNS to update rows by key, --mode replace to replace the table's rows, or --again to add all its rows once more"
	}
	return &diag.Problem{Message: fmt.Sprintf(format, args...), Hint: hint}
}

// loadRest starts the load of the rows that base has not delivered. isFound is false if
// source lacks some that it has, or if they cannot be loaded alone.
func (s *Store) loadRest(ctx context.Context, source *Source, base *load) (ranges []Range, isFound bool, err error) {
	m, err := s.readManifest(ctx, source, base)
	if err != nil {
		return nil, false, err
	}
	runs, isPrefix, isFound, err := source.findDelivered(ctx, base, &m)
	if isFound && s.HasKey && err == nil {
		var isReordered bool
		isReordered, err = source.reordersKey(ctx, runs)
		isFound = !isReordered
	}
	if !isFound || err != nil {
		return nil, false, err
	}
	claim := s.newClaim(source, deriveID(base.Load, source.getIdentity()))
	switch rows := diag.Plural(base.Rows, "row"); {
	case isPrefix && base.isComplete():
		s.logf(source, "it has changed only by growing since it was loaded; continuing after line %d", base.End.Line)
		if base.End.Offset > source.From.Offset {
			claim.Whole.From, claim.Range.From = base.End, base.End
		}
	case base.rejectedCount > 0:
		s.logf(source, "skipping the %s loaded before, and retrying the %d set aside then", rows, base.rejectedCount)
	default:
		s.logf(source, "skipping the %s loaded before", rows)
	}
	s.inherited[claim.Load] = runs
	claim.InheritedRows = base.Rows
	claim.Inherited = &manifest{Version: manifestVersion, Runs: runs, Sample: m.Sample, Last: m.Last, DroppedCount: m.DroppedCount}
	s.supersede(source, base, &claim)
	maps.Copy(s.getUpdate(source).Pages, claim.Inherited.moveRunsToPages(claim.Load))
	return s.startLoad(claim), true, nil
}

// skipIfPresent skips a source that l has loaded, unless the table has since lost most of those rows.
func (s *Store) skipIfPresent(ctx context.Context, source *Source, l *load) ([]Range, error) {
	if half := (l.Rows + 1) / 2; s.IsShared() && half > s.knownRowCount {
		var err error
		if s.knownRowCount, err = s.shared.CountRows(ctx, half); err != nil {
			return nil, err
		}
		if s.knownRowCount < half {
			return nil, s.newConflict("%s was loaded before (%s), but the table now has only %s, so it is not known which of them remain",
				source.Name, diag.Plural(l.Rows, "row"), diag.Plural(s.knownRowCount, "row"))
		}
	}
	return s.skip(source, l), nil
}

func (s *Store) skip(source *Source, l *load) []Range {
	loadedAt := l.Updated.Format("2006-01-02 15:04 MST")
	if s.IsShared() {
		s.logf(source, "it is already in the table (%s from %s, %s); --again loads it once more", diag.Plural(l.Rows, "row"), l.Name, loadedAt)
	} else {
		s.logf(source, "it was already sent (%s); --again sends it once more", loadedAt)
	}
	return nil
}

func (s *Store) continueLoad(source *Source, l *load) []Range {
	ranges := l.listUnfinished()
	switch line := ranges[0].From.Line; {
	case s.IsShared():
		s.logf(source, "continuing after line %d; %s loaded before", line, diag.Plural(l.Rows, "row"))
	case ranges[0].From != l.Whole.From:
		s.logf(source, "continuing after line %d; --again sends all its rows", line)
	}
	if l.rejectedCount > 0 {
		s.logf(source, "the next run after this one retries the %s set aside before the interruption", diag.Plural(l.rejectedCount, "row"))
	}
	return ranges
}

// newClaim returns the range of a new load of all of source. Processes that start the same
// load at once get the same ID, which is loadID unless that is taken, and so exclude each other.
func (s *Store) newClaim(source *Source, loadID string) LoadRange {
	if findLoad(s.started, func(l *load) bool { return l.Load == loadID }) != nil {
		loadID = deriveID(loadID, source.Transforms, fmt.Sprint(len(s.started)))
	}
	if !s.IsShared() {
		loadID = plugin.NewID()
	}
	whole := Span{source.From, plugin.Mark{Offset: source.To}}
	if source.To < 0 {
		whole.To.Offset = unknownEnd
	}
	return LoadRange{
		Version: version, Load: loadID, Digest: source.getIdentity(), Size: source.Size, Location: source.getQualifiedLocation(),
		SourceVersion: source.Version, Encoding: source.Encoding, Run: s.runID, Whole: whole, Range: whole,
		Start: new(source.From.Offset), Transforms: source.Transforms, FeedID: source.FeedID, Columns: source.hashColumns(),
	}
}

// startLoad returns the range of claim, or the shards that are reserved for the same rows.
func (s *Store) startLoad(claim LoadRange) []Range {
	if claim.Base == "" {
		isSame := func(l *load) bool {
			return s.isLive(l) && l.Digest == claim.Digest && l.Whole == claim.Whole && l.Transforms == claim.Transforms
		}
		if sharded := findLoad(s.reserved, isSame); sharded != nil {
			return sharded.listUnfinished()
		}
		if findLoad(s.reserved, func(l *load) bool { return l.Load == claim.Load }) != nil {
			claim.Load += "-" + s.runID // Those ranges are for other rows.
		}
	}
	return []Range{claim.resumeAt(claim.Whole.From)}
}

// deriveID returns a load's ID that is the same for the same parts.
func deriveID(parts ...string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}
