package destination

import "datastash/internal/format/schema"

// Table describes the rows that an import delivers.
type Table struct {
	Name    string
	Columns []Column
	// CellFormat is how the first source with text cells writes values, or nil if there is none.
	CellFormat *schema.Format
	// HasOnlyCells is set if all sources have text cells.
	HasOnlyCells bool
	// MayDropRows is set if the Stats may count rows that are not written.
	MayDropRows bool
	// CanRewind is set if rows come without pause, and a plugin.RewindError can be honoured.
	CanRewind bool
}

// Column is one column of a Table.
type Column struct {
	// Field is its key in events. Name is as the source or the user wrote it.
	Field, Name string
	Type        schema.Type
	Stats       schema.Stats
	// KeyRank is its position in Options.Key, counted from 1, or 0.
	KeyRank int
}

// Names returns the Name of each column.
func (t *Table) Names() (names []string) {
	for _, column := range t.Columns {
		names = append(names, column.Name)
	}
	return names
}

// Fields returns the Field of each column.
func (t *Table) Fields() (fields []string) {
	for _, column := range t.Columns {
		fields = append(fields, column.Field)
	}
	return fields
}

// Schema returns the columns under the given names.
func (t *Table) Schema(names []string) (columns []schema.Column) {
	for i, column := range t.Columns {
		columns = append(columns, schema.Column{Name: names[i], Type: column.Type, Nullable: true})
	}
	return columns
}
