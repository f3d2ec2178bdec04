package nqm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"datastash/internal/base/diag"
	"datastash/internal/format/csv"
	"datastash/internal/format/schema"
)

// column is a cell that goes to a field.
type column struct {
	field
	cell int
	// key is set if rows are replaced by this field.
	key bool
	// inferred says that the first rows, not the config, made it a number.
	inferred bool
	span     diag.Span
}

var usualDelimiters = [...]string{";", "\t", "|", ","}

// sample is what the first records show.
type sample struct {
	header []string
	// first is the first record's text, which has firstCells cells.
	first      string
	firstCells int
	// reach is the most cells that a record has, of those above the rows and the
	// first row.
	reach int
	// Of the rows, lone have one cell and wider fill more than the header names.
	rows, lone, wider int
	// holding counts the rows that hold each of the usualDelimiters.
	holding [len(usualDelimiters)]int
	// numbers counts, for each cell, the rows in which it is a number.
	numbers []int
}

func (j *Job) takeSample(r *records) (*sample, error) {
	// glance is enough rows to notice the wrong delimiter or header.
	const glance = 10
	s, above, want := &sample{}, min(j.start, glance), int64(glance)
	if j.readsHeader() {
		above = 1
	}
	if j.schema == nil {
		want = j.sampleRows
	}
	splitter := csv.Splitter{Dialect: j.dialect()}
	for r.number-above < want && r.next() {
		if !r.counted {
			continue
		}
		splitter.Reset()
		cells, err := splitter.Split(csv.Trim(r.text))
		j.trim(cells)
		if r.number == 1 {
			s.first, s.firstCells = strings.Clone(csv.Trim(r.text)), len(cells)
		}
		if r.number <= above+1 {
			s.reach = max(s.reach, len(cells))
		}
		switch cells := cells[:filled(cells)]; {
		case r.number == 1 && j.readsHeader():
			if err := s.takeHeader(cells, err); err != nil {
				return nil, err
			}
		case r.number > above && len(cells) > 0 && err == nil:
			s.add(r.text, cells)
		}
	}
	j.lineEnd = r.lineEnd()
	if r.err == nil && r.number == 0 && j.readsHeader() {
		return nil, errors.New("it is empty")
	}
	return s, r.err
}

func (s *sample) takeHeader(cells []csv.Cell, err error) error {
	if err != nil {
		return fmt.Errorf("the header cannot be read: %w", err)
	} else if !utf8.ValidString(s.first) {
		return errors.New(`the header is not UTF-8; set the config's encoding, for example to "windows-1252"`)
	}
	for _, cell := range cells {
		s.header = append(s.header, strings.Clone(cell.Text))
	}
	return nil
}

func (s *sample) add(record string, cells []csv.Cell) {
	for i, delimiter := range usualDelimiters {
		if strings.Contains(record, delimiter) {
			s.holding[i]++
		}
	}
	if s.rows++; len(cells) == 1 {
		s.lone++
	}
	if len(cells) > len(s.header) {
		s.wider++
	}
	s.numbers = append(s.numbers, make([]int, max(len(cells)-len(s.numbers), 0))...)
	for i, cell := range cells {
		if isPlainNumber(cell.Text) {
			s.numbers[i]++
		}
	}
}

// bind settles which cell goes to which field, and refuses a source that does
// not suit the config before any of it is sent.
func (j *Job) bind(s *sample) error {
	if j.readsHeader() {
		j.width = len(s.header)
		j.bindByHeader(s.header)
	} else {
		j.bindByPosition()
		j.width = max(j.width, s.reach)
	}
	if err := cmp.Or(j.checkDelimiter(s), j.checkHeader(s)); err != nil {
		return err
	}
	if len(j.columns) == 0 {
		j.errorf(j.place("schemaMapping"), "no column of %s goes to a field", j.Name).WithHint("its first record is %s", j.quoteExcerpt(s.first))
	}
	for i := range j.columns {
		if c := &j.columns[i]; j.schema == nil && c.cell < len(s.numbers) && s.numbers[c.cell] == s.rows {
			c.kind, c.inferred = numberField, true
		}
	}
	j.checkTargets()
	j.bindKeys()
	return j.problems.Err()
}

func (j *Job) checkHeader(s *sample) error {
	if !j.readsHeader() || 2*s.wider <= s.rows && len(s.header) > 0 {
		return nil
	}
	return &diag.Problem{
		Message: fmt.Sprintf("%s: most rows have more cells than the header, %s", j.Name, j.quoteExcerpt(s.first)),
		Hint:    "the first record must name every column; check the delimiter, and remove any title above the header",
	}
}

