package importer

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"datastash/event"
	"datastash/internal/format"
	"datastash/internal/format/schema"
)

// maxExampleLength is more than a note quotes, in bytes.
const maxExampleLength = 64

// example is the first cell of a schema.Class in a column.
type example struct {
	class  schema.ClassSet
	text   string
	source *SourceRange
	line   int64
}

// exampleSet gathers the examples of one source. Workers share it.
type exampleSet struct {
	source *SourceRange
	mu     sync.Mutex
	byKey  map[event.Key][]example
}

// newVisitor returns a visitor that counts rows in collector. It reads a block's
// column again only if that has brought a new class, so rows cost nothing more.
func (s *exampleSet) newVisitor(collector *schema.Collector) format.Visitor {
	seen := make([]schema.ClassSet, len(collector.Columns()))
	return func(b *format.Block, rows []format.Row) error {
		err := format.Collect(collector, b, rows)
		for i := range seen {
			column := &collector.Columns()[i]
			if added := column.Stats.GetClasses() &^ seen[i]; added != 0 {
				seen[i] |= added
				s.addFirstCells(column, i, added, rows)
			}
		}
		return err
	}
}

// addFirstCells adds the first cell at index of each of classes.
func (s *exampleSet) addFirstCells(column *schema.CollectedColumn, index int, classes schema.ClassSet, rows []format.Row) {
	for i := 0; i < len(rows) && classes != 0; i++ {
		row := &rows[i]
		if !row.IsLoaded() || index >= len(row.Cells) {
			continue
		}
		var stats schema.Stats
		text := row.Cells[index].Text
		stats.Add(text, column.Format)
		if class := stats.GetClasses() & classes; class != 0 {
			classes &^= class
			s.mu.Lock()
			s.byKey[column.Key] = append(s.byKey[column.Key], example{class, strings.Clone(text[:min(len(text), maxExampleLength)]), s.source, row.Line})
			s.mu.Unlock()
		}
	}
}

// getSorted returns a column's examples in file order. Call it after the scan.
func (s *exampleSet) getSorted(key event.Key) []example {
	examples := s.byKey[key]
	slices.SortFunc(examples, func(a, b example) int { return cmp.Compare(a.line, b.line) })
	return examples
}

// addExamples adds the examples of a later source whose classes are new.
func (c *Column) addExamples(later []example) {
	for _, e := range later {
		if !slices.ContainsFunc(c.examples, func(known example) bool { return known.class == e.class }) {
			c.examples = append(c.examples, e)
		}
	}
}

// findMisfit returns the first value that keeps the column text, or the zero example if it is not known.
func (c *Column) findMisfit() example {
	stats := c.Stats.AsSettled()
	classes := stats.GetMisfitClasses()
	for _, e := range c.examples {
		if e.class&classes != 0 {
			return e
		}
	}
	return example{}
}
