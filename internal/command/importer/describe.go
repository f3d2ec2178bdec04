package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/command/importer/transform"
	"datastash/internal/format"
	"datastash/internal/format/csv/sniff"
	"datastash/internal/format/schema"
)

// Describe says in a line how the source is written.
func (p *SourceRange) Describe() string {
	description := p.Reader.Describe()
	traits := slices.Clone(description.Traits)
	if traits == nil {
		traits = []string{description.Label}
	}
	traits = append(traits, diag.Plural(cmp.Or(len(description.Columns), len(p.Fields)), "column"), diag.Plural(p.Rows, "row"))
	if p.Repaired > 0 {
		traits = append(traits, fmt.Sprintf("%d repaired", p.Repaired))
	}
	if p.Malformed > 0 {
		traits = append(traits, fmt.Sprintf("%d more damaged", p.Malformed))
	}
	return strings.Join(traits, ", ")
}

// DescribeNotes returns the notes of p. They quote no source line if a column is
// skipped or filtered, since any part of such a line may be that column's value.
func (j *Job) DescribeNotes(p *SourceRange) []string {
	notes := append([]string{}, p.Notes...)
	if j.Transforms.Filter != "" || j.hidesColumns() {
		return notes
	}
	for i, excerpt := range p.NoteExcerpts {
		notes[i] += ": " + excerpt
	}
	return notes
}

// maxColumnNotes is how many columns get a note of their own.
const maxColumnNotes = 6

// DescribeColumns lists the columns and their types, counts the values that are
// read as null, and then says where a flag could give a column a better type.
func (j *Job) DescribeColumns() []string {
	var types, nulls, warnings, notes, noted []string
	for _, c := range j.getLoadedColumns() {
		types = append(types, fmt.Sprintf("%s (%s)", cmp.Or(strings.TrimSpace(c.Name), c.Field), cmp.Or(c.Type.Kind, schema.Text)))
		if count := c.CountNullTexts(); count > 0 {
			nulls = append(nulls, fmt.Sprintf("%d in %s", count, c.Field))
		}
		if note := j.GetColumnNote(&c); note.IsWarning {
			warnings = append(warnings, "column "+c.Field+" "+note.String())
		} else if note.Text != "" {
			notes, noted = append(notes, "column "+c.Field+" "+note.String()), append(noted, c.Field)
		}
	}
	lines := []string{"columns: " + transform.JoinNames(types)}
	if len(nulls) > 0 {
		lines = append(lines, "null markers read as null: "+transform.JoinNames(nulls))
	}
	if len(notes) > maxColumnNotes+1 {
		folded := noted[maxColumnNotes:]
		notes = append(notes[:maxColumnNotes], fmt.Sprintf("%d more columns have such notes: %s", len(folded), transform.JoinNames(folded)))
	}
	return slices.Concat(lines, warnings, notes)
}

// CountNullTexts counts the cells that are not empty, and are loaded as null.
func (c *Column) CountNullTexts() int64 {
	if c.Type.Kind == schema.Text {
		return c.Stats.NamedNulls
	}
	return c.Stats.NamedNulls + c.Stats.Markers
}

// describeExample quotes a value and its line, as a part of a note.
func (j *Job) describeExample(e example) string {
	switch {
	case e.source == nil:
		return ""
	case len(j.Parts) > 1:
		return fmt.Sprintf(" (%s on line %d of %s)", schema.Excerpt(e.text), e.line, e.source.Name)
	}
	return fmt.Sprintf(" (%s on line %d)", schema.Excerpt(e.text), e.line)
}

func isNumber(text string) bool { return new(schema.Stats).Add(text, &schema.Format{}).IsNumber() }

// findSample returns the description of the first source that has the column, and
// what its first cells look like there. Filters may have changed them, and then it is empty.
func (j *Job) findSample(c *Column) (*format.Description, sniff.Column) {
	for _, p := range j.Parts {
		if index := slices.Index(p.Fields, c.Field); index >= 0 && p.Keys == nil {
			description := p.Reader.Describe()
			return description, description.Columns[index].Sample
		}
	}
	return new(format.Description), sniff.Column{}
}
