package schema

import (
	"fmt"
	"regexp"
	"strings"

	"datastash/event"
	"datastash/internal/base/datetime"
)

// Format is how a source writes numbers and dates. The zero Format reads a
// decimal point and ISO 8601. It is safe for concurrent use.
type Format struct {
	// DecimalComma reads 1,5 and 1.234,5 as numbers, and 1.5 as text.
	DecimalComma bool
	// DecimalPoint says that the point is known to be the mark, so that 1,234 is
	// no fraction.
	DecimalPoint bool

	order   Order
	layouts []layout
	columns []columnFormat
	nulls   []string
	// declaredTypes holds those of DeclareType, by key.
	declaredTypes map[string]Type
	// hasOptions is set if there are layouts or nulls, which any text may match.
	hasOptions, hasSeveralDateFormats bool
	// WithStats sets these.
	readsMarkers, readsNotation, readsUnits, refusesRounded bool
}

// layout is one way to write a date or timestamp.
type layout struct {
	parser *datetime.Parser
	kind   Kind
	zoned  bool
	// width is the length of a date that is all digits, such as 20240131.
	width int
}

// NewFormat takes a date format, which may be empty: dd/MM/yyyy as in the date
// filter, or DD/MM/YYYY, or %d/%m/%Y. A time may follow a date in that format.
// Several formats are joined by DateFormatSeparator, and each may start with COLUMN=.
func NewFormat(dateFormat string, decimalComma bool) (Format, error) {
	f := Format{DecimalComma: decimalComma}
	for text := range strings.SplitSeq(dateFormat, DateFormatSeparator) {
		if err := f.addDateFormat(text); err != nil {
			return f, err
		}
	}
	return f, nil
}

const timeLetters = "HhkKU" // U as in UNIX

func newLayout(pattern string) (layout, error) {
	parser, err := datetime.NewParser(pattern, datetime.Options{})
	l, used := layout{parser: parser, kind: Date}, letters(pattern)
	switch {
	case err != nil:
		return l, err
	case strings.HasPrefix(pattern, "UNIX"):
		l.kind, l.zoned = Timestamp, true
		return l, nil
	case strings.Contains(used, "SSSS"):
		return l, fmt.Errorf("it would cut the time to milliseconds; leave the column as text")
	case !strings.ContainsAny(used, "yYx"):
		return l, fmt.Errorf("it has no year; write it like dd/MM/yyyy")
	case strings.ContainsAny(used, timeLetters):
		l.kind, l.zoned = Timestamp, strings.ContainsAny(used, "Zz")
	}
	l.width = len(pattern)
	return l, nil
}

// letters drops a pattern's quoted text.
func letters(pattern string) string {
	return regexp.MustCompile(`'[^']*'`).ReplaceAllString(pattern, "")
}

// jodaPattern translates the other spellings that people know.
func jodaPattern(format string) string {
	if strings.Contains(format, "%") {
		return strings.NewReplacer("%Y", "yyyy", "%y", "yy", "%m", "MM", "%d", "dd", "%e", "d", "%b", "MMM", "%B", "MMMM",
			"%a", "EEE", "%A", "EEEE", "%j", "DDD", "%H", "HH", "%I", "hh", "%M", "mm", "%S", "ss", "%f", "SSS", "%p", "a",
			"%z", "Z", "%F", "yyyy-MM-dd", "%T", "HH:mm:ss", "%s", "UNIX", "T", "'T'").Replace(format)
	}
	if !strings.ContainsAny(format, timeLetters) {
		format = strings.ReplaceAll(format, "m", "M") // Without hours, these are no minutes.
	}
	if strings.Contains(format, "M") && !strings.HasPrefix(format, "UNIX") {
		format = strings.NewReplacer("D", "d", "Y", "y").Replace(format)
	}
	return format
}

// Point is the decimal mark.
func (f *Format) Point() byte {
	if f.DecimalComma {
		return ','
	}
	return '.'
}

// Read finds what a cell's text is. Empty text is Null.
func (f *Format) Read(c *Cell, text string) {
	s := trim(text)
	*c = Cell{Text: s, Padded: len(s) < len(text)}
	if s != "" && !c.readNumber(s, f.Point(), strict) && !f.readTime(c, s, false) && !c.readBool(s) {
		*c = Cell{Kind: Text, Text: text}
	}
}

// ReadAs reads text as a kind that was asked for, and so also takes 007 as a
// number, yes as a boolean and 5 Jan 2027 as a date. It reports false if that
// would round or guess. Empty text is Null, and so are spaces, except as Text.
func (f *Format) ReadAs(c *Cell, text string, kind Kind) bool {
	if kind.IsNumber() {
		if n, digits, scale, ok := plainNumber(text, f.Point()); ok && (scale == 0 || kind == Decimal) {
			*c = Cell{}
			c.Kind, c.N, c.Exp, c.Digits, c.Scale, c.Text = kind, n, int32(-scale), digits, scale, text
			return true
		}
	}
	s := trim(text)
	*c = Cell{Text: s, Padded: len(s) < len(text)}
	switch {
	case text != "" && (kind == Text || kind == Null):
		*c = Cell{Kind: Text, Text: text}
		return true
	case s == "":
		return true
	case kind == Boolean:
		return c.readBool(s) || c.readFlag(s) || f.readExtended(c, s, kind)
	case f.refusesRounded && isRounded(s):
		return false
	case kind.IsNumber():
		return c.readNumber(s, f.Point(), loose) && !f.doubts(s) && c.As(kind) || f.readExtended(c, s, kind)
	}
	return (f.readTime(c, s, true) || f.readSpelled(c, s)) && c.As(kind) || f.readExtended(c, s, kind)
}

