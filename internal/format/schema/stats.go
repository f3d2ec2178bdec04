package schema

import (
	"sync"

	"datastash/event"
	"datastash/internal/base/mem"
)

// Stats sums up the cells of one column. The zero Stats is ready for use, and
// the order of Add and Merge does not matter.
type Stats struct {
	// Counts has the number of cells of each Kind. Null counts empty cells.
	Counts [Text + 1]int64 `json:"counts"`
	// Length is the longest cell, in bytes.
	Length int `json:"length"`
	// Blank counts cells of spaces only, which are of no kind. Padded counts
	// numbers, booleans and dates with spaces around them.
	Blank  int64 `json:"blank"`
	Padded int64 `json:"padded"`
	// Zoned counts the timestamps that have an offset.
	Zoned int64 `json:"zoned"`
	// DigitDates counts the numbers that also match the date format.
	DigitDates int64   `json:"digit_dates"`
	Spelled    Spelled `json:"spelled,omitzero"`
	Notated    Notated `json:"notated,omitzero"`
	// Markers counts the null markers, which are text until IsSettled. NamedNulls counts the texts of Format.SetNulls.
	Markers    int64 `json:"markers,omitempty"`
	NamedNulls int64 `json:"named_nulls,omitempty"`
	IsSettled  bool  `json:"settled,omitempty"`
	// Rounded counts the decimals such as 5.01235E+12.
	Rounded int64 `json:"rounded,omitempty"`
	// LongIntegers and NonFinite count the text cells that IsLongInteger and ParseNonFinite accept.
	LongIntegers int64 `json:"long_integers,omitempty"`
	NonFinite    int64 `json:"non_finite,omitempty"`

	// Nested counts the arrays and objects of a Collector, which are text too.
	Nested int64 `json:"nested,omitempty"`
	// Declared is the type that the source gives the column, if any.
	Declared Type `json:"declared,omitzero"`

	// Numbers and Times have the room that those cells need.
	Numbers Type `json:"numbers"`
	Times   Type `json:"times"`

	Integers Span[int64]   `json:"integers"`
	Decimals Span[float64] `json:"decimals"`
	Seconds  Span[int64]   `json:"seconds"` // of dates and timestamps
}

// Span is the least and greatest of some values.
type Span[T int64 | float64] struct {
	Min T    `json:"min"`
	Max T    `json:"max"`
	Any bool `json:"any"`
}

func (s *Span[T]) add(v T) {
	if !s.Any {
		*s = Span[T]{v, v, true}
	} else if v > s.Max {
		s.Max = v
	} else if v < s.Min {
		s.Min = v
	}
}

func (s *Span[T]) merge(other Span[T]) {
	if other.Any {
		s.add(other.Min)
		s.add(other.Max)
	}
}

// mayStartValue marks the first bytes of all that is not plain text.
var mayStartValue = [256]bool{
	'0': true, '1': true, '2': true, '3': true, '4': true, '5': true, '6': true, '7': true, '8': true, '9': true,
	'-': true, '+': true, '.': true, ',': true, ' ': true, '\t': true,
	'(': true, '$': true, 0xC2: true, 0xE2: true, // the last two start dashes, U+2212 and currency signs
}

// mayStartName, mayGoOnName and mayEndName mark the first, second and last bytes of booleans
// with 1, of dates that start with a month with 2, of null markers with 4, 8 and 16, of nan and infinity
// with 32 and 64, and of amounts that start with a currency code with a bit of the high byte.
// Few words pass all three, so the branch on them is easy to predict.
var mayStartName, mayGoOnName, mayEndName = buildNameMasks()

func buildNameMasks() (first, second, last [256]uint16) {
	first = [256]uint16{'t': 1, 'T': 1, 'f': 1, 'F': 3, 'J': 2, 'M': 2, 'A': 2, 'S': 2, 'O': 2, 'N': 22, 'D': 2, '#': 4, '\\': 4, 'n': 56, 'i': 64, 'I': 64}
	last = [256]uint16{'e': 1, 'E': 1, ' ': 0xffff, '\t': 0xffff, 'm': 2, 'M': 2, 'L': 4, 'A': 4, 'N': 4, 'l': 16, 'a': 8, 'n': 32, 'f': 64, 'y': 64, ')': 0xff00, '-': 0xff00}
	for _, c := range []byte("acenopruACEOPRUN/") {
		second[c] = 0xff
	}
	for _, digit := range []byte("0123456789") {
		last[digit] = 0xff02
	}
	for _, code := range currencyCodes {
		bit := uint16(0x100) << (code[0] % 8)
		first[code[0]] |= bit
		second[code[1]] |= bit
	}
	return first, second, last
}

