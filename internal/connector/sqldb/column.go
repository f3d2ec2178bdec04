package sqldb

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"datastash/internal/format/schema"
)

// storage is how a column keeps its values.
type storage uint8

const (
	// asForeign is a type that only the server can read, such as uuid.
	asForeign storage = iota
	// asAnything is an SQLite column without a type.
	asAnything
	asText
	asBool
	asInt
	asFloat
	asDecimal
	asDate
	asTimestamp
)

// column is a column that exists, with what it can hold unchanged.
type column struct {
	name, declared string
	storage        storage
	// bits is the size of an integer or float.
	bits     int
	unsigned bool
	// digits and scale limit a number, and scale the fraction of a second.
	// chars and bytes limit text. Each may be unlimited.
	digits, scale, chars, bytes int
	zoned                       bool
	// isRequired is set for NOT NULL without a default.
	hasDefault, isRequired bool
	// pattern, if set, matches the text that a foreign type keeps.
	pattern *regexp.Regexp
	// hasMembers is set for MySQL's ENUM and SET.
	hasMembers bool
	// isArray is set for a Postgres array, which is foreign. The limits are those of its elements.
	isArray        bool
	elementStorage storage
	// allowsNonFinite is set if Postgres takes infinity, and NaN for a number.
	allowsNonFinite bool
	// hasNumericAffinity is set if SQLite stores what reads as a number as an integer or else a float.
	hasNumericAffinity bool
}

const unlimited = math.MaxInt32

// newColumn takes apart a type such as numeric(10,2) unsigned. It returns a
// foreign column without limits, the type's words, and its sizes.
func newColumn(name, declared string) (c column, words string, sizes []int) {
	c = column{name: name, declared: declared, digits: unlimited, scale: unlimited, chars: unlimited, bytes: unlimited}
	before, rest, _ := strings.Cut(strings.ToLower(declared), "(")
	inside, after, _ := strings.Cut(rest, ")")
	for part := range strings.SplitSeq(inside, ",") {
		if n, err := strconv.Atoi(strings.TrimSpace(part)); err == nil {
			sizes = append(sizes, n)
		}
	}
	return c, strings.TrimSpace(before) + after, sizes
}

// limitNumber applies the sizes of DECIMAL(10,2) or DECIMAL(10).
func (c *column) limitNumber(sizes []int) {
	if len(sizes) > 0 {
		c.scale = append(sizes, 0)[1]
		c.digits = sizes[0] - c.scale
	}
}

func (c *column) kind() schema.Kind {
	return [...]schema.Kind{asForeign: schema.Text, asAnything: schema.Null, asText: schema.Text, asBool: schema.Boolean, asInt: schema.Integer,
		asFloat: schema.Decimal, asDecimal: schema.Decimal, asDate: schema.Date, asTimestamp: schema.Timestamp}[c.storage]
}

// widened returns the type that holds the column's values and those of t.
func (c *column) widened(t schema.Type) schema.Type {
	own := schema.Type{Kind: c.kind(), Zoned: c.zoned}
	switch {
	case c.storage == asInt:
		own.Digits, own.Precise = 19, true
	case c.storage == asDecimal && c.digits != unlimited:
		own.Digits, own.Scale, own.Precise = c.digits, c.scale, true
	case c.storage == asFloat:
		own.Digits = 308
	case c.storage == asTimestamp:
		t.Zoned = c.zoned // A time without an offset is taken as UTC.
	}
	if c.storage == asInt && t.Kind == schema.Decimal {
		// How long the integers really are is for each database to find out.
		t.Digits = max(t.Digits, 1)
		return t
	}
	if c.storage == asDate && t.Kind == schema.Timestamp {
		return t
	}
	return schema.Common(own, t)
}

// sqliteNumeric is the SQLite type that keeps 64-bit integers beside floats.
const sqliteNumeric = "NUMERIC"

// getWiderTypeName names the type that holds the column's values and those of t. It is
// empty if that would be text, and the column is not.
func (c *column) getWiderTypeName(d schema.Dialect, t schema.Type) string {
	wider := c.widened(t)
	if c.storage == asInt && wider.Kind == schema.Decimal {
		if d == schema.SQLite && wider.Precise {
			return sqliteNumeric
		}
		wider.Precise = d != schema.SQLite // A DOUBLE might change the integers.
	}
	if name := d.TypeName(wider); c.storage == asText || !strings.HasSuffix(name, "TEXT") {
		return name
	}
	return ""
}

