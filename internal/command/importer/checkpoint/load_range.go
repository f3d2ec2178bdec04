package checkpoint

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

	"datastash/internal/connector/sqldb"
	"datastash/plugin"
)

// LoadRange is what a database stores with the progress of a range. A load is one
// source going into one table once; it has one range, or one for each shard.
type LoadRange struct {
	Version int    `json:"version"`
	Load    string `json:"load"`
	// Digest is the source's identity.
	Digest string `json:"digest"`
	Size   int64  `json:"size"`
	// Location is the source's absolute path or URL.
	Location      string `json:"place,omitempty"`
	SourceVersion string `json:"stamp,omitempty"`
	Encoding      string `json:"encoding,omitempty"`
	// Run is the same for the sources of one command, however often it is resumed.
	Run   string `json:"run"`
	Whole Span   `json:"whole"`
	Range Span   `json:"range"`

	// Start is the offset of the table's first row. It is nil if the load began without a manifest.
	Start *int64 `json:"start,omitempty"`
	// Transforms and FeedID are the source's.
	Transforms string `json:"transforms,omitempty"`
	FeedID     string `json:"feed,omitempty"`
	// Columns is the hashColumns of the source.
	Columns []byte `json:"columns,omitempty"`
	// Base is the ID of the load that this one supersedes, and Successor of the one that supersedes this.
	Base      string `json:"base,omitempty"`
	Successor string `json:"successor,omitempty"`
	// Inherited has the rows that Base and the loads before it delivered, of which InheritedRows were written.
	Inherited     *manifest `json:"inherited,omitempty"`
	InheritedRows int64     `json:"inherited_rows,omitempty"`
}

// Span is the text between two marks.
type Span struct {
	From plugin.Mark `json:"from"`
	To   plugin.Mark `json:"to"`
}

// unknownEnd is the offset of a Span's end if the content's length is not known.
const unknownEnd = math.MaxInt64

func (r *LoadRange) marshal() string {
	data, _ := json.Marshal(r) // plain fields cannot fail
	return string(data)
}

// resumeAt returns the Range that loads r from a mark on.
func (r LoadRange) resumeAt(from plugin.Mark) Range {
	to := r.Range.To.Offset
	if to == unknownEnd {
		to = -1
	}
	return Range{ID: fmt.Sprintf("%s-%d", r.Load, r.Range.From.Offset), Claim: &r, From: from, To: to}
}

// getManifest returns the manifest of the range at progress, which groupLoads has checked. If
// it has none, the records before its end are taken to be delivered.
func (r *LoadRange) getManifest(progress sqldb.Progress) (m manifest) {
	end := progress.End.Offset
	if progress.Done {
		end = min(r.Range.To.Offset, r.Size)
	}
	if progress.Manifest != nil {
		m, _ = parseManifest(progress.Manifest)
	} else if end > r.Range.From.Offset {
		m.Runs.add(run{from: r.Range.From.Offset, to: end, rowCount: unknownRowCount})
	}
	return m
}

// rangeProgress is the stored progress of one range.
type rangeProgress struct {
	sqldb.Progress
	LoadRange
	manifest manifest
}

// load sums up the ranges of one load.
type load struct {
	rangeProgress
	ranges    []rangeProgress
	isStarted bool
	// rejectedCount counts the rows that are to be retried. isStopped is set if they were too many.
	rejectedCount int64
	isStopped     bool
}

func (l *load) hasStart(offset int64) bool { return l.Start == nil || *l.Start == offset }

// hasContent reports whether l is a load of the same table in the same content.
func (l *load) hasContent(s *Source) bool {
	return l.Digest == s.getIdentity() && l.hasStart(s.From.Offset)
}

// isComplete reports whether no row is left to load.
func (l *load) isComplete() bool { return l.Done && l.rejectedCount == 0 }

// isResumableBy reports whether l was interrupted, and s can continue it.
func (l *load) isResumableBy(s *Source) bool {
	return !l.Done && !l.isStopped && l.hasContent(s) && l.Transforms == s.Transforms
}

// listPages returns the deletion of each page of l.
func (l *load) listPages() sqldb.Pages {
	pages := sqldb.Pages{}
	add := func(id string, m *manifest) {
		for index := 0; m != nil && index < m.PageCount; index++ {
			pages[formatPageName(id, index)] = ""
		}
	}
	add(l.Load, l.Inherited)
	for _, r := range l.ranges {
		add(r.Source, &r.manifest)
	}
	return pages
}

// addDeletion makes update delete all that is stored of l.
func (l *load) addDeletion(update *sqldb.HistoryUpdate) {
	for _, r := range l.ranges {
		update.Deleted = append(update.Deleted, r.Progress)
	}
	maps.Copy(update.Pages, l.listPages())
}

// groupLoads returns the loads that a table has seen, newest first. Those that are
// only reserved have been cut into shards, of which none has stored anything.
func groupLoads(stored []sqldb.Progress) (started, reserved []*load, err error) {
	var loads []*load
	byID := map[string]*load{}
	for _, progress := range slices.Backward(stored) {
		r := rangeProgress{Progress: progress}
		if json.Unmarshal([]byte(progress.Note), &r.LoadRange) != nil || r.Version != version {
			continue // a pipeline's
		}
		if progress.Manifest == nil {
			r.manifest = r.getManifest(progress)
		} else if r.manifest, err = parseManifest(progress.Manifest); err != nil {
			return nil, nil, err
		}
		l := byID[r.Load]
		if l == nil {
			l = &load{rangeProgress: r}
			l.Rows += r.InheritedRows
			byID[r.Load], loads = l, append(loads, l)
		} else if l.Rows += r.Rows; r.End.Offset > l.End.Offset {
			l.End = r.End
		}
		l.ranges = append(l.ranges, r)
		l.isStarted = l.isStarted || r.Done || r.End.Offset > r.Range.From.Offset || r.Base != ""
		l.rejectedCount += r.manifest.RejectedCount
		l.isStopped = l.isStopped || r.manifest.IsStopped
	}
	for _, l := range loads {
		slices.SortFunc(l.ranges, func(a, b rangeProgress) int { return cmp.Compare(a.Range.From.Offset, b.Range.From.Offset) })
		l.Done = len(l.listUnfinished()) == 0
		if l.isStarted {
			started = append(started, l)
		} else {
			reserved = append(reserved, l)
		}
	}
	return started, reserved, nil
}

// listUnfinished returns each range that is unfinished or was never started. An
// unfinished one keeps its ID, so that two writers cannot both continue it.
func (l *load) listUnfinished() (unfinished []Range) {
	at := l.Whole.From
	addGap := func(to plugin.Mark) {
		if gap := l.LoadRange; at.Offset < to.Offset {
			gap.Range = Span{at, to}
			unfinished = append(unfinished, gap.resumeAt(at))
		}
	}
	for i, r := range l.ranges {
		// 1.0.0 split a range without updating its row.
		if i+1 < len(l.ranges) && l.ranges[i+1].Range.From.Offset < r.Range.To.Offset {
			r.Range.To = l.ranges[i+1].Range.From
		}
		addGap(r.Range.From)
		if !r.Done {
			rest := r.resumeAt(r.End)
			rest.ID = r.Source
			unfinished = append(unfinished, rest)
		}
		at = r.Range.To
	}
	addGap(l.Whole.To)
	return unfinished
}

// findLoad returns the first match, or nil.
func findLoad(loads []*load, matches func(*load) bool) *load {
	if index := slices.IndexFunc(loads, matches); index >= 0 {
		return loads[index]
	}
	return nil
}
