package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"datastash/event"
	"datastash/internal/engine/pipeline"
)

// maxCandidates limits the positions at which one run is being matched. Only
// a long sequence of equal rows has more than one.
const maxCandidates = 1 << 16

// runMatcher finds the runs of an earlier version of a source, in order, in the rows of a later one.
// Only between two runs that were not adjacent, and at the end, may there be other rows.
type runMatcher struct {
	expected runList
	// expectedFrom is where the last matched run ended in the earlier version.
	expectedFrom int64
	// matched has the offsets of the later version, whose last matched run ended at matchedTo.
	matched   runList
	matchedTo int64
	// all is the run of the rows since then. Each candidate is its value before a row where the next run may start.
	all        run
	candidates []run
}

func newRunMatcher(runs runList, earlierFrom, from int64) *runMatcher {
	expected := slices.DeleteFunc(slices.Clone(runs), func(r run) bool { return r.rowCount == 0 })
	return &runMatcher{expected: expected, expectedFrom: earlierFrom, matchedTo: from}
}

func (m *runMatcher) isMatch() bool { return len(m.expected) == 0 }

// add takes the next row, and reports whether later rows can change the result.
func (m *runMatcher) add(row Row) bool {
	if m.isMatch() {
		return false
	}
	next := m.expected[0]
	followsGap := next.from > m.expectedFrom
	if row.Fingerprint == next.first && len(m.candidates) < maxCandidates && (followsGap || m.all.rowCount == 0) {
		candidate := m.all
		candidate.from = row.From
		if !followsGap {
			candidate.from = m.matchedTo
		}
		m.candidates = append(m.candidates, candidate)
	}
	m.all.hash = m.all.hash*hashBase + row.Fingerprint
	m.all.rowCount++
	if len(m.candidates) > 0 && m.all.rowCount-m.candidates[0].rowCount == next.rowCount {
		candidate := m.candidates[0]
		m.candidates = m.candidates[1:]
		if m.all.hash-shiftHash(candidate.hash, next.rowCount) == next.hash {
			m.matched.add(run{candidate.from, row.To, next.rowCount, next.first, next.hash})
			*m = runMatcher{expected: m.expected[1:], expectedFrom: next.to, matched: m.matched, matchedTo: row.To}
			return !m.isMatch()
		}
	}
	return followsGap || len(m.candidates) > 0
}

// findDelivered returns the runs of earlier, which are in m, with their offsets in s. isFound is false unless
// s has them all. isPrefix is set if the offsets are the same.
func (s *Source) findDelivered(ctx context.Context, earlier *load, m *manifest) (runs runList, isPrefix, isFound bool, err error) {
	if isPrefix, err = s.startsWith(ctx, earlier); isPrefix && err == nil {
		err = s.computeMissingHashes(ctx, m)
	}
	if isPrefix || err != nil || m.Runs.lacksHashes() {
		return m.Runs, isPrefix, isPrefix, err
	}
	matcher := newRunMatcher(m.Runs, *cmp.Or(earlier.Start, &s.From.Offset), s.From.Offset)
	err = s.ReadRows(ctx, matcher.add)
	return matcher.matched, false, matcher.isMatch(), err
}

// startsWith reports whether the content is that of earlier, or that with whole records appended.
func (s *Source) startsWith(ctx context.Context, earlier *load) (bool, error) {
	if !earlier.hasStart(s.From.Offset) || s.Size <= earlier.Size {
		return earlier.hasContent(s), nil
	}
	digest, _, err := s.computeDigest(ctx, earlier.Size)
	if err != nil || s.qualify(digest) != earlier.Digest {
		return false, err
	}
	content, err := s.OpenContent(ctx, max(earlier.Size-1, 0), earlier.Size+1)
	if err != nil {
		return false, err
	}
	defer content.Close()
	boundary, err := io.ReadAll(content)
	return slices.Contains(boundary, '\n') || slices.Contains(boundary, '\r'), err
}

