package sqldb

import (
	"fmt"
	"slices"

	"datastash/internal/base/mem"
	"datastash/internal/format/schema"
)

// encoding is a batch's rows as one layout of the table takes them.
type encoding struct {
	// layout is nil until the rows are encoded.
	layout *layout
	rowWriter
	// columns are the indexes in the layout that the batch has fields for.
	columns []int
	rows    []encodedRow
	// typeErrors are the rows that were refused without asking the server.
	typeErrors []Rejection
	// requiredColumns are the columns to add or widen. The rows cannot be written until
	// that is done, or known to be impossible.
	requiredColumns []schema.Column

	final  bool
	format *schema.Format
	slots  []*value
	listed []int
	fresh  map[int32]*schema.Stats // of the fields that have no column
}

type encodedRow struct {
	start, end int
	// to is nil if the row is refused.
	to *target
}

// target is the columns that some rows fill.
type target struct {
	table      *Table
	layout     *layout
	columns    []int
	wireFormat wireFormat
}

func (t *target) equal(other *target) bool {
	return t == other || t.table == other.table && t.wireFormat == other.wireFormat && slices.Equal(t.columns, other.columns)
}

// Encode does most of the work of writing the rows. Commit would do it too, but
// calling it first lets batches be encoded in parallel.
func (b *Batch) Encode() {
	if l := b.table.layout.Load(); l != nil && l != b.layout {
		b.encode(l, false)
	}
}

// encode refuses what does not fit the layout if it is final, and otherwise
// asks for the changes that would make it fit.
func (b *Batch) encode(l *layout, final bool) {
	b.layout, b.final = l, final || b.table.spec.Fixed
	if b.format = b.table.spec.Format; b.format == nil {
		b.format = new(schema.Format)
	}
	for !b.encodeRows() {
	}
	for i := range b.fields {
		if stats := b.fresh[int32(i)]; stats != nil {
			b.requireColumn(b.fields[i].newName(), stats.Type())
		}
	}
}

func (b *Batch) requireColumn(name string, t schema.Type) {
	if i := slices.IndexFunc(b.requiredColumns, func(c schema.Column) bool { return c.Name == name }); i >= 0 {
		b.requiredColumns[i].Type = schema.Common(b.requiredColumns[i].Type, t)
	} else {
		b.requiredColumns = append(b.requiredColumns, schema.Column{Name: name, Type: t})
	}
}

// bind finds each field's column.
func (b *Batch) bind() {
	b.columns = b.columns[:0]
	slots := map[int]int{}
	for i := range b.fields {
		f := &b.fields[i]
		index := f.find(b.layout)
		if f.slot, f.isIgnored = -1, false; index < 0 {
			continue
		}
		if _, ok := slots[index]; !ok {
			slots[index] = len(b.columns)
			b.columns = append(b.columns, index)
		}
		f.slot, f.verbatim = slots[index], 0
		if c := &b.layout.columns[index]; c.storage == asText && f.declaredKind != schema.Decimal {
			f.verbatim = min(c.bytes, c.chars)
		}
	}
	b.slots = slices.Grow(b.slots[:0], len(b.columns))[:len(b.columns)]
	b.wireFormat = selectWireFormat(b.table.db.address.Dialect, b.layout, b.columns)
}

// encodeRows reports false if it set a field apart, and so must start again.
func (b *Batch) encodeRows() bool {
	b.bind()
	b.data, b.rows, b.typeErrors, b.requiredColumns, b.fresh = b.data[:0], b.rows[:0], nil, nil, nil
	var last *target
	for i := range b.ends {
		start := len(b.data)
		// Most rows are like the one before.
		if last != nil && len(last.columns) == len(b.fields) && b.appendInOrder(b.row(i)) {
			b.rows = append(b.rows, encodedRow{start, len(b.data), last})
			continue
		}
		b.dropRow(start)
		row := b.unpack(b.row(i))
		reason, ok := b.arrange(row)
		if !ok {
			return false
		}
		if reason == "" {
			last = b.targetFor(len(row), last)
			reason = b.appendRow(last)
		}
		if reason == "" {
			b.rows = append(b.rows, encodedRow{start, len(b.data), last})
		} else {
			b.data, b.rows, b.typeErrors = b.data[:start], append(b.rows, encodedRow{}), append(b.typeErrors, Rejection{i, reason})
		}
	}
	return true
}

