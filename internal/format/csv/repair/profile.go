package repair

import (
	"strconv"
	"strings"
	"unicode"

	"datastash/internal/format/csv"
	"datastash/internal/format/csv/sniff"
	"datastash/internal/format/schema"
)

// implausible is the cost of a cell that its column gives no reason to expect.
const implausible = 10

// profile is what the valid rows hold in one column.
type profile struct {
	filled, empty int
	values        map[string]bool
	// shapes holds each value's shape at every precision.
	shapes     map[string]bool
	kindCounts map[sniff.Kind]int
	// minNumber and maxNumber bound the values that are plain numbers.
	minNumber, maxNumber float64
	numbers              int
	// hasDelimiter says that some value holds the delimiter.
	hasDelimiter bool
	// kind is that of the column, and typeName its name in messages, or empty for text. Only a Diagnoser sets them.
	kind     sniff.Kind
	typeName string
}

func newProfiles(width int, rows [][]string, delimiter string) []profile {
	profiles := make([]profile, width)
	for _, row := range rows {
		for i, text := range row {
			profiles[i].learn(text)
			profiles[i].hasDelimiter = profiles[i].hasDelimiter || strings.Contains(text, delimiter)
		}
	}
	return profiles
}

func (c *profile) setType(t schema.Type) {
	switch c.typeName = t.String(); {
	case t.Kind.IsNumber():
		c.kind = sniff.Number
	case t.Kind.IsTime():
		c.kind = sniff.KindDateTime
	case t.Kind == schema.Boolean:
		c.kind = sniff.Truth
	default:
		c.typeName = map[sniff.Kind]string{sniff.Number: "number", sniff.KindDateTime: "date", sniff.Truth: "yes or no", sniff.Address: "address"}[c.kind]
	}
}

func (c *profile) learn(text string) {
	if text = strings.TrimSpace(unquoted(text)); text == "" {
		c.empty++
		return
	}
	if c.filled++; c.values == nil {
		c.values, c.shapes, c.kindCounts = map[string]bool{}, map[string]bool{}, map[sniff.Kind]int{}
	}
	c.values[text] = true
	c.kindCounts[sniff.KindOf(text)]++
	for precision := range shapeWords + 1 {
		c.shapes[getShape(text, precision)] = true
	}
	if n, err := strconv.ParseFloat(text, 64); err == nil {
		if c.numbers++; c.numbers == 1 {
			c.minNumber, c.maxNumber = n, n
		}
		c.minNumber, c.maxNumber = min(c.minNumber, n), max(c.maxNumber, n)
	}
}

// cost says how surprising a value would be, from 0 to implausible.
func (c *profile) cost(text string) int {
	if text == "" {
		if c.empty > 0 {
			return 0
		}
		return implausible
	}
	if c.values[text] {
		return 0
	}
	cost := 0
	switch kind := sniff.KindOf(text); {
	case c.shapes[getShape(text, shapeExact)]:
		cost = 1
	case c.shapes[getShape(text, shapeLoose)]:
		cost = 3
	case kind == sniff.Number && strings.Contains(text, ","):
		return implausible // as likely two numbers as one
	case c.kindCounts[kind] > 0 || kind == sniff.Code && c.kindCounts[sniff.Text] > 0:
		cost = 5
	default:
		return implausible
	}
	// A column that repeats a few values is unlikely to have a new one.
	if 3*len(c.values) <= c.filled {
		cost += 2
	}
	if n, err := strconv.ParseFloat(text, 64); err == nil && c.numbers >= 10 {
		if span := c.maxNumber - c.minNumber; n < c.minNumber-span || n > c.maxNumber+span {
			cost += 2
		}
	}
	return cost
}

// shapePrecision is how much of a value its shape keeps: "KT-7007 x" is A-9999 a
// exactly, a-9 a loosely, and a-9a with a space taken for a letter.
type shapePrecision rune

const (
	shapeExact shapePrecision = iota
	shapeLoose
	shapeWords
)

// getShape returns text with its letters and digits replaced. Its first rune is the precision.
func getShape(text string, precision shapePrecision) string {
	const maxWordsShape = 16
	out := []rune{rune(precision)}
	for _, r := range text {
		switch {
		case unicode.IsDigit(r):
			r = '9'
		case precision == shapeExact && unicode.IsUpper(r):
			r = 'A'
		case unicode.IsLetter(r) || unicode.IsMark(r) || precision == shapeWords && r == ' ':
			r = 'a'
		}
		if (r != out[len(out)-1] || precision == shapeExact && r == '9') && (precision != shapeWords || len(out) <= maxWordsShape) {
			out = append(out, r)
		}
	}
	return string(out)
}

// clash is the score of a value that cannot belong to a column.
const clash = -4

// fit scores how well text would sit in the column. 0 is no evidence.
func (c *profile) fit(text string) (score int) {
	text = strings.Trim(text, " \t"+curlyQuotes)
	kind := sniff.KindOf(text)
	switch {
	case c.filled+c.empty == 0 && c.typeName == "":
		return 0
	case kind == sniff.Empty && c.empty > 0:
		return 2
	case kind == sniff.Empty:
		return -1
	case c.typeName != "" && kind == c.kind:
		score = 2
	case c.typeName != "" && kind != sniff.Missing && !c.values[text]:
		return clash
	case kind >= sniff.Number && !c.shapes[getShape(text, shapeWords)]:
		score = -1
	}
	if c.shapes[getShape(text, shapeWords)] {
		score++
	}
	if c.values[text] && c.typeName == "" {
		score++
	}
	return score
}

// fitJoined scores text that holds the delimiter.
func (c *profile) fitJoined(text, delimiter string) int {
	score := c.fit(text)
	if c.kind == sniff.Number && score > 0 {
		// The column's other numbers have neither thousands nor a decimal comma.
		_, after, _ := strings.Cut(text, delimiter)
		if group, _, _ := strings.Cut(after, "."); len(group) == 3 {
			return max(score, c.fit(strings.ReplaceAll(text, delimiter, "")))
		}
		return max(score, c.fit(strings.ReplaceAll(text, delimiter, ".")))
	}
	if c.typeName != "" {
		return score
	}
	// A delimiter is not held against the shape, since few values need one.
	score = max(score, min(c.fit(strings.ReplaceAll(text, delimiter, " ")), 1))
	if c.hasDelimiter {
		score += 2
	}
	return score
}

func (c *profile) hasEmpty() bool { return c.empty > 0 }

func isNumber(c csv.Cell) bool { return sniff.KindOf(c.Text) == sniff.Number }
