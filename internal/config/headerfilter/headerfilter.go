// Package headerfilter is the contract between the engine and a filter that reads
// the rows of a file under the file's own header, as the csv filter does.
//
// The engine cannot cut such a file into records until it knows the filter's
// dialect, and workers must not race for the header. So the engine first tries
// the file's prefix on a copy of the filters, and then binds the layout to each worker's filter.
package headerfilter

import (
	"sync/atomic"

	"datastash/event"
	"datastash/internal/config/fieldusage"
	"datastash/plugin"
)

// SampleRows is the number of rows that DetectLayout expects.
const SampleRows = 100

// Filter is one worker's copy of such a filter.
type Filter interface {
	plugin.Filter
	// Spec is shared by all copies, and identifies the filter.
	Spec() Spec
	// Bind tells the filter about the source of the next events.
	Bind(*Binding)
}

// Spec is the configuration of such a filter.
type Spec interface {
	// Dialect is the one that the config states, or the default.
	Dialect
	// ReadsMessage reports whether the records are the input's lines.
	ReadsMessage() bool
	// DetectLayout lays out a file from its first rows that are not blank. It returns
	// nil if they do not hold a header yet. An error says why the config does not fit the file.
	DetectLayout(file string, rows []Row, usage *fieldusage.Usage) (*Layout, error)
	// RestoreLayout lays out rejected or queued rows from the Header, Width and Detected of their layout.
	RestoreLayout(header []string, width int, detected string, usage *fieldusage.Usage) (*Layout, error)
	// DetectLineEnd returns the line end of a file that starts with prefix.
	DetectLineEnd(prefix string) string
}

// Dialect is the syntax of a file's records.
type Dialect interface {
	// NewCutter cuts records that have width cells, or any number if width is 0.
	NewCutter(lineEnd string, width int) plugin.Cutter
	// MaySpanLines reports whether a record of text may have several lines.
	MaySpanLines(text string) bool
	// IsBlank reports whether a record has no value.
	IsBlank(record string) bool
	// IsWholeRow reports whether line is a well-formed row of at least width cells.
	IsWholeRow(line string, width int) bool
}

// Row is a record from a file's prefix, as it reaches the filter.
type Row struct {
	Text string
	// Offset and Line, which counts from 1, locate it in the file.
	Offset, Line int64
}

// Layout is what the engine knows of one table.
type Layout struct {
	// Header holds the names that were detected, if any.
	Header []string
	// Width is the number of cells that a row must have, or 0 for any.
	Width int
	// Skip holds the offsets of records that are not rows, such as the header.
	Skip []int64
	// Dropped holds those of Skip that count as dropped rows.
	Dropped []int64
	// Dialect is the file's own. Detected encodes how it differs from the config, and is empty if it does not.
	Dialect  Dialect
	Detected string
	// MayBeTotals, if set, reports whether a record has the form of a totals row.
	MayBeTotals func(record string) bool
	// Footer, if set, finds the totals and notes below the rows that DetectLayout was given.
	Footer Footer
	// Warnings are logged once.
	Warnings []string
	// Columns is the filter's own mapping of cells to fields.
	Columns any
}

// Footer finds the totals and notes at the end of a file. It is safe for concurrent use.
type Footer interface {
	// MayEnd is a quick test of whether record has their form.
	MayEnd(record string) bool
	// Find returns a warning if the record on line is one of them, and otherwise "". It may read the whole file.
	Find(line int64, record string) (warning string)
}

// Binding is what the engine knows of the events that a filter gets next.
type Binding struct {
	// IsTable is set for the rows of a file, and Layout if probing has found theirs.
	IsTable bool
	Layout  *Layout
	// Otherwise Header gets the layout of the first record, after WaitForTurn has
	// waited for all earlier blocks. A nil Header means the filter's own, for the whole run.
	Header      *atomic.Pointer[Layout]
	WaitForTurn func()
	// FindHeader is given that record, and returns the names. isRow says that the record was the header.
	FindHeader func(row []string) (names []string, isRow bool, err error)
	// GetUsage returns what this filter and later ones do to fields.
	GetUsage func() *fieldusage.Usage
	// Removed, if set, are fields to remove from each event that the filter succeeds on.
	Removed *event.KeySet
}
