package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/format/schema"
)

const nullCell = `\N`

// textList holds the text of each value of a page or a dictionary.
type textList struct {
	data    []byte
	offsets []uint32
	// ownData and ownOffsets are reused. data and offsets are those, or the page's.
	ownData    []byte
	ownOffsets []uint32
	// nanFlags marks the values that are NaN. It is empty if none is.
	nanFlags []bool
	scratch  []byte
}

// fill converts count values of leaf: to JSON if the leaf is in a nested value, and else to cells.
func (l *textList) fill(leaf *node, values encoding.Values, count int) {
	t := &leaf.valueType
	data, offsets := values.Data()
	l.nanFlags = l.nanFlags[:0]
	if t.appendText == nil && t.width == 0 && !leaf.isInJSON && !hasSpecialByte(data) {
		l.data, l.offsets = data, offsets
		return
	}
	out, ends := l.ownData[:0], append(l.ownOffsets[:0], 0)
	isDirect, isBoolean := !leaf.isInJSON && !t.needsEscapes, values.Kind() == encoding.Boolean
	bits := []byte{0, 1}
	for i := range count {
		var value []byte
		switch {
		case isBoolean:
			value = bits[data[i/8]>>(i%8)&1:][:1]
		case t.width == 0:
			value = data[offsets[i]:offsets[i+1]]
		default:
			value = data[i*t.width:][:t.width]
		}
		start := len(out)
		if isDirect {
			out = t.appendText(out, value)
		} else {
			out = l.appendEncoded(out, leaf, value)
		}
		if len(out) == start && t.Kind == schema.Decimal {
			out = l.appendNaN(out, leaf, i, count)
		}
		ends = append(ends, uint32(len(out)))
	}
	l.data, l.offsets, l.ownData, l.ownOffsets = out, ends, out, ends
}

func (l *textList) appendEncoded(dst []byte, leaf *node, value []byte) []byte {
	t := &leaf.valueType
	if t.appendText != nil {
		l.scratch = t.appendText(l.scratch[:0], value)
		value = l.scratch
	}
	switch {
	case !leaf.isInJSON:
		return appendEscaped(dst, value)
	case t.Kind == schema.Boolean, t.Kind.IsNumber() && !bytes.HasSuffix(value, []byte("Infinity")):
		return append(dst, value...)
	}
	return event.AppendJSONString(dst, mem.String(value))
}

// appendNaN writes null for the value at index.
func (l *textList) appendNaN(dst []byte, leaf *node, index, count int) []byte {
	if len(l.nanFlags) == 0 {
		l.nanFlags = append(l.nanFlags, make([]bool, count)...)
	}
	l.nanFlags[index] = true
	if leaf.isInJSON {
		return append(dst, "null"...)
	}
	return append(dst, nullCell...)
}

func hasSpecialByte(data []byte) bool {
	for _, special := range []byte(specialBytes) {
		if bytes.IndexByte(data, special) >= 0 {
			return true
		}
	}
	return false
}

// cursor reads the values of one leaf in one row group.
type cursor struct {
	// texts are those of the page, or of the dictionary if the page has indexes into that.
	texts   *textList
	indexes []int32
	// A page has entryCount entries. Its levels are empty if all are equal.
	definitionLevels, repetitionLevels []byte
	entryIndex, entryCount, valueIndex int

	leaf                       *node
	pages                      parquet.Pages
	page                       parquet.Page
	dictionary                 parquet.Dictionary
	pageTexts, dictionaryTexts textList
	nanCount                   int64
}

func (c *cursor) close() {
	parquet.Release(c.page)
	c.page = nil
	c.pages.Close() // it was only read
}

// hasEntry reports whether an entry is left, after reading another page if need be.
func (c *cursor) hasEntry() (bool, error) {
	for c.entryIndex == c.entryCount {
		parquet.Release(c.page)
		var err error
		if c.page, err = c.pages.ReadPage(); err == io.EOF {
			return false, nil
		} else if err != nil {
			return false, fmt.Errorf("column %q: %w", c.leaf.name, err)
		}
		c.startPage()
	}
	return true, nil
}

var errTooFewValues = errors.New("it has fewer values than rows")

// requireEntry is hasEntry for an entry that must exist.
func (c *cursor) requireEntry() error {
	isFound, err := c.hasEntry()
	if !isFound && err == nil {
		return fmt.Errorf("column %q: %w", c.leaf.name, errTooFewValues)
	}
	return err
}

func (c *cursor) startPage() {
	page := c.page
	c.entryIndex, c.entryCount, c.valueIndex = 0, int(page.NumValues()), 0
	c.definitionLevels, c.repetitionLevels = page.DefinitionLevels(), page.RepetitionLevels()
	valueCount := c.entryCount - int(page.NumNulls())
	if valueCount == c.entryCount {
		c.definitionLevels = nil
	}
	values, dictionary := page.Data(), page.Dictionary()
	if dictionary == nil {
		c.texts, c.indexes = &c.pageTexts, nil
		c.texts.fill(c.leaf, values, valueCount)
		for _, isNaN := range c.texts.nanFlags {
			c.countNaN(isNaN)
		}
		return
	}
	c.texts, c.indexes = &c.dictionaryTexts, values.Int32()
	if dictionary != c.dictionary {
		c.dictionary = dictionary
		c.texts.fill(c.leaf, dictionary.Page().Data(), dictionary.Len())
	}
	for i := 0; i < len(c.indexes) && len(c.texts.nanFlags) > 0; i++ {
		c.countNaN(c.texts.nanFlags[c.indexes[i]])
	}
}

func (c *cursor) countNaN(isNaN bool) {
	if isNaN {
		c.nanCount++
	}
}

// isDefined reports whether the current entry has at least the definition level of n.
func (c *cursor) isDefined(n *node) bool {
	return len(c.definitionLevels) == 0 || c.definitionLevels[c.entryIndex] >= n.definitionLevel
}

// takeText returns the text of the current entry, which is not null, and advances.
func (c *cursor) takeText() []byte {
	index := c.valueIndex
	if c.indexes != nil {
		index = int(c.indexes[index])
	}
	c.entryIndex++
	c.valueIndex++
	return c.texts.data[c.texts.offsets[index]:c.texts.offsets[index+1]]
}