// checkDelimiter notices a source whose rows all hold another delimiter, while
// the config's splits either none of them or not the record above them.
func (j *Job) checkDelimiter(s *sample) error {
	if s.rows == 0 || !j.readsHeader() && j.width < 2 {
		return nil
	}
	for i, other := range usualDelimiters {
		above := s.firstCells == 1 && strings.Contains(s.first, other) && !strings.HasPrefix(s.first, `"`)
		if other != j.delimiter && s.holding[i] == s.rows && (above || s.lone == s.rows && !j.readsHeader()) {
			return diag.Errorf(j.place("delimiter"), "the delimiter %q does not suit %s", j.delimiter, j.Name).
				WithHint("its rows hold %q; set that as the delimiter", other)
		}
	}
	return nil
}

func (j *Job) add(cell int, name string, span diag.Span) {
	c := column{name: name, cell: cell, span: span}
	if f := j.field(name); f != nil {
		c.field = *f
	}
	j.columns = append(j.columns, c)
}

func (j *Job) bindByPosition() {
	if j.mapping == nil {
		for i, f := range j.fields {
			j.add(i, f.name, j.place("targetDataset"))
		}
		j.width = len(j.fields)
		return
	}
	for i, item := range j.mapping.items {
		if target := item.member("target"); target != nil && target.text != "" {
			j.add(i, target.text, target.span)
		}
	}
	j.width = len(j.mapping.items)
}

// find returns the place of a name, failing that in another letter case, or -1.
func find(names []string, name string) int {
	if i := slices.Index(names, name); i >= 0 {
		return i
	}
	return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(strings.TrimSpace(other), strings.TrimSpace(name)) })
}

func (j *Job) bindByHeader(header []string) {
	var entries []*literal
	var listed, unlisted, dropped []string
	if j.mapping != nil {
		entries = j.mapping.items
	}
	for _, entry := range entries {
		listed = append(listed, entry.name)
	}
	fields := j.fieldNames()
	for cell, unique := range schema.Unique(header) {
		name := header[cell]
		if i := find(listed, name); i >= 0 {
			if entries[i].is(text) && entries[i].text != "" {
				j.add(cell, entries[i].text, entries[i].span)
			}
			continue
		}
		unlisted = append(unlisted, name)
		switch i := find(fields, name); {
		case j.schema == nil:
			j.add(cell, unique, diag.Span{})
		case i >= 0:
			j.add(cell, fields[i], diag.Span{})
		case j.mapping != nil && name != "":
			j.errorf(j.place("schemaMapping"), "the column %q of %s has no field in the schema", name, j.Name).
				WithHint(`add one, map the column to one, or skip it with %q: ""`, name)
		default:
			dropped = append(dropped, fmt.Sprintf("%q", name))
		}
	}
	if len(dropped) > 0 {
		j.warnf(diag.Span{}, "%s: left out, since the schema has no such field: %s", j.Name, strings.Join(dropped, ", "))
	}
	for _, entry := range entries {
		if find(header, entry.name) >= 0 {
			continue
		}
		// A misspelt entry would send the column that it means to skip.
		if near, ok := diag.Closest(entry.name, unlisted); ok && entry.text == "" {
			j.errorf(entry.nameSpan, "%s has no column %q to skip", j.Name, entry.name).WithHint("did you mean %q? If not, remove this entry", near)
		} else {
			j.warnf(entry.nameSpan, "%s has no column %q", j.Name, entry.name).Suggest(entry.name, unlisted)
		}
	}
}

// checkTargets refuses columns that would overwrite each other.
func (j *Job) checkTargets() {
	cells := map[string]int{}
	for _, c := range j.columns {
		if earlier, taken := cells[c.name]; taken && !c.array {
			j.errorf(c.span, "columns %d and %d both go to the field %q", earlier+1, c.cell+1, c.name).WithHint("skip one, or give it a field of its own")
		}
		cells[c.name] = c.cell
	}
	for _, c := range j.columns {
		for path := j.path(c.name); len(path) > 1; {
			path = path[:len(path)-1]
			parent := strings.Join(path, ".")
			if _, taken := cells[parent]; taken {
				j.errorf(c.span, "the field %q cannot hold both a value and %q", parent, c.name).WithHint("give one another name in schemaMapping")
			}
		}
	}
}

func (j *Job) bindKeys() {
	var names []string
	for _, c := range j.columns {
		names = append(names, c.name)
	}
	for _, key := range j.keys {
		i := find(names, key.text)
		switch {
		case i >= 0:
			key.text, j.columns[i].key = names[i], j.upsert
		case j.upsert || j.dataset == "":
			j.errorf(key.span, "no column goes to the key %q", key.text).WithHint("the fields are %s", strings.Join(names, ", ")).Suggest(key.text, names)
		}
	}
}
