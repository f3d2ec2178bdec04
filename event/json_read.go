package event

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"datastash/internal/base/datetime"
	"datastash/internal/base/mem"
)

// MaxDepth is the deepest nesting of arrays and hashes.
const MaxDepth = 1000

// JSONError says where JSON text goes wrong.
type JSONError struct {
	Offset int
	Want   string
}

func (e *JSONError) Error() string {
	return fmt.Sprintf("invalid JSON at byte %d: expected %s", e.Offset+1, e.Want)
}

// ParseJSON reads one strict JSON value. Strings point into text where they
// can. Of repeated keys the last wins; numbers keep every digit.
func (b *Batch) ParseJSON(text string) (Value, error) {
	v, end, err := b.ParseFirstJSON(text)
	if err == nil && end < len(text) {
		return Value{}, &JSONError{end, "the end of the text"}
	}
	return v, err
}

// ParseFirstJSON is ParseJSON for a text that may go on. end is past the value
// and any white space after it.
func (b *Batch) ParseFirstJSON(text string) (v Value, end int, err error) {
	p := &b.json
	p.batch, p.text, p.at, p.want = b, text, 0, ""
	p.fields, p.items = p.fields[:0], p.items[:0]
	v = p.value(0)
	if p.peek(); p.want != "" {
		return Value{}, 0, &JSONError{p.failedAt, p.want}
	}
	return v, p.at, nil
}

// ParseShallowJSON is ParseJSON for a caller that does not look inside the members
// of the value. It checks a nested array or hash, and may return its text in its
// stead, which is at least as long as AppendJSON would write it.
func (b *Batch) ParseShallowJSON(text string) (Value, error) {
	p := &b.json
	p.isShallow, p.hasExponent = true, false
	v, err := b.ParseJSON(text)
	if p.isShallow = false; p.hasExponent {
		return b.ParseJSON(text)
	}
	return v, err
}

// Absorb copies the fields of a decoded object to the top of the event.
// @metadata goes to its place, and @timestamp is parsed.
func (e *Event) Absorb(o *Object) {
	older := newFieldIndex(e.Fields, len(o.Fields))
	badTime := false
	for _, f := range o.Fields {
		if f.Key == MetadataKey && f.Value.kind == KindObject {
			e.Metadata().merge(f.Value.Object().Fields)
			continue
		}
		if f.Key == TimestampKey && f.Value.kind != KindTime {
			text, _ := f.Value.Str()
			t, ok := datetime.ParseISO(text, time.UTC)
			if f.Value = Time(t.Truncate(time.Millisecond)); !ok {
				f.Value, badTime = Now(), !o.Lookup(TimestampKey).IsNull()
			}
		}
		if i := older.find(f.Key); i >= 0 {
			e.Fields[i] = f
		} else {
			e.Fields = append(e.Fields, f)
		}
	}
	if badTime {
		e.Put(e.batch.Key("_@timestamp"), *o.Lookup(TimestampKey))
		e.Warn("_timestampparsefailure")
	}
}

// jsonParser collects the members of open containers on two stacks. After the
// first fault it stands at the end of the text, which ends every loop.
type jsonParser struct {
	batch    *Batch
	text     string
	at       int
	fields   []Field
	items    []Value
	want     string
	failedAt int
	scratch  [256 + mem.Slack]byte
	// isShallow is set by ParseShallowJSON, and hasExponent if a skipped number may be written longer.
	isShallow, hasExponent bool
}

func (p *jsonParser) fail(want string) Value {
	if p.want == "" {
		p.want, p.failedAt = want, min(p.at, len(p.text))
	}
	p.at = len(p.text)
	return Value{}
}

