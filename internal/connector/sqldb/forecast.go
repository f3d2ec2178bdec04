package sqldb

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"datastash/event"
	"datastash/internal/base/keyset"
	"datastash/internal/format/schema"
	"datastash/plugin"
)

// Forecast is a plugin.Output that finds what Output would do, and writes nothing. It rejects the
// rows that a column's type or NOT NULL would. It evaluates no CHECK, foreign key or trigger.
type Forecast struct {
	// OnRow, if set, gets the first MaxRows rows that are not rejected. values has the text of each of
	// Spec.Columns as the table would store it, and nil for null.
	OnRow   func(offset int64, values []*string)
	MaxRows int

	table *Table
	// planned has the layout that Prepare would leave.
	planned *Table
	sealed  sync.Map
	result  ForecastResult
	// keyColumns are the indexes in the layout of Spec.Key, or else of a unique index.
	keyColumns []int
	keys       keyset.Set
	keyWriter  *keyset.Writer
	rowCount   int64
}

// ForecastResult is what a load would do to a table.
type ForecastResult struct {
	Changes []Change
	RowCounts
	// RepeatedKeys counts the rows with the key of an earlier row of the load.
	RepeatedKeys int64
	// Conflicts counts the rows that a unique index would reject, if there is no Spec.Key.
	Conflicts int64
	// Deleted counts the rows that Spec.IsRefresh would delete.
	Deleted int64
	// StoredTypes has the table's type of each of Spec.Columns, which is empty for a new column.
	StoredTypes []string
}

// NewForecast returns a forecast for the table. Call Plan before the first row, and Close after the last.
func (t *Table) NewForecast() *Forecast { return &Forecast{table: t} }

// Plan reads the table's layout and keys. After an error, GetResult still has the changes.
func (f *Forecast) Plan(ctx context.Context) error {
	f.keyWriter = f.keys.NewWriter()
	return f.table.planChanges(ctx, func(planned *Table, existing *layout, changes []Change, errDrift error) (err error) {
		f.planned, f.result = planned, ForecastResult{Changes: changes}
		if errDrift != nil {
			return errDrift
		}
		for _, c := range planned.spec.Columns {
			f.result.StoredTypes = append(f.result.StoredTypes, existing.getDeclaredType(c.Name))
		}
		l := planned.planLayout(existing, changes)
		planned.layout.Store(l)
		if f.keyColumns = l.key; len(existing.columns) == 0 {
			return nil
		}
		if len(l.key) == 0 {
			if f.keyColumns, err = planned.findUniqueColumns(ctx, l); err != nil {
				return err
			}
		}
		isStored := func(index int) bool { return index < len(existing.columns) }
		if planned.spec.IsRefresh || len(f.keyColumns) == 0 || !isStored(slices.Max(f.keyColumns)) {
			return nil
		}
		return f.addStoredKeys(ctx, l)
	})
}

func (l *layout) getDeclaredType(name string) string {
	if index := l.find(name); index >= 0 {
		return l.columns[index].declared
	}
	return ""
}

// planLayout returns existing after changes. A new or widened column takes every value of its declared type.
func (t *Table) planLayout(existing *layout, changes []Change) *layout {
	columns := slices.Clone(existing.columns)
	newUnlimited := func(name, typeName string, s storage) column {
		c, _, _ := newColumn(name, typeName)
		c.storage, c.bits = s, 64
		return c
	}
	for _, change := range changes {
		switch change.Kind {
		case CreateTable:
			for _, c := range t.spec.Columns {
				columns = append(columns, newUnlimited(c.Name, "", asAnything))
			}
		case AddColumn:
			columns = append(columns, newUnlimited(change.Column, change.NewType, asAnything))
		case RetypeColumn:
			c, s := &columns[existing.find(change.Column)], asAnything
			isText := strings.Contains(change.NewType, "TEXT") || strings.Contains(change.NewType, "CHAR")
			hasTextValues := slices.ContainsFunc(t.spec.Columns, func(d schema.Column) bool { return d.Kind == schema.Text && sameName(d.Name, c.name) })
			if !isText && hasTextValues && c.kind().IsNumber() {
				s = asDecimal
			} else if !isText && hasTextValues && c.kind().IsTime() {
				s = asTimestamp
			}
			*c = newUnlimited(c.name, change.NewType, s)
		}
	}
	l := newLayout(columns)
	l.tableInfo, l.isManaged, l.marks, l.isPlanned = existing.tableInfo, existing.isManaged, existing.marks, true
	for _, name := range t.spec.Key {
		if index := l.find(t.columnName(name)); index >= 0 {
			l.key = append(l.key, index)
		}
	}
	return l
}

