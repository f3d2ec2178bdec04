package importer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"datastash/internal/base/diag"
	"datastash/internal/format/schema"
	"datastash/internal/format/tableschema"
)

// ApplyTableSchema holds the job to s. It fails if a source's columns do not match, gives the columns
// the types of s, and reads the sources again if s has keys. Call it after the last edit of the columns.
func (j *Job) ApplyTableSchema(ctx context.Context, s *tableschema.Schema) error {
	indexes, err := j.matchSchema(s)
	if err != nil {
		return err
	}
	var rowCount int64
	hasOnlyCells := true
	for _, p := range j.Parts {
		rowCount += p.Rows
		hasOnlyCells = hasOnlyCells && p.Reader.Describe().TextCells
	}
	for i := range j.Columns {
		j.Columns[i].SchemaField = 0
	}
	for field, index := range indexes {
		if index < 0 {
			continue
		}
		c, t := &j.Columns[index], s.Fields[field].ColumnType()
		if c.SchemaField = field + 1; t.Kind == schema.Null && !hasOnlyCells {
			continue // the values keep the types that the source gives them
		} else if t.Kind == schema.Null {
			t.Kind = schema.Text
		}
		c.Type, c.Declared, c.Sized, c.examples = t, true, false, nil
		c.Stats = schema.Stats{IsSettled: true}
		c.Stats.Counts[t.Kind] = rowCount
	}
	j.Schema = s
	if err := j.findZonedColumns(ctx); err != nil {
		return err
	}
	return j.findRepeatedKeys(ctx, j.Parts, nil)
}

// ApplySavedColumns requires the columns of a saved validation reply, and declares their types.
func (j *Job) ApplySavedColumns(saved []schema.Column) error {
	names := make([]string, len(saved))
	for i, column := range saved {
		names[i] = column.Name
	}
	indexes, err := j.matchSchema(tableschema.NewColumnList(names))
	for i := 0; err == nil && i < len(indexes); i++ {
		if indexes[i] >= 0 {
			j.Columns[indexes[i]].declareType(saved[i].Type)
		}
	}
	return err
}

// matchSchema returns the index of each field's column, or -1. A skipped column may match a field, and need not.
func (j *Job) matchSchema(s *tableschema.Schema) ([]int, error) {
	columns, byField := make([]tableschema.Column, len(j.Columns)), map[string]int{}
	for i, c := range j.Columns {
		columns[i], byField[foldName(c.Field)] = tableschema.Column{Names: []string{c.Name, c.Field}, IsOptional: c.Skip}, i
		if c.Name == "" {
			columns[i].Names[0] = c.Field
		}
	}
	indexes := s.MapColumns(columns)
	if len(j.Parts) > 0 && j.Parts[0].isHeaderless() && !slices.ContainsFunc(indexes, func(index int) bool { return index >= 0 }) {
		for i := range min(len(indexes), len(j.Columns)) {
			indexes[i], j.Columns[i].Name = i, s.Fields[i].Name
		}
	}
	var problems diag.List
	for _, p := range j.Parts {
		var partColumns []tableschema.Column
		partIndexes := map[int]int{}
		for i, field := range p.Fields {
			index := byField[foldName(field)]
			partColumns, partIndexes[index] = append(partColumns, columns[index]), i+1
		}
		mapped := make([]int, len(indexes))
		for field, index := range indexes {
			mapped[field] = partIndexes[index] - 1
		}
		if len(partColumns) == 0 {
			continue // it has no row to load
		}
		for _, m := range s.ListMismatches(partColumns, mapped, p.Reader.Describe().Columns == nil) {
			problems = append(problems, &diag.Problem{Message: fmt.Sprintf("%s: %s", p.Name, m.Message), Hint: m.Hint})
		}
	}
	const maxListed = 20
	return indexes, problems[:min(len(problems), maxListed)].Err()
}

// findZonedColumns makes a datetime column one of instants if its first valid value has an offset, since the standard allows both.
func (j *Job) findZonedColumns(ctx context.Context) error {
	undecided := map[int]*Column{}
	for i := range j.Columns {
		if c := &j.Columns[i]; c.SchemaField > 0 && j.Schema.Fields[c.SchemaField-1].Kind() == schema.Timestamp {
			undecided[c.SchemaField-1] = c
		}
	}
	if len(undecided) == 0 {
		return nil
	}
	err := j.visitCheckedRows(ctx, j.Parts, 1, func(int) func(*rowChecker, int64) error {
		return func(checker *rowChecker, _ int64) error {
			for field, c := range undecided {
				var cell schema.Cell
				if cell.SetValue(checker.GetValue(field)); cell.Kind == schema.Timestamp {
					c.Type.Zoned = cell.Zoned
					delete(undecided, field)
				}
			}
			if len(undecided) == 0 {
				return errStopReading
			}
			return nil
		}
	})
	if errors.Is(err, errStopReading) {
		return nil
	}
	return err
}