// computeMissingHashes replaces the runs of m that have no hashes. Their offsets must be those of s.
func (s *Source) computeMissingHashes(ctx context.Context, m *manifest) error {
	if !m.Runs.lacksHashes() {
		return nil
	}
	var computed manifest
	end := s.From.Offset
	err := s.ReadRows(ctx, func(row Row) bool {
		if r := m.Runs.findContaining(row.From); r != nil && r.rowCount == unknownRowCount {
			computed.addRecord(pipeline.TrackedRecord{From: max(end, r.from), To: row.To, Fingerprint: row.Fingerprint, Outcome: pipeline.Written}, false)
		}
		end = row.To
		return m.Runs.findAfter(end) != nil
	})
	m.Runs = slices.DeleteFunc(m.Runs, func(r run) bool { return r.rowCount == unknownRowCount })
	m.merge(computed)
	m.Runs = m.Runs.normalize()
	return err
}

// columnHashSize is the number of bytes that stand for a column's name.
const columnHashSize = 3

// hashColumns returns the hashes of the source's column names, in order.
func (s *Source) hashColumns() (hashes []byte) {
	for _, name := range s.Columns {
		hash := xxh3.HashString128(strings.ToLower(name)).Bytes()
		hashes = append(hashes, hash[:columnHashSize]...)
	}
	return hashes
}

// newProjection returns a function that gives the fingerprint of a row's values in the columns
// of earlier, in their order. It is nil unless s has all of them, and either others or another order.
func (s *Source) newProjection(earlier *load) func(*event.Event) uint64 {
	own := slices.Collect(slices.Chunk(s.hashColumns(), columnHashSize))
	var indexes []int
	for hash := range slices.Chunk(earlier.Columns, columnHashSize) {
		indexes = append(indexes, slices.IndexFunc(own, func(other []byte) bool { return bytes.Equal(other, hash) }))
	}
	if len(indexes) == 0 || slices.Contains(indexes, -1) || bytes.Equal(s.hashColumns(), earlier.Columns) {
		return nil
	}
	return func(e *event.Event) uint64 {
		projected := e.Batch().NewEvent()
		for _, index := range indexes {
			projected.Fields = append(projected.Fields, e.Fields[index])
		}
		return Fingerprint(projected, false)
	}
}

// findSharedRow returns the line of a row that m, the manifest of earlier, has sampled and that the transforms keep, or 0.
func (s *Source) findSharedRow(ctx context.Context, earlier *load, m *manifest) (line int64, err error) {
	if len(m.Sample) == 0 {
		return 0, nil
	}
	var first uint64
	if len(m.Runs) > 0 && m.DroppedCount == 0 {
		first = m.Runs[0].first
	}
	project := s.newProjection(earlier)
	isLoaded := func(fingerprint uint64) bool { return fingerprint == first || m.isSampled(fingerprint) }
	err = s.ReadRows(ctx, func(row Row) bool {
		if row.Event != nil && (isLoaded(row.Fingerprint) || project != nil && isLoaded(project(row.Event))) {
			if keys, isKnown := row.ListKeys(); len(keys) > 0 || !isKnown {
				line = row.Line
			}
		}
		return line == 0
	})
	return line, err
}

// reordersKey reports whether a row outside delivered may have the key of a later one inside,
// whose values it would overwrite if it were loaded alone.
func (s *Source) reordersKey(ctx context.Context, delivered runList) (isReordered bool, err error) {
	if len(delivered) == 0 || len(delivered) == 1 && delivered[0].from <= s.From.Offset {
		return false, nil
	}
	pendingKeys := map[uint64]bool{}
	err = s.ReadRows(ctx, func(row Row) bool {
		next := delivered.findAfter(row.From)
		if next == nil {
			return false
		}
		isDelivered := next.from <= row.From
		if isDelivered && len(pendingKeys) == 0 {
			return true
		}
		keys, isKnown := row.ListKeys()
		isReordered = !isKnown
		for _, key := range keys {
			if !isDelivered {
				pendingKeys[xxh3.HashString(key)] = true
			} else if pendingKeys[xxh3.HashString(key)] {
				isReordered = true
			}
		}
		return !isReordered
	})
	return isReordered, err
}