// doubts reports whether the comma in a number may as well be its decimal mark.
func (f *Format) doubts(number string) bool {
	return len(number) > 4 && number[len(number)-4] == ',' && !f.DecimalComma && !f.DecimalPoint && strings.Count(number, ",") == 1
}

// Coerce is ReadAs for an event, whose batch b is. A decimal keeps its digits,
// as an event.Number. Only a timestamp with an offset becomes an event.Time;
// other timestamps, and dates, are text in ISO 8601, since they have no zone.
func (f *Format) Coerce(b *event.Batch, text string, t Type) (event.Value, error) {
	if t.Kind == Text && text != "" {
		return event.String(text), nil
	}
	if t.Kind.IsNumber() && !f.DecimalComma {
		if n, _, scale, ok := plainNumber(text, '.'); ok && t.Kind == Decimal {
			return event.Number(text), nil
		} else if ok && scale == 0 {
			return event.Int(n), nil
		}
	}
	var c Cell
	if !f.ReadAs(&c, text, t.Kind) {
		return event.String(text), f.explainMisfit(text, t.Kind)
	}
	switch {
	case c.Kind == Null:
		return event.Null(), nil
	case c.Kind == Text:
		return event.String(text), nil
	case c.Kind == Boolean:
		return event.Bool(c.N != 0), nil
	case c.Kind == Integer:
		return event.Int(c.N), nil
	case c.Zoned:
		return event.Time(c.Time()), nil
	case c.Kind == Decimal:
		if _, _, _, ok := plainNumber(c.Text, '.'); ok && !f.DecimalComma {
			return event.Number(c.Text), nil
		}
		return event.Number(b.Keep(c.AppendText(b.Buffer(32)))), nil
	}
	return event.String(b.Keep(c.AppendText(b.Buffer(32)))), nil
}

// Misfit is the error for text that is not of a kind.
func Misfit(text string, kind Kind) error {
	return fmt.Errorf("%s is not %s", Excerpt(text), kind.WithArticle())
}

// explainMisfit is Misfit with the reason, if the text does not show it.
func (f *Format) explainMisfit(text string, kind Kind) error {
	var reason string
	switch n, isNumber := f.readNotated(new(Cell), trim(text)); {
	case kind.IsTime():
		reason = f.ExplainDate(text)
	case f.refusesRounded && isRounded(trim(text)):
		reason = "a spreadsheet has rounded it, so its last digits are lost"
	case f.readsNotation && !f.readsUnits && isNumber && n&units != 0:
		reason = "the column has several currencies or units"
	}
	if reason == "" {
		return Misfit(text, kind)
	}
	return fmt.Errorf("%w: %s", Misfit(text, kind), reason)
}

// Excerpt quotes the start of a value for a message.
func Excerpt(text string) string {
	if short := cut(text, 40); len(short) < len(text) {
		return fmt.Sprintf("%q", short+"…")
	}
	return fmt.Sprintf("%q", text)
}

func trim(s string) string {
	if s == "" || s[0] > ' ' && s[len(s)-1] > ' ' {
		return s
	}
	return strings.Trim(s, " \t")
}

// readTime tries the date format, then ISO 8601. Digits alone are a date only
// if one is asked for, or they have the format's width. Text that two formats
// read differently is no date.
func (f *Format) readTime(c *Cell, s string, asked bool) bool {
	var first Cell
	for _, l := range f.layouts {
		if !asked && (l.width == 0 || len(s) != l.width && digitsEnd(s, 0) == len(s)) {
			continue
		}
		t, ok := l.parser.Parse(s, nil)
		switch {
		case !ok || t.Year() < 1000 || t.Year() > 9999:
		case !f.hasSeveralDateFormats:
			return c.setTime(t, l.kind, l.zoned)
		case first.Kind == Null:
			first.setTime(t, l.kind, l.zoned)
		case first.N != t.Unix():
			return false
		}
	}
	if first.Kind != Null {
		return c.setTime(first.Time(), first.Kind, first.Zoned)
	}
	return c.readISO(s)
}

func (c *Cell) readBool(s string) bool {
	switch s {
	case "true", "True", "TRUE":
		c.Kind, c.N = Boolean, 1
	case "false", "False", "FALSE":
		c.Kind = Boolean
	}
	return c.Kind == Boolean
}

func (c *Cell) readFlag(s string) bool {
	switch strings.ToLower(s) {
	case "true", "t", "yes", "y", "on", "1":
		c.Kind, c.N = Boolean, 1
	case "false", "f", "no", "n", "off", "0":
		c.Kind = Boolean
	}
	return c.Kind == Boolean
}
