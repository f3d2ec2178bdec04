package format

import (
	"maps"
	"slices"
	"strconv"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/format/csv"
)

// Flattening gives each key of a nested object a field of its own, such as buyer_name. Arrays stay whole.
// Its lists come from the first rows, so that rows which lack some keys get the same names as the others.
type Flattening struct {
	// Parents are the names that hold objects. A null or an empty object there gives no field.
	Parents []string `json:"parents,omitempty"`
	// Reserved are top-level keys that a nested key's name equals. The nested one gets a suffix.
	Reserved []string `json:"reserved,omitempty"`
	// TextKey, if set, is the nested key that takes the name of its parent.
	TextKey string `json:"text_key,omitempty"`
}

// DecodeSample returns the rows among the complete records of text, which is the start of a reader's content.
func DecodeSample(reader Reader, text string, isComplete bool) (rows []*event.Event) {
	const maxRows = 1000
	decode, batch := reader.NewDecoder(), new(event.Batch)
	ends, start := reader.NewCutter().Cut(nil, text, isComplete), int32(0)
	for _, end := range ends[:min(len(ends), maxRows)] {
		if e := batch.NewEvent(); decode(e, text[start:end]) == nil {
			rows = append(rows, e)
		}
		start = end
	}
	return rows
}

// NewFlattening returns the Flattening for a table that starts with the rows of sample.
func NewFlattening(sample []*event.Event, textKey string) *Flattening {
	parents, topNames, nestedNames := map[string]bool{}, map[string]bool{}, map[string]bool{}
	var visit func(prefix string, fields []event.Field, names map[string]bool)
	visit = func(prefix string, fields []event.Field, names map[string]bool) {
		for _, field := range fields {
			if name := prefix + field.Key.String(); len(field.Value.Fields()) > 0 {
				parents[name] = true
				visit(name+"_", field.Value.Fields(), nestedNames)
			} else {
				names[name] = true
			}
		}
	}
	for _, row := range sample {
		visit("", row.Fields, topNames)
	}
	maps.DeleteFunc(topNames, func(name string, _ bool) bool { return !nestedNames[name] })
	return &Flattening{Parents: slices.Sorted(maps.Keys(parents)), Reserved: slices.Sorted(maps.Keys(topNames)), TextKey: textKey}
}

// Wrap returns decode with its rows flattened. f may be nil, for no change.
func (f *Flattening) Wrap(decode Decoder) Decoder {
	if f == nil {
		return decode
	}
	state := &flattener{Flattening: f, lastRows: map[event.Key]int64{}}
	return func(e *event.Event, record string) *RowIssue {
		issue := decode(e, record)
		if issue == nil {
			state.flattenRow(e)
		}
		return issue
	}
}

// flattener is one goroutine's use of a Flattening.
type flattener struct {
	*Flattening
	source []event.Field
	name   []byte
	// lastRows has, for each key, the rowNumber at which it was last taken.
	lastRows  map[event.Key]int64
	rowNumber int64
}

func (f *flattener) flattenRow(e *event.Event) {
	if f.rowNumber++; len(f.lastRows) > 2*csv.MaxColumns {
		clear(f.lastRows)
	}
	f.source, e.Fields = append(f.source[:0], e.Fields...), e.Fields[:0]
	for _, field := range f.source {
		if len(field.Value.Fields()) == 0 {
			f.lastRows[field.Key] = f.rowNumber
		}
	}
	for _, field := range f.source {
		if nested := field.Value.Fields(); len(nested) > 0 {
			f.name = append(f.name[:0], field.Key.String()...)
			f.appendNested(e, nested)
		} else if !f.isEmptyParent(field.Key.String(), field.Value) {
			e.Append(field.Key, field.Value)
		}
	}
}

func (f *flattener) isEmptyParent(name string, value event.Value) bool {
	if !value.IsNull() && value.Kind() != event.KindObject {
		return false
	}
	_, isParent := slices.BinarySearch(f.Parents, name)
	return isParent
}

// appendNested adds the fields of the object whose name is f.name.
func (f *flattener) appendNested(e *event.Event, fields []event.Field) {
	size := len(f.name)
	for _, field := range fields {
		nested := field.Value.Fields()
		if f.name = f.name[:size]; f.TextKey == "" || field.Key.String() != f.TextKey || len(nested) > 0 {
			f.name = append(append(f.name, '_'), field.Key.String()...)
		}
		if len(nested) > 0 {
			f.appendNested(e, nested)
		} else if !f.isEmptyParent(mem.String(f.name), field.Value) {
			e.Append(f.claimKey(e.Batch()), field.Value)
		}
	}
}

// claimKey returns the key of f.name, with a suffix such as _2 if that name is taken.
func (f *flattener) claimKey(b *event.Batch) event.Key {
	size := len(f.name)
	for number := int64(2); ; number++ {
		key := b.Key(mem.String(f.name))
		if _, isReserved := slices.BinarySearch(f.Reserved, key.String()); !isReserved && f.lastRows[key] != f.rowNumber {
			f.lastRows[key] = f.rowNumber
			return key
		}
		f.name = strconv.AppendInt(append(f.name[:size], '_'), number, 10)
	}
}
