package tableschema

import (
	"bytes"
	"encoding/json"
	"math/bits"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/format/schema"
)

// candidates are the notations that a column is tried in, the preferred first. There are at most 64.
var candidates = listCandidates()

func listCandidates() []notation {
	all := []notation{
		{fieldType: typeString}, {fieldType: typeBoolean}, {fieldType: typeInteger}, {fieldType: typeNumber},
		{fieldType: typeNumber, groupChar: ","}, {fieldType: typeNumber, decimalChar: ","}, {fieldType: typeNumber, decimalChar: ",", groupChar: "."},
		{fieldType: typeDate}, {fieldType: typeDatetime}, {fieldType: typeObject}, {fieldType: typeArray},
	}
	dates := []string{"%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y", "%Y%m%d"}
	for _, date := range dates {
		all = append(all, notation{fieldType: typeDate, format: date},
			notation{fieldType: typeDatetime, format: date + " %H:%M:%S"}, notation{fieldType: typeDatetime, format: date + " %H:%M"})
	}
	return append(all, notation{fieldType: typeDatetime, format: "%Y-%m-%dT%H:%M"})
}

// maxMarkers bounds the missing values that are inferred for a column.
const maxMarkers = 20

// Inference finds the notations that all values of a column have. The zero Inference has seen no value.
type Inference struct {
	// excluded has a bit for each of the candidates.
	excluded uint64
	// markers are the texts, besides "", that are null unless the column is text.
	markers []string
}

// Add tries a value of a source whose reader goes by cellFormat. b holds temporary values.
func (in *Inference) Add(source event.Value, hasTextCells bool, cellFormat *schema.Format, b *event.Batch) {
	text, isText := source.Str()
	if source.IsNull() || isText && text == "" {
		return
	}
	if isText && hasTextCells && (schema.IsNullMarker(text) || strings.TrimSpace(text) == "") && in.addMarker(text) {
		return
	}
	var v value
	for remaining := ^in.excluded & (1<<len(candidates) - 1); remaining != 0; remaining &= remaining - 1 {
		index := bits.TrailingZeros64(remaining)
		n := &candidates[index]
		fits := !isText && n.castValue(&v, source, b)
		if isText && (hasTextCells || n.fieldType == typeString || n.fieldType.isTemporal()) && n.fieldType < typeObject {
			fits = n.castText(&v, text, b) && isSameReading(&v, text, cellFormat)
		}
		if !fits {
			in.excluded |= 1 << index
		}
	}
}

// isSameReading reports whether cellFormat, if it reads text at all, agrees with v.
func isSameReading(v *value, text string, cellFormat *schema.Format) bool {
	var cell schema.Cell
	return v.Kind == schema.Text || !cellFormat.ReadAs(&cell, text, v.Kind) || compareCells(&v.Cell, &cell) == 0
}

func (in *Inference) addMarker(text string) bool {
	if slices.Contains(in.markers, text) {
		return true
	} else if len(in.markers) == maxMarkers {
		return false
	}
	in.markers = append(in.markers, strings.Clone(text))
	return true
}

// Merge adds the values that other has seen.
func (in *Inference) Merge(other *Inference) {
	in.excluded |= other.excluded
	in.markers = append(in.markers, other.markers...)
	slices.Sort(in.markers)
	in.markers = slices.Compact(in.markers)
}

// FieldDescriptor is a field as Descriptor writes it.
type FieldDescriptor struct {
	Name          string   `json:"name"`
	Type          string   `json:"type"`
	Format        string   `json:"format,omitempty"`
	DecimalChar   string   `json:"decimalChar,omitempty"`
	GroupChar     string   `json:"groupChar,omitempty"`
	MissingValues []string `json:"missingValues,omitempty"`
}

// DescribeField returns the field that every value satisfies: one of the inferred kind if its notation has a name in the standard, and else text.
func (in *Inference) DescribeField(name string, kind schema.Kind) FieldDescriptor {
	for _, expected := range []schema.Kind{kind, schema.Text} {
		for i := 0; i < len(candidates) && kind != schema.Null; i++ {
			f := Field{notation: candidates[i]}
			if in.excluded>>i&1 != 0 || f.Kind() != expected && (f.Kind() != schema.Decimal || expected != schema.Integer) {
				continue
			}
			d := FieldDescriptor{Name: name, Type: typeNames[f.fieldType], Format: f.format, DecimalChar: f.decimalChar, GroupChar: f.groupChar}
			if expected != schema.Text && len(in.markers) > 0 {
				d.MissingValues = append([]string{""}, slices.Sorted(slices.Values(in.markers))...)
			}
			return d
		}
	}
	return FieldDescriptor{Name: name, Type: typeNames[typeAny]}
}

// Descriptor is a Table Schema to be written.
type Descriptor struct {
	Fields []FieldDescriptor
	// IsReordered is set if some source has the columns in another order, and IsIncomplete if one lacks some.
	IsReordered, IsIncomplete bool
}

// FormatJSON returns the descriptor with one field on each line.
func (d *Descriptor) FormatJSON() []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	out.WriteString("{\n")
	if d.IsIncomplete {
		out.WriteString(`  "fieldsMatch": "` + matchSuperset + "\",\n")
	} else if d.IsReordered {
		out.WriteString(`  "fieldsMatch": "` + matchEqual + "\",\n")
	}
	out.WriteString(`  "fields": [`)
	for i, field := range d.Fields {
		if i > 0 {
			out.WriteByte(',')
		}
		out.WriteString("\n    ")
		encoder.Encode(field) // strings cannot fail
		out.Truncate(out.Len() - 1)
	}
	out.WriteString("\n  ]\n}\n")
	return out.Bytes()
}