// peek skips whitespace and returns the next byte, or 0 at the end.
func (p *jsonParser) peek() byte {
	for ; p.at < len(p.text); p.at++ {
		if c := p.text[p.at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (p *jsonParser) take(c byte) bool {
	if p.peek() != c {
		return false
	}
	p.at++
	return true
}

func (p *jsonParser) value(depth int) Value {
	switch c := p.peek(); c {
	case '"':
		p.at++
		return String(p.string())
	case '{', '[':
		if depth >= MaxDepth {
			return p.fail("nesting of at most 1,000 levels")
		}
		if start := p.at; p.isShallow && depth > 0 {
			p.skipValue(depth)
			v := String(p.text[start:p.at])
			v.nanos = skippedNested
			return v
		}
		if p.at++; c == '{' {
			return p.object(depth + 1)
		}
		return p.array(depth + 1)
	case 't':
		return p.word("true", Bool(true))
	case 'f':
		return p.word("false", Bool(false))
	case 'n':
		return p.word("null", Value{})
	}
	return p.number()
}

// skipValue checks a value without building it.
func (p *jsonParser) skipValue(depth int) {
	switch c := p.peek(); {
	case (c == '{' || c == '[') && depth < MaxDepth:
		p.at++
		closing := c + 2 // in ASCII, for both kinds of bracket
		for more := !p.take(closing); more; {
			if c == '{' {
				p.name()
			}
			p.skipValue(depth + 1)
			more = p.takeSeparator(closing)
		}
	case c == '-' || c-'0' <= 9:
		text, _, _, hasExponent := p.scanNumber()
		p.hasExponent = p.hasExponent || hasExponent || len(text) > 15 || strings.HasPrefix(strings.TrimPrefix(text, "-"), "0.000")
	default:
		p.value(depth)
	}
}

// name reads a member's name and its colon.
func (p *jsonParser) name() string {
	if !p.take('"') {
		p.fail("a name in double quotes")
	}
	name := p.string()
	if !p.take(':') {
		p.fail(`":"`)
	}
	return name
}

// takeSeparator reads a comma or the closing bracket, and reports whether another member follows.
func (p *jsonParser) takeSeparator(closing byte) bool {
	if p.take(',') {
		return true
	}
	if !p.take(closing) {
		p.fail(`"," or "` + string(closing) + `"`)
	}
	return false
}

func (p *jsonParser) word(word string, v Value) Value {
	if !strings.HasPrefix(p.text[p.at:], word) {
		return p.fail("a value")
	}
	p.at += len(word)
	return v
}

func (p *jsonParser) array(depth int) Value {
	start := len(p.items)
	for more := !p.take(']'); more; {
		v := p.value(depth)
		p.items = append(p.items, v)
		more = p.takeSeparator(']')
	}
	v := p.batch.Extend(p.items[start:])
	p.items = p.items[:start]
	return v
}

func (p *jsonParser) object(depth int) Value {
	start := len(p.fields)
	for more := !p.take('}'); more; {
		key := p.batch.Key(p.name())
		v := p.value(depth)
		p.fields = append(p.fields, Field{key, v})
		more = p.takeSeparator('}')
	}
	o := p.batch.NewObject(len(p.fields) - start)
	o.putAll(p.fields[start:])
	p.fields = p.fields[:start]
	return Hash(o)
}

// putAll fills an empty object, in time that grows in step with the fields.
func (o *Object) putAll(fields []Field) {
	if len(fields) <= 128 {
		for _, f := range fields {
			o.Put(f.Key, f.Value)
		}
		return
	}
	places := make(map[Key]int, len(fields))
	for _, f := range fields {
		if i, ok := places[f.Key]; ok {
			o.Fields[i] = f
		} else {
			places[f.Key] = len(o.Fields)
			o.Append(f.Key, f.Value)
		}
	}
}

// string reads from after the opening quote.
func (p *jsonParser) string() string {
	// Most strings end within a few words, which are quicker to test than a vector is to set up.
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for end := p.at; end+8 <= len(p.text) && end < p.at+24; end += 8 {
		word := binary.LittleEndian.Uint64(mem.Bytes(p.text[end:]))
		special := ((word ^ ones*'"' - ones) | (word ^ ones*'\\' - ones) | (word - ones*' ')) &^ word & highs
		if special == 0 {
			continue
		}
		if end += bits.TrailingZeros64(special) / 8; p.text[end] != '"' {
			break
		}
		text := p.text[p.at:end]
		p.at = end + 1
		return text
	}
	return p.longString()
}

// longString is string for any length, and for escapes.
func (p *jsonParser) longString() string {
	var unescaped []byte
	for start := p.at; ; {
		piece := p.text[p.at:min(p.at+256, len(p.text))]
		n := mem.CopyPlain(p.scratch[:], piece) // only the count matters
		switch p.at += n; {
		case p.at == len(p.text) || p.text[p.at] < ' ':
			p.fail("a closing quote")
			return ""
		case p.text[p.at] == '"':
			p.at++
			if unescaped == nil {
				return p.text[start : p.at-1]
			}
			return p.batch.Keep(append(unescaped, p.text[start:p.at-1]...))
		case p.text[p.at] == '\\':
			if unescaped == nil {
				unescaped = p.batch.Buffer(p.at - start + 64)
			}
			unescaped = append(unescaped, p.text[start:p.at]...)
			unescaped = utf8.AppendRune(unescaped, p.escape())
			start = p.at
		}
	}
}

func (p *jsonParser) escape() rune {
	if r, ok := p.codeUnit(); ok {
		if before := p.at; utf16.IsSurrogate(r) {
			low, _ := p.codeUnit()
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				p.at = before
			}
		}
		return r
	}
	if p.at+1 < len(p.text) {
		if i := strings.IndexByte(`"\/bfnrt`, p.text[p.at+1]); i >= 0 {
			p.at += 2
			return rune("\"\\/\b\f\n\r\t"[i])
		}
	}
	p.fail(`an escape such as \n or \u00e9`)
	return 0
}

func (p *jsonParser) codeUnit() (rune, bool) {
	rest := p.text[p.at:]
	if len(rest) < 6 || rest[:2] != `\u` {
		return 0, false
	}
	n, err := strconv.ParseUint(rest[2:6], 16, 16)
	if err == nil {
		p.at += 6
	}
	return rune(n), err == nil
}

// scanNumber reads a number's text, and counts its digits before the exponent.
func (p *jsonParser) scanNumber() (text string, digits int, isInteger, exponent bool) {
	start := p.at
	p.takeAny('-', '-')
	digits = 1
	if !p.takeAny('0', '0') {
		digits = p.digits("a value")
	}
	whole := p.at
	if p.takeAny('.', '.') {
		digits += p.digits("a digit")
	}
	exponent = p.takeAny('e', 'E')
	if exponent {
		p.takeAny('+', '-')
		p.digits("a digit")
	}
	return p.text[start:p.at], digits, p.at == whole, exponent
}

func (p *jsonParser) number() Value {
	text, digits, isInteger, exponent := p.scanNumber()
	if isInteger {
		v, _ := ParseInt(text)
		return v
	}
	f, ok := ParseFloat(text)
	if !ok || digits > 15 && string(appendFloat(nil, f)) != text || exponent && f < 1e-300 && f > -1e-300 {
		return Number(text)
	}
	return Float(f)
}

func (p *jsonParser) takeAny(a, b byte) bool {
	if p.at == len(p.text) || p.text[p.at] != a && p.text[p.at] != b {
		return false
	}
	p.at++
	return true
}

func (p *jsonParser) digits(want string) int {
	n := 0
	for rest := p.text[p.at:]; n < len(rest) && rest[n]-'0' <= 9; {
		n++
	}
	if p.at += n; n == 0 {
		p.fail(want)
	}
	return n
}