// Add counts one cell of text, and returns its kind. It keeps no reference to
// the text.
func (s *Stats) Add(text string, f *Format) Kind {
	if s.AddWord(text, f) {
		return Text
	}
	s.Length = max(s.Length, len(text))
	n, digits, scale, ok := plainNumber(text, f.Point())
	if !ok || f.hasOptions {
		return s.addOther(text, f)
	}
	if scale == 0 {
		s.addInteger(n, digits)
		return Integer
	}
	s.countDecimal(digits, scale)
	s.Decimals.add(float64(n) / float64(int64(powersOfTen[scale])))
	return Decimal
}

func (s *Stats) addInteger(n int64, digits int) {
	s.Counts[Integer]++
	s.Numbers.Digits = max(s.Numbers.Digits, digits)
	s.Integers.add(n)
}

func (s *Stats) countDecimal(digits, scale int) {
	s.Counts[Decimal]++
	s.Numbers.Digits, s.Numbers.Scale = max(s.Numbers.Digits, digits), max(s.Numbers.Scale, scale)
}

// AddWord is Add for text whose first byte rules out any other kind. It reports
// false for the rest, which it does not count. It is small enough to be inlined.
func (s *Stats) AddWord(text string, f *Format) bool {
	if len(text) < 2 || mayStartValue[text[0]] || f.hasOptions || mayStartName[text[0]]&mayGoOnName[text[1]]&mayEndName[text[len(text)-1]] != 0 {
		return false
	}
	s.Length = max(s.Length, len(text))
	s.Counts[Text]++
	return true
}

func (s *Stats) addOther(text string, f *Format) Kind {
	if f.IsNull(text) {
		s.Counts[Null]++
		s.NamedNulls++
		return Null
	}
	var c Cell
	if f.layouts == nil {
		if c.readISO(text) {
			s.addCell(&c)
			return c.Kind
		}
		if t := trim(text); t != "" && !mayStartValue[t[0]] && !c.readBool(t) {
			s.Counts[Text]++
			s.addText(t, f)
			return Text
		}
	}
	f.Read(&c, text)
	if c.Kind == Null && c.Padded {
		s.Blank++
		return Null
	}
	if s.addCell(&c); c.Kind == Text {
		s.addText(trim(text), f)
		if n := (Cell{}); n.readNumber(trim(text), f.Point(), loose) { // for a column that is declared a number
			s.Numbers.Scale = max(s.Numbers.Scale, n.Scale)
		}
	} else if c.Kind == Decimal && c.Exp > 0 && isRounded(c.Text) {
		s.Rounded++
	}
	if date := (Cell{}); c.Kind.IsNumber() && f.layouts != nil && f.readTime(&date, c.Text, false) {
		s.DigitDates++
		s.addTime(&date)
	}
	return c.Kind
}

// addText counts what text, which has no padding, may yet turn out to be.
func (s *Stats) addText(text string, f *Format) {
	mayBeNumber := mayStartValue[text[0]] || len(text) > codeLength && text[codeLength-1]-'A' < 26
	if IsNullMarker(text) {
		s.Markers++
	} else if IsLongInteger(text) {
		s.LongIntegers++
	} else if _, ok := ParseNonFinite(text); ok {
		s.NonFinite++
	} else if !mayBeNumber || !s.addNotated(text, f) {
		s.Spelled.add(text, f)
	}
}

// AddValue counts an event's value, as Cell.SetValue reads it.
func (s *Stats) AddValue(v event.Value) Kind {
	var c Cell
	c.SetValue(v)
	s.addCell(&c)
	s.Length = max(s.Length, TextLength(v, &c))
	return c.Kind
}

