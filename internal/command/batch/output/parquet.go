package output

import (
	"context"
	"errors"

	"datastash/event"
	"datastash/internal/format/parquet"
	"datastash/internal/format/schema"
	"datastash/plugin"
	"datastash/plugin/role"
)

func init() {
	role.RegisterOutput(plugin.Doc{Name: "parquet", Summary: "Writes a Parquet file for each batch."},
		func(_ *plugin.Env, o fileOptions) (role.Output, error) { return &parquetFiles{o, 1}, nil })
}

type parquetFiles struct {
	fileOptions
	number int
}

// Write appends by way of a.parquet, a-2.parquet and so on, since a finished
// file cannot grow.
func (p *parquetFiles) Write(ctx context.Context, t *role.Table) error {
	path, overwrite := p.Path, p.Mode == "overwrite"
	if !overwrite {
		path, p.number = parquet.FindUnusedPath(p.Path, p.number)
	}
	file, err := parquet.Create(ctx, path, overwrite, parquet.NewSchema(columnsOf(t), t.Columns[:len(t.Rows[0])], nil))
	if err != nil {
		return err
	}
	defer file.Close()
	var fields []event.Field
	for i := range t.Rows {
		fields = t.Fields(fields, i)
		if err := file.WriteRow(fields); errors.As(err, new(*parquet.FieldError)) {
			t.Refuse(i, err.Error())
		} else if err != nil {
			return err
		}
	}
	return file.Commit()
}

// columnsOf returns types that hold all the cells.
func columnsOf(t *role.Table) (columns []schema.Column) {
	for i, name := range schema.Unique(t.Columns[:len(t.Rows[0])]) {
		var stats schema.Stats
		for _, row := range t.Rows {
			stats.AddValue(row[i])
		}
		column := stats.Column(name)
		if column.Kind == schema.Decimal && (!column.Precise || max(stats.Integers.Max, -stats.Integers.Min) <= 1<<53) {
			column.Type = schema.Type{Kind: schema.Decimal} // floats are doubles in every file, whatever their digits
		}
		columns = append(columns, column)
	}
	return columns
}