// takes reports whether every value of a type is sure to fit.
func (c *column) takes(t schema.Type) bool {
	switch c.storage {
	case asForeign, asAnything:
		return true
	case asText:
		return t.Length <= c.bytes
	case asFloat:
		return t.Kind == schema.Null || t.Kind.IsNumber() && !t.Precise
	case asDecimal:
		return t.Kind == schema.Null || t.Kind.IsNumber() && t.Digits <= c.digits && t.Scale <= c.scale
	case asTimestamp:
		return t.Kind == schema.Null || t.Kind.IsTime() && t.Scale <= c.scale
	}
	return t.Kind == schema.Null || t.Kind == c.kind()
}

// convertCell turns a cell that is not null into the column's kind, and reports
// whether the column keeps its value. Text has been handled by fitText.
func (c *column) convertCell(v *schema.Cell) bool {
	if c.storage == asBool && v.Kind == schema.Integer && v.N>>1 == 0 {
		v.Kind = schema.Boolean
	}
	if c.storage == asAnything {
		return true
	} else if c.storage == asBool && c.bits > 0 && v.Kind == schema.Integer { // TINYINT(1)
		return c.fitInteger(v.N)
	}
	if !v.As(c.kind()) {
		return false
	}
	switch c.storage {
	case asInt:
		return c.fitInteger(v.N)
	case asFloat:
		if c.hasNumericAffinity && v.Precise && v.As(schema.Integer) {
			return true
		}
		return (!v.Precise || v.Exp == 0 && !v.Big && max(v.N, -v.N)>>53 == 0) && (c.bits == 64 || survivesFloat32(v.Float())) && c.fitDigits(v)
	case asDecimal:
		return c.fitDigits(v)
	case asTimestamp:
		return v.Scale <= c.scale
	}
	return true
}

func (c *column) fitInteger(n int64) bool {
	if c.unsigned {
		return n >= 0 && n>>c.bits == 0
	}
	return n>>(c.bits-1) == n>>63
}

func (c *column) fitDigits(v *schema.Cell) bool {
	// The one digit of 0.5 needs no precision; the server checks that case.
	return v.Digits <= max(c.digits, 1) && (v.Scale <= c.scale || c.scale >= 0 && v.Decimals() <= c.scale)
}

func survivesFloat32(f float64) bool {
	back, _ := strconv.ParseFloat(strconv.FormatFloat(float64(float32(f)), 'e', -1, 32), 64)
	return back == f
}

func (c *column) describeTypeError(text string) string {
	return fmt.Sprintf("%s does not fit the column %q, which is %s", schema.Excerpt(text), c.name, c.declared)
}

// layout is a table's shape at one moment. It never changes.
type layout struct {
	tableInfo
	columns []column
	// isManaged is set if datastash created the table, and so may change its types.
	isManaged bool
	// isPlanned is set for the layout of a Forecast, whose rows are encoded as text.
	isPlanned bool
	// marks has, for each column that was made for a field, that field's marks.
	marks map[string]string
	// key holds the indexes of Spec.Key; unique is set if an index enforces it,
	// and otherUnique if the table has another unique index too.
	key                 []int
	unique, otherUnique bool

	exact, folded map[string]int
}

func newLayout(columns []column) *layout {
	l := &layout{columns: columns, marks: map[string]string{}, exact: map[string]int{}, folded: map[string]int{}}
	for i, c := range slices.Backward(columns) {
		l.exact[c.name] = i
		if name := schema.Normalize(c.name); name != "" && !strings.HasPrefix(c.name, "@") {
			l.folded[name] = i
		}
	}
	for i, c := range slices.Backward(columns) {
		l.folded[strings.ToLower(c.name)] = i
	}
	return l
}

// find returns the index of the column that a name means, or -1. It tries the
// name itself, then any letter case, then any punctuation.
func (l *layout) find(name string) int {
	if i, ok := l.exact[name]; ok {
		return i
	}
	if i, ok := l.folded[strings.ToLower(name)]; ok {
		return i
	}
	if i, ok := l.folded[schema.Normalize(name)]; ok {
		return i
	}
	return -1
}

func (l *layout) names(indexes []int) []string {
	names := make([]string, len(indexes))
	for i, index := range indexes {
		names[i] = l.columns[index].name
	}
	return names
}

func (l *layout) allNames() []string {
	names := make([]string, len(l.columns))
	for i, c := range l.columns {
		names[i] = c.name
	}
	return names
}
