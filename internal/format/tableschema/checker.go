package tableschema

import (
	"encoding/binary"
	"slices"

	"datastash/event"
	"datastash/internal/base/keyset"
	"datastash/internal/base/mem"
	"datastash/internal/base/regex"
	"datastash/internal/format"
	"datastash/internal/format/schema"
)

// Source says how a source writes its values.
type Source struct {
	// HasTextCells is set if all values are text, so that an empty cell is "" and not null.
	HasTextCells bool
	// IsBinary is set if the reader writes typed values in the default notation, whatever the field's.
	IsBinary bool
	// Nulls are missing values of every field, besides the schema's.
	Nulls []string
}

// NewSource describes a table in the format called formatName.
func NewSource(formatName string, description *format.Description, nulls []string) Source {
	f := format.Lookup(formatName)
	return Source{HasTextCells: description.TextCells, IsBinary: f != nil && f.Priority < format.TextPriority, Nulls: nulls}
}

// Checker checks one row after another, for one goroutine. Check every field of a row, and then ask for its keys and values.
type Checker struct {
	// Batch holds converted values. The caller sets it, and resets it between rows or blocks.
	Batch *event.Batch

	schema *Schema
	source Source
	fields []fieldState
	key    []byte
}

// fieldState is a field's value in the current row.
type fieldState struct {
	*Field
	// isPlainText is set if any text that is not missing is valid, and missesOnlyEmpty if only "" is missing.
	isPlainText, missesOnlyEmpty bool
	fastPath                     fastPath
	nulls                        []string
	finder                       *regex.Finder
	value                        value
	// text is the value as written.
	text      string
	nullCount int64
}

// NewChecker returns a checker for the rows of source.
func (s *Schema) NewChecker(source Source) *Checker {
	c := &Checker{Batch: new(event.Batch), schema: s, source: source, fields: make([]fieldState, len(s.Fields)), key: make([]byte, 0, 128)}
	for i, f := range s.Fields {
		state := &c.fields[i]
		state.Field, state.nulls = f, f.missingValues
		if len(source.Nulls) > 0 {
			state.nulls = slices.Concat(f.missingValues, source.Nulls)
		}
		state.missesOnlyEmpty = slices.Equal(state.nulls, []string{""})
		state.isPlainText = f.fieldType <= typeString && f.format == "" && f.enum == nil && f.pattern == nil && f.minLength == 0 && f.maxLength < 0
		state.fastPath = state.chooseFastPath(s.IsInKey(i))
		if f.pattern != nil {
			state.finder = f.pattern.NewFinder()
		}
	}
	return c
}

// CheckText checks a cell of the field at index. It returns the first rule that the cell violates, or "".
func (c *Checker) CheckText(index int, text string) Rule {
	f := &c.fields[index]
	f.text = text
	switch {
	case f.isMissing(text):
		return c.CheckMissing(index)
	case f.isPlainText:
		f.value.setText(text)
		return ""
	case c.source.IsBinary && f.castDefault(&f.value, text, c.Batch), f.castText(&f.value, text, c.Batch):
		return c.checkConstraints(f)
	}
	f.value.Kind = schema.Null
	return RuleType
}

func (f *fieldState) isMissing(text string) bool {
	if f.missesOnlyEmpty {
		return text == ""
	}
	return slices.Contains(f.nulls, text)
}

// CheckValue is CheckText for a value of an event.
func (c *Checker) CheckValue(index int, v event.Value) Rule {
	f := &c.fields[index]
	if text, isText := v.Str(); isText || v.IsNull() && c.source.HasTextCells {
		return c.CheckText(index, text)
	} else if v.IsNull() {
		return c.CheckMissing(index)
	}
	f.text = c.Batch.Text(v)
	switch {
	case f.isMissing(f.text) && f.text != "":
		return c.CheckMissing(index)
	case f.castValue(&f.value, v, c.Batch):
		return c.checkConstraints(f)
	case c.source.HasTextCells: // a filter has converted the cell
		return c.CheckText(index, f.text)
	}
	f.value.Kind = schema.Null
	return RuleType
}

// CheckMissing is CheckText for a row that lacks the field.
func (c *Checker) CheckMissing(index int) Rule {
	f := &c.fields[index]
	f.value.Kind = schema.Null
	f.nullCount++
	if f.isRequired {
		return RuleRequired
	}
	return ""
}

func (f *fieldState) findViolatedBound() Rule {
	for i := range f.bounds {
		if b := &f.bounds[i]; !f.value.isWithin(b) {
			return b.rule
		}
	}
	return ""
}

func (c *Checker) checkConstraints(f *fieldState) Rule {
	v := &f.value
	if rule := f.findViolatedBound(); rule != "" {
		return rule
	}
	if f.minLength > 0 || f.maxLength >= 0 {
		if length := v.countLength(); length < f.minLength {
			return RuleMinLength
		} else if length > f.maxLength && f.maxLength >= 0 {
			return RuleMaxLength
		}
	}
	if f.finder != nil && !f.fixedPattern.matches(v.Text) {
		if match, _ := f.finder.Find(v.Text); match == nil { // also after a timeout
			return RulePattern
		}
	}
	if f.enum == nil {
		return ""
	}
	key := v.Text
	if f.fieldType != typeString {
		c.key = v.appendKey(c.key[:0])
		key = mem.String(c.key)
	}
	if f.enum.contains(key) || f.fieldType == typeAny && v.nested.IsNull() && c.source.HasTextCells && slices.Contains(f.enumTexts, schema.Excerpt(v.Text)) {
		return ""
	}
	return f.enumRule
}

// AddKeys adds the row's keys to w, even if it has a violation. A key with a value that is missing
// or has no type is left out, as in SQL. position.Index numbers the rows that share an offset; see SplitIndex.
func (c *Checker) AddKeys(w *keyset.Writer, position keyset.Position) {
	position.Index *= maxKeys
nextKey:
	for keyIndex := range c.schema.Keys {
		key := binary.LittleEndian.AppendUint64(c.key[:0], uint64(keyIndex)) // whole words are hashed sooner after they are written
		for _, index := range c.schema.Keys[keyIndex].Fields {
			v := &c.fields[index].value
			if v.Kind == schema.Null {
				continue nextKey
			}
			key = v.appendKey(key)
		}
		c.key = key
		w.Add(key, keyset.Position{Source: position.Source, Offset: position.Offset, Index: position.Index + uint32(keyIndex)})
	}
}

// SplitIndex returns the Index that AddKeys was given, and the index in Schema.Keys, of a position that it added.
func SplitIndex(position keyset.Position) (rowIndex, keyIndex int) {
	return int(position.Index / maxKeys), int(position.Index % maxKeys)
}

// GetValue returns the logical value of a field that has no violation. It lives as long as Batch.
func (c *Checker) GetValue(index int) event.Value {
	f := &c.fields[index]
	return f.convertValue(&f.value, c.Batch)
}

// GetNullCount returns how many values of the field at index have been missing.
func (c *Checker) GetNullCount(index int) int64 { return c.fields[index].nullCount }

// CheckProperty is CheckValue for the result of event.Object.Lookup.
func (c *Checker) CheckProperty(index int, v *event.Value) Rule {
	if v == nil {
		return c.CheckMissing(index)
	}
	return c.CheckValue(index, *v)
}