// GetResult returns the result, whose counts are complete after Finish.
func (f *Forecast) GetResult() ForecastResult { return f.result }

// Encoder returns an encoder for one worker.
func (f *Forecast) Encoder() plugin.Encoder { return &forecastEncoder{forecast: f} }

type forecastEncoder struct {
	forecast *Forecast
	batch    *Batch
}

func (e *forecastEncoder) Encode(c *plugin.Chunk, row *event.Event) error {
	if len(c.Rows) == 0 {
		e.batch = e.forecast.planned.NewBatch()
		e.batch.Origin = c.Source.Name
	}
	e.batch.Add(row.Fields)
	return nil
}

func (e *forecastEncoder) Seal(c *plugin.Chunk) {
	if len(c.Rows) > 0 {
		e.batch.encode(e.forecast.planned.layout.Load(), true)
		e.forecast.sealed.Store(c, e.batch)
	}
}

// Write rejects the rows that do not fit, and records the keys of the others.
func (f *Forecast) Write(_ context.Context, d *plugin.Delivery) error {
	t := f.planned
	values := make([]string, len(t.layout.Load().columns))
	for _, chunk := range d.Chunks {
		sealed, _ := f.sealed.LoadAndDelete(chunk)
		b := sealed.(*Batch)
		if err := (&commit{batches: []*Batch{b}}).checkTypeErrors(t); err != nil {
			return err
		}
		t.typeErrorCount += int64(len(b.typeErrors))
		for _, rejection := range b.typeErrors {
			chunk.Refuse(rejection.Row, rejection.Reason)
		}
		for i, row := range b.rows {
			if row.to == nil {
				continue
			}
			if reason := splitPlannedRow(values, string(b.data[row.start:row.end]), row.to); reason != "" {
				chunk.Refuse(i, reason)
				continue
			}
			if f.rowCount++; f.OnRow != nil && f.rowCount <= int64(f.MaxRows) {
				f.OnRow(chunk.Rows[i].Offset, f.formatRow(values))
			}
			f.addLoadedKey(values)
		}
	}
	return nil
}

// copyNull is null in the text format of COPY, in which a planned layout encodes rows.
const copyNull = `\N`

var copyUnescaper = strings.NewReplacer(`\\`, `\`, `\t`, "\t", `\n`, "\n", `\r`, "\r")

// splitPlannedRow sets values, by index in the layout. It returns the rejection of a row that lacks a required value.
func splitPlannedRow(values []string, row string, to *target) (rejection string) {
	for i := range values {
		values[i] = copyNull
	}
	row = strings.TrimSuffix(row, "\n")
	for _, index := range to.columns {
		values[index], row, _ = strings.Cut(row, "\t")
	}
	for index, value := range values {
		// An upsert keeps the stored value of a column that the row lacks.
		l := to.layout
		if c := &l.columns[index]; value == copyNull && c.isRequired && !l.hasTriggers && (len(l.key) == 0 || slices.Contains(to.columns, index)) {
			return fmt.Sprintf("the column %q needs a value", c.name)
		}
	}
	return ""
}

func (f *Forecast) formatRow(values []string) []*string {
	l := f.planned.layout.Load()
	formatted := make([]*string, len(f.planned.spec.Columns))
	for i, declared := range f.planned.spec.Columns {
		if index := l.find(declared.Name); index >= 0 && values[index] != copyNull {
			formatted[i] = new(l.columns[index].formatStored(copyUnescaper.Replace(values[index])))
		}
	}
	return formatted
}

// formatStored gives a number the decimals that the column keeps.
func (c *column) formatStored(text string) string {
	if c.storage != asFloat && (c.storage != asDecimal || c.scale == unlimited) || !isNumeral(text) || strings.ContainsAny(text, "eE") {
		return text
	}
	whole, fraction, _ := strings.Cut(text, ".")
	if fraction = strings.TrimRight(fraction, "0"); c.storage == asDecimal {
		fraction += strings.Repeat("0", max(c.scale-len(fraction), 0))
	}
	return strings.TrimSuffix(whole+"."+fraction, ".")
}

// Finish completes the counts.
func (f *Forecast) Finish(ctx context.Context) error {
	if err := f.countKeys(); err != nil {
		return err
	}
	isNewTable := slices.ContainsFunc(f.result.Changes, func(c Change) bool { return c.Kind == CreateTable })
	if !f.table.spec.IsRefresh || isNewTable {
		return nil
	}
	var err error
	if f.result.Deleted, err = f.table.CountRows(ctx, math.MaxInt64); f.result.Deleted == math.MaxInt64 {
		f.result.Deleted = 0 // This user cannot see the rows.
	}
	return err
}

// Close frees the keys.
func (f *Forecast) Close() error {
	f.keys.Close()
	return nil
}
