package sqldb

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"datastash/internal/base/keyset"
	"datastash/internal/format/schema"
)

// The values of keyset.Position.Source in a Forecast. Each loaded key is added twice: as
// loadedKey it meets the stored ones, and as isolatedKey only the other loaded ones.
const (
	storedKey = iota
	loadedKey
	isolatedKey
)

// findUniqueColumns returns the indexes in l of the first unique index whose columns are all in Spec.Columns.
func (t *Table) findUniqueColumns(ctx context.Context, l *layout) ([]int, error) {
	uniqueKeys, err := t.db.conn.uniqueKeys(ctx, t)
	for _, names := range uniqueKeys {
		var indexes []int
		for _, name := range names {
			index := l.find(name)
			if index >= 0 && slices.ContainsFunc(t.spec.Columns, func(c schema.Column) bool { return l.find(c.Name) == index }) {
				indexes = append(indexes, index)
			}
		}
		if len(indexes) == len(names) {
			return indexes, nil
		}
	}
	return nil, err
}

// storedKeyReader is the Rows that adds a table's keys to a Forecast.
type storedKeyReader struct {
	*Forecast
	layout *layout
	key    []byte
	count  int64
}

// addStoredKeys adds none if this user may only write the table, and all rows then count as inserted.
func (f *Forecast) addStoredKeys(ctx context.Context, l *layout) error {
	t := f.planned
	sql := "SELECT " + t.db.address.Dialect.QuoteAll(l.names(f.keyColumns)) + " FROM " + t.name
	err := t.db.conn.read(ctx, sql, nil, &storedKeyReader{Forecast: f, layout: l})
	if err != nil && ctx.Err() == nil && t.db.conn.classifyError(err) != errorTransient {
		t.getLogger().Warn(fmt.Sprintf("table %s: its keys cannot be read, so all rows count as inserted: %v", t.getDisplayName(), err))
		return nil
	}
	return err
}

// Start discards the keys of an earlier attempt.
func (r *storedKeyReader) Start([]string) error {
	r.keys.Close()
	r.keys = keyset.Set{}
	r.keyWriter = r.keys.NewWriter()
	return nil
}

func (r *storedKeyReader) Row(row []Datum) error {
	r.key = append(r.key[:0], storedKey)
	for i, datum := range row {
		if datum.ValueType == TypeNull {
			return nil
		}
		r.key = appendKeyPart(r.key, r.getKeyKind(r.layout, r.keyColumns[i]), string(datum.Text))
	}
	r.count++
	r.keyWriter.Add(r.key, keyset.Position{Source: storedKey, Offset: r.count})
	return nil
}

// getKeyKind returns the kind as which the column at index compares its values.
func (f *Forecast) getKeyKind(l *layout, index int) schema.Kind {
	c := &l.columns[index]
	for i := 0; c.storage == asAnything && i < len(f.planned.spec.Columns); i++ {
		if declared := &f.planned.spec.Columns[i]; l.find(declared.Name) == index {
			return declared.Kind
		}
	}
	return c.kind()
}

func (f *Forecast) addLoadedKey(values []string) {
	if len(f.keyColumns) == 0 {
		return
	}
	l, key := f.planned.layout.Load(), append(make([]byte, 0, 64), storedKey)
	for _, index := range f.keyColumns {
		if values[index] == copyNull {
			return
		}
		key = appendKeyPart(key, f.getKeyKind(l, index), copyUnescaper.Replace(values[index]))
	}
	f.keyWriter.Add(key, keyset.Position{Source: loadedKey, Offset: f.rowCount})
	key[0] = isolatedKey
	f.keyWriter.Add(key, keyset.Position{Source: isolatedKey, Offset: f.rowCount})
}

// appendKeyPart appends the same bytes for all spellings of one value of kind.
func appendKeyPart(key []byte, kind schema.Kind, text string) []byte {
	var cell schema.Cell
	switch {
	case kind == schema.Boolean:
		text = fmt.Sprint(isTrue(text[:min(len(text), 1)]))
	case kind.IsNumber() && strings.Contains(text, ".") && !strings.ContainsAny(text, "eE"):
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	case kind.IsTime() && new(schema.Format).ReadAs(&cell, text, schema.Timestamp):
		text = fmt.Sprint(cell.N, cell.Nanos)
	}
	return append(binary.AppendUvarint(key, uint64(len(text))), text...)
}

// countKeys sets the counts of the result.
func (f *Forecast) countKeys() error {
	var counts [isolatedKey + 1]int64
	if err := f.keys.VisitDuplicates(func(duplicate, _ keyset.Position) { counts[duplicate.Source]++ }); err != nil {
		return err
	}
	t, result := f.planned, &f.result
	result.Inserted = f.rowCount - counts[loadedKey]
	if len(t.spec.Key) == 0 {
		result.Conflicts = counts[loadedKey]
		return nil
	}
	result.Replaced, result.RepeatedKeys = counts[loadedKey], counts[isolatedKey]
	if counts[storedKey] > 0 {
		return failf("%s cannot be the key of the table %q, because some of its rows share one; remove those first", strings.Join(t.spec.Key, ", "), t.getDisplayName())
	}
	return nil
}
