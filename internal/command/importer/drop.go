package importer

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/command/importer/transform"
)

// drop skips every column called name, in every part. It fails if there is none,
// or if a part without a header may hold the column.
func (j *Job) drop(name string) error {
	dropped := map[string]bool{}
	var headerless *SourceRange
	inHeader := false
	for _, p := range j.Parts {
		fields := p.findFields(name)
		for _, field := range fields {
			dropped[foldName(field)] = true
		}
		inHeader = inHeader || len(fields) > 0 && !p.isHeaderless()
		if len(fields) == 0 && len(p.Fields) > 0 && p.isHeaderless() && !slices.Equal(p.Fields, j.Parts[0].namedFields()) {
			headerless = p
		}
	}
	if len(dropped) == 0 {
		column, err := j.Column(name)
		if err != nil {
			return err
		}
		dropped[foldName(column.Field)] = true
	}
	if headerless != nil && inHeader {
		return fmt.Errorf("%s has no header, so %q cannot be found in it; add a header, or import it separately", headerless.Name, name)
	}
	for i := range j.Columns {
		if dropped[foldName(j.Columns[i].Field)] {
			j.Columns[i].Skip = true
		}
	}
	return nil
}

// namedFields returns Fields, or nil if they are numbered for lack of a header.
func (p *SourceRange) namedFields() []string {
	if p.isHeaderless() {
		return nil
	}
	return p.Fields
}

// findFields returns the Fields that name matches, or whose name in the source it matches.
func (p *SourceRange) findFields(name string) (fields []string) {
	names := map[string]string{}
	for _, column := range p.Reader.Describe().Columns {
		names[column.Key] = column.Name
	}
	keys := p.Keys
	if keys == nil {
		keys = p.Reader.Describe().Keys()
	}
	sourceNames := make([]string, len(keys))
	for i, key := range keys {
		sourceNames[i] = cmp.Or(names[key], key)
	}
	for _, index := range transform.FindColumns(name, p.Fields, sourceNames) {
		fields = append(fields, p.Fields[index])
	}
	return fields
}

// SplitColumnList returns the names in the value of a flag: the value itself if it names a column, and else its parts between commas.
func (j *Job) SplitColumnList(list string) []string {
	isNamed := func(c Column) bool {
		return transform.NormalizeName(c.Field) == transform.NormalizeName(list) || c.Name == list
	}
	if slices.ContainsFunc(j.Columns, isNamed) {
		return []string{list}
	}
	reader := csv.NewReader(strings.NewReader(list))
	reader.LazyQuotes = true
	if names, err := reader.Read(); err == nil {
		return names
	}
	return []string{list}
}

var suffixPattern = regexp.MustCompile(`^(.+)_\d+$`)

// checkSuffixedColumns refuses a visible column that may hold the second value of a hidden column's name.
func (j *Job) checkSuffixedColumns() error {
	if !slices.ContainsFunc(j.Parts, func(p *SourceRange) bool { return p.Reader.Describe().SuffixesKeys }) {
		return nil
	}
	isHidden := func(field string) bool {
		return j.Transforms.IsMasked(field) || slices.ContainsFunc(j.Columns, func(c Column) bool { return c.Skip && c.Field == field })
	}
	for _, c := range j.Columns {
		match := suffixPattern.FindStringSubmatch(c.Field)
		// With --select, the user has named each column.
		if match != nil && len(j.Transforms.Select) == 0 && isHidden(match[1]) && !isHidden(c.Field) {
			return &diag.Problem{
				Message: fmt.Sprintf("the column %s may hold values of the hidden column %s, since a name that occurs twice in a row gets a suffix", c.Field, match[1]),
				Hint:    fmt.Sprintf("mask or drop %s too; to keep it, name it in --select", c.Field),
			}
		}
	}
	return nil
}