// appendInOrder encodes a row if each field has a column of its own, and the row
// has them all, in order, and they fit.
func (b *Batch) appendInOrder(packed []byte) bool {
	b.arena.Reset()
	b.startRow(len(b.fields))
	at := 0
	for i := range b.fields {
		if at >= len(packed) {
			return false
		}
		f, size := &b.fields[i], int(packed[at])
		if size > 0 && size < min(f.verbatim, longHeader) {
			b.writeText(mem.String(packed[at+1 : at+1+size]))
			at += 1 + size
			continue
		}
		v, rest := unpackNext(packed[at:], int32(i))
		switch at = len(packed) - len(rest); {
		case int(v.field) != i || v.IsNull() && f.inKey:
			return false
		case v.IsNull():
			b.writeNull()
		case b.appendValue(&b.layout.columns[b.columns[i]], &v) != "":
			return false
		}
	}
	b.endRow()
	return at == len(packed)
}

// arrange puts a row's values in their slots. It reports false if two of them
// mean one column.
func (b *Batch) arrange(row []value) (rejection string, ok bool) {
	if key := b.table.spec.Key; len(key) > 0 && b.keyParts(row) < len(key) {
		return b.noKey(), true
	}
	clear(b.slots)
	for i := range row {
		v := &row[i]
		switch f := &b.fields[v.field]; {
		case f.slot >= 0 && b.slots[f.slot] == nil:
			b.slots[f.slot] = v
		case f.slot >= 0:
			if f.key.String() == b.layout.columns[b.columns[f.slot]].name {
				f = &b.fields[b.slots[f.slot].field]
			}
			if f.apart {
				return fmt.Sprintf("the field %q is there twice", f.key), true
			}
			f.apart = true
			return "", false
		case v.IsNull() || f.isIgnored:
		case len(b.layout.columns) > 0 && b.table.ignores(f.name):
			f.isIgnored = true
			b.table.report(Change{Kind: IgnoredColumn, Column: f.name})
		case b.final:
			rejection = fmt.Sprintf("the table has no column for the field %q, and none can be added", f.key)
		default:
			b.count(v)
		}
	}
	if rejection == "" && len(b.columns) == 0 {
		rejection = "the row has no value"
	}
	return rejection, true
}

func (b *Batch) keyParts(row []value) (n int) {
	for i := range row {
		if b.fields[row[i].field].inKey && !row[i].IsNull() {
			n++
		}
	}
	return n
}

func (b *Batch) noKey() string {
	return "the row lacks a value for its key, " + schema.Postgres.QuoteAll(b.table.spec.Key)
}

// count notes a value whose field needs a new column.
func (b *Batch) count(v *value) {
	if b.fresh == nil {
		b.fresh = map[int32]*schema.Stats{}
	}
	if b.fresh[v.field] == nil {
		b.fresh[v.field] = new(schema.Stats)
	}
	b.fresh[v.field].AddValue(v.Value)
}

// omits reports whether the row's lack of a field must not be written as null,
// because the column has a default, or an upsert is to leave it alone.
func (b *Batch) omits(slot int) bool {
	return b.slots[slot] == nil && (len(b.layout.key) > 0 || b.layout.columns[b.columns[slot]].hasDefault)
}

// targetFor returns the columns that the arranged row fills, as last if they
// are the same.
func (b *Batch) targetFor(fields int, last *target) *target {
	if last != nil && fields == len(b.fields) && len(last.columns) == len(b.columns) {
		return last
	}
	b.listed = b.listed[:0]
	for slot, index := range b.columns {
		if !b.omits(slot) {
			b.listed = append(b.listed, index)
		}
	}
	if last != nil && slices.Equal(b.listed, last.columns) {
		return last
	}
	return &target{b.table, b.layout, slices.Clone(b.listed), b.wireFormat}
}