// TextLength is at least the length of v's text. c is v as a cell.
func TextLength(v event.Value, c *Cell) int {
	switch v.Kind() {
	case event.KindNull, event.KindString, event.KindNumber:
		return len(c.Text)
	case event.KindArray, event.KindObject:
		buffer := buffers.Get().(*[]byte)
		defer buffers.Put(buffer)
		*buffer = v.AppendJSON((*buffer)[:0])
		return len(*buffer)
	}
	return len("2006-01-02T15:04:05.999999999Z")
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func (s *Stats) addCell(c *Cell) {
	s.Counts[c.Kind]++
	if c.Padded {
		s.Padded++
	}
	switch c.Kind {
	case Integer:
		s.Integers.add(c.N)
		s.Numbers.grow(c.Type)
	case Decimal:
		s.Decimals.add(c.Float())
		s.Numbers.grow(c.Type)
	case Date, Timestamp:
		s.addTime(c)
	}
}

func (s *Stats) addTime(c *Cell) {
	s.Seconds.add(c.N)
	s.Times.Kind = max(s.Times.Kind, c.Kind)
	s.Times.grow(c.Type)
	if c.Zoned {
		s.Zoned++
	}
}

func (t *Type) grow(other Type) {
	t.Digits, t.Scale, t.Precise = max(t.Digits, other.Digits), max(t.Scale, other.Scale), t.Precise || other.Precise
}

// Merge adds the cells that other has counted.
func (s *Stats) Merge(other *Stats) {
	for kind, n := range other.Counts {
		s.Counts[kind] += n
	}
	s.Length = max(s.Length, other.Length)
	s.Blank += other.Blank
	s.Padded += other.Padded
	s.Zoned += other.Zoned
	s.DigitDates += other.DigitDates
	s.Spelled.merge(other.Spelled)
	s.Notated.merge(&other.Notated)
	s.Markers += other.Markers
	s.NamedNulls += other.NamedNulls
	s.Rounded += other.Rounded
	s.LongIntegers += other.LongIntegers
	s.NonFinite += other.NonFinite
	s.Nested += other.Nested
	s.Declared = Common(s.Declared, other.Declared)
	s.Numbers.grow(other.Numbers)
	s.Times.grow(other.Times)
	s.Times.Kind = max(s.Times.Kind, other.Times.Kind)
	s.Integers.merge(other.Integers)
	s.Decimals.merge(other.Decimals)
	s.Seconds.merge(other.Seconds)
}

// IsReadLike reports whether Format.WithStats gives the same format for s and for other.
func (s *Stats) IsReadLike(other *Stats) bool {
	return s.Markers > 0 == (other.Markers > 0) && s.Rounded > 0 == (other.Rounded > 0) && s.Notated.Notation == other.Notated.Notation
}

// Values counts the cells that are neither empty nor blank.
func (s *Stats) Values() int64 {
	return s.Counts[Boolean] + s.numbers() + s.times() + s.Counts[Text]
}

func (s *Stats) numbers() int64 { return s.Counts[Integer] + s.Counts[Decimal] }
func (s *Stats) times() int64   { return s.Counts[Date] + s.Counts[Timestamp] }

// Type returns the narrowest type that holds every value. Blank cells do not
// make a column of numbers text.
func (s *Stats) Type() Type {
	if t, misfits := s.Likely(); misfits == 0 {
		return t
	}
	return Type{Kind: Text, Length: s.Length}
}

// Column returns the column that holds every value.
func (s *Stats) Column(name string) Column {
	t := s.Type()
	return Column{Name: name, Type: t, Nullable: s.Counts[Null] > 0 || s.Blank > 0 && t.Kind != Text}
}

// Likely returns the type that most values have, and how many do not fit it.
func (s *Stats) Likely() (t Type, misfits int64) {
	values, times := s.Values(), s.times()+s.DigitDates
	alike := max(s.Zoned, times-s.Zoned)
	switch most := max(s.Counts[Boolean], s.numbers(), alike, s.Counts[Text]); {
	case values == 0 && s.Blank == 0:
		return s.Declared, 0
	case most == s.Counts[Text], s.HasRoundedIDs():
		t = Type{Kind: Text}
	case most == alike:
		t, misfits = s.As(s.Times.Kind), values-most
	case most == s.Counts[Boolean]:
		t, misfits = s.As(Boolean), values-most
	case s.Numbers.tooLong():
		t = Type{Kind: Text}
	case s.Counts[Decimal] > 0:
		t, misfits = s.As(Decimal), values-most
	default:
		t, misfits = s.As(Integer), values-most
	}
	t.Length, t.Nested = s.Length, s.Nested > 0 && s.Nested == values
	return s.applyDeclared(t), misfits
}

// As returns the type of a kind that the user chose, with room for the cells
// that are of that kind.
func (s *Stats) As(kind Kind) Type {
	var t Type
	switch kind {
	case Integer:
		t.Digits, t.Precise = s.Numbers.Digits, s.Numbers.Precise
	case Decimal:
		if t = s.Numbers; s.Counts[Text] > 0 {
			// Text such as +001.5 has no more digits than bytes.
			t.Digits = max(t.Digits, min(s.Length, MaxDigits-t.Scale))
		}
	case Timestamp:
		t.Scale, t.Zoned = s.Times.Scale, 2*s.Zoned > s.times()+s.DigitDates
	}
	t.Kind, t.Length = kind, s.Length
	return t
}

// Range returns the least and the greatest value of the Likely type, as text.
// Only numbers, dates and timestamps have one; decimals are shown to the
// precision of a float, and timestamps to the second.
func (s *Stats) Range() (least, greatest string, ok bool) {
	t, _ := s.Likely()
	var low, high Cell
	switch t.Kind {
	case Integer:
		low.setInt(s.Integers.Min)
		high.setInt(s.Integers.Max)
	case Decimal:
		all := s.Decimals
		all.merge(Span[float64]{float64(s.Integers.Min), float64(s.Integers.Max), s.Integers.Any})
		low.setFloat(all.Min)
		high.setFloat(all.Max)
	case Date, Timestamp:
		low, high = Cell{Type: t, N: s.Seconds.Min}, Cell{Type: t, N: s.Seconds.Max}
	default:
		return "", "", false
	}
	return mem.String(low.AppendText(nil)), mem.String(high.AppendText(nil)), true
}
