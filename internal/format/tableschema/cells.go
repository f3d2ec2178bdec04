package tableschema

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"datastash/internal/base/regex"
	"datastash/internal/format"
	"datastash/internal/format/schema"
)

// fastPath is a test that accepts the usual valid cells of a field. CheckText decides on all others.
type fastPath uint8

const (
	noFastPath fastPath = iota
	acceptText
	acceptEnum
	acceptFixedPattern
	acceptInteger
	acceptNumber
)

func (f *fieldState) chooseFastPath(isInKey bool) fastPath {
	isNumber := f.decimalChar == "" && f.groupChar == "" && f.enum == nil
	switch {
	case !f.missesOnlyEmpty:
	case f.fieldType == typeInteger && isNumber:
		return acceptInteger
	case f.fieldType == typeNumber && isNumber:
		return acceptNumber
	case isInKey:
	case f.isPlainText:
		return acceptText
	case f.fieldType != typeString || f.format != "" || f.minLength > 0 || f.maxLength >= 0:
	case f.pattern == nil:
		return acceptEnum
	case f.enum == nil && f.fixedPattern != nil:
		return acceptFixedPattern
	}
	return noFastPath
}

// CheckColumn is CheckText for one cell of each of rows, which have one width. numbers is empty, or has all their
// cells as read with a decimal point. It calls report with each violation, and returns the length of the longest cell.
// Only a field that is in a key is left with its last value.
func (c *Checker) CheckColumn(index int, rows []format.Row, column int, numbers []schema.Packed, report func(row *format.Row, fieldIndex int, rule Rule)) (maxLength int) {
	f := &c.fields[index]
	for i := 0; i < len(rows); i++ {
		i, maxLength = f.skipValidCells(rows, i, column, numbers, maxLength)
		if i == len(rows) {
			break
		}
		text := rows[i].Cells[column].Text
		maxLength = max(maxLength, len(text))
		if rule := c.CheckText(index, text); rule != "" {
			report(&rows[i], index, rule)
		}
	}
	return maxLength
}

// skipValidCells returns the index of the first row from start on that the fastPath does not accept, and updates maxLength.
func (f *fieldState) skipValidCells(rows []format.Row, start, column int, numbers []schema.Packed, maxLength int) (int, int) {
	i := start
	switch f.fastPath {
	case acceptText:
		for ; i < len(rows) && rows[i].Cells[column].Text != ""; i++ {
			maxLength = max(maxLength, len(rows[i].Cells[column].Text))
		}
	case acceptEnum:
		for ; i < len(rows) && rows[i].Cells[column].Text != "" && f.enum.contains(rows[i].Cells[column].Text); i++ {
			maxLength = max(maxLength, len(rows[i].Cells[column].Text))
		}
	case acceptFixedPattern:
		for ; i < len(rows) && f.fixedPattern.matches(rows[i].Cells[column].Text); i++ {
			maxLength = max(maxLength, len(f.fixedPattern))
		}
	case acceptInteger, acceptNumber:
		kind, width := f.Kind(), len(rows[i].Cells)
		for ; i < len(rows) && i*width+column < len(numbers) && numbers[i*width+column] != 0; i++ {
			digits, scale := numbers[i*width+column].Unpack()
			if f.value.setShortNumber(kind, digits, scale); scale > 0 && kind == schema.Integer || f.findViolatedBound() != "" {
				break
			}
			f.text = rows[i].Cells[column].Text
			maxLength = max(maxLength, len(f.text))
		}
	}
	return i, maxLength
}

// fixedPattern is a pattern whose matches all have one length, as the ASCII characters that each position allows.
type fixedPattern []*[256]bool

// atomPattern matches a literal, a dot or a simple class, and an optional exact count.
var atomPattern = regexp.MustCompile(`^([^\\\[\](){}|*+?^$]|\\[dwsDWS[:punct:]]|\[[^\\\[\]]+\])(?:\{(\d{1,2})\})?`)

// compileFixedPattern returns nil if pattern, which is valid, is not a short sequence of atoms.
func compileFixedPattern(pattern string) (fixed fixedPattern) {
	const maxLength = 64
	for rest := strings.TrimPrefix(pattern, "^"); rest != "" && rest != "$"; {
		match := atomPattern.FindStringSubmatch(rest)
		if match == nil || len(fixed) > maxLength {
			return nil
		}
		atom, err := regex.Compile(`\A(?u:` + match[1] + `)\z`)
		if err != nil {
			return nil
		}
		allowed := new([256]bool)
		for r := range rune(utf8.RuneSelf) {
			allowed[r], _ = atom.Match(string(r))
		}
		count := 1
		if match[2] != "" {
			count, _ = strconv.Atoi(match[2])
		}
		for range count {
			fixed = append(fixed, allowed)
		}
		rest = rest[len(match[0]):]
	}
	return fixed
}

// matches may report false for text that matches, but is empty or not ASCII.
func (p fixedPattern) matches(text string) bool {
	if len(text) != len(p) || text == "" {
		return false
	}
	for i, allowed := range p {
		if !allowed[text[i]] {
			return false
		}
	}
	return true
}