// appendRow encodes the arranged row, or says why it does not fit.
func (b *Batch) appendRow(to *target) (rejection string) {
	if len(to.columns) == 0 {
		return "the row has no value"
	}
	b.startRow(len(to.columns))
	for slot, v := range b.slots {
		switch {
		case v == nil && b.omits(slot):
		case v == nil || v.IsNull():
			b.writeNull()
		default:
			if text, ok := v.Str(); ok && len(text) < b.fields[v.field].verbatim {
				b.writeText(text)
				continue
			}
			// Continue after a type error, to collect all of the row's requiredColumns.
			if reason := b.appendValue(&b.layout.columns[b.columns[slot]], v); reason != "" && rejection == "" {
				rejection = reason
			}
		}
	}
	b.endRow()
	return rejection
}

func (b *Batch) appendValue(c *column, v *value) (rejection string) {
	f := &b.fields[v.field]
	text, isText := v.Str()
	var cell schema.Cell
	switch {
	case c.kind() == schema.Text:
		if b.layout.isManaged && c.isJSON() && !v.isNested && !(b.table.spec.HasOnlyCells && startsNested(text)) {
			text = b.arena.Keep(v.AppendJSON(b.arena.Buffer(64))) // the string "1" must not become a number
		} else if !isText {
			text = b.text(v.Value)
		} else if f.declaredKind == schema.Decimal && b.format.DecimalComma && b.format.ReadAs(&cell, text, f.declaredKind) {
			text = b.arena.Keep(cell.AppendText(b.arena.Buffer(64)))
		}
		if c.isArray {
			var fits bool
			if text, fits = c.convertArray(text); !fits {
				return c.describeTypeError(text)
			}
		} else if !c.fitText(text) {
			return b.describeTypeError(c, v, schema.Type{Kind: schema.Text, Length: len(text)})
		}
		b.writeText(text)
		return ""
	case !isText:
		cell.SetValue(v.Value)
	case f.declaredKind != schema.Null && f.declaredKind != schema.Text:
		if !b.format.ReadAs(&cell, text, f.declaredKind) {
			return fmt.Sprintf("%v, as the column %q needs", schema.Misfit(text, f.declaredKind), c.name)
		}
	case c.storage == asAnything:
		cell.Kind, cell.Text = schema.Text, text
	case f.declaredKind == schema.Text && b.table.spec.Stats != nil && schema.IsNullMarker(text):
	case c.kind().IsNumber() || !b.format.ReadAs(&cell, text, c.kind()):
		b.format.Read(&cell, text) // strictly, so that 007 does not become 7
	}
	if cell.Kind == schema.Text && c.storage == asDecimal && schema.IsLongInteger(cell.Text) {
		if digits := cell.Text; !b.format.ReadAs(&cell, digits, schema.Decimal) {
			return c.describeTypeError(digits)
		}
	} else if cell.Kind == schema.Text && c.allowsNonFinite && b.writeNonFinite(c, cell.Text) {
		return ""
	}
	switch needs := cell.Type; {
	case cell.Kind == schema.Null && f.inKey:
		return b.noKey()
	case cell.Kind == schema.Null:
		b.writeNull()
	case c.convertCell(&cell):
		b.writeCell(c, &cell)
	default:
		needs.Length = schema.TextLength(v.Value, &cell)
		return b.describeTypeError(c, v, needs)
	}
	return ""
}

// describeTypeError returns why c rejects v, and requires a wider column if that is allowed.
func (b *Batch) describeTypeError(c *column, v *value, needs schema.Type) string {
	if b.layout.isManaged && !b.final && c.getWiderTypeName(b.table.db.address.Dialect, needs) != "" {
		b.requireColumn(c.name, needs)
	}
	return c.describeTypeError(v.String())
}
