package xlsx

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"datastash/internal/storage"
	"datastash/plugin"
)

const bufferSize = 64 << 10

// scanner reads the tags of a sheet or of the shared texts. These hold nearly
// all of a workbook's bytes, which encoding/xml would take many times as long
// to read. What it returns is good until the next call.
type scanner struct {
	ctx    context.Context
	r      io.Reader
	buffer []byte
	rest   []byte // the part of buffer that is unread
	depth  int
	begun  bool
	err    error

	// name is the tag's, without a prefix.
	name, attributes []byte
	// opens and closes are both set for an empty element.
	opens, closes bool
}

// next moves to the next tag, and appends the text before it to text unless
// that is nil. After false, err says whether the part was whole.
func (s *scanner) next(text *[]byte) bool {
	for s.err == nil {
		start := 0
		if len(s.rest) == 0 || s.rest[0] != '<' {
			start = bytes.IndexByte(s.rest, '<')
		}
		length := 0
		if start >= 0 {
			length = tagLength(s.rest[start:])
		}
		if length == 0 {
			if !s.fill() {
				return false
			}
			continue
		}
		if text != nil {
			if *text = appendUnescaped(*text, s.rest[:start]); len(*text) > plugin.MaxRecord {
				s.err = damaged("a cell has over 64 MB")
			}
		}
		tag := s.rest[start+1 : start+length-1]
		s.rest = s.rest[start+length:]
		if len(tag) > 0 && tag[0] != '!' && tag[0] != '?' {
			s.take(tag)
			return true
		}
		if data, ok := bytes.CutPrefix(tag, []byte("![CDATA[")); ok && text != nil {
			*text = append(*text, data[:len(data)-len("]]")]...)
		}
	}
	return false
}

// tagLength measures the markup that text starts with, or returns 0 if it is cut off.
func tagLength(text []byte) int {
	if len(text) > 1 && text[1] == '!' {
		for _, pair := range [][2]string{{"<![CDATA[", "]]>"}, {"<!--", "-->"}} {
			if rest, ok := bytes.CutPrefix(text, []byte(pair[0])); ok {
				if i := bytes.Index(rest, []byte(pair[1])); i >= 0 {
					return len(pair[0]) + i + len(pair[1])
				}
				return 0
			}
		}
	}
	for i := 1; i < len(text); i++ {
		switch c := text[i]; c {
		case '>':
			return i + 1
		case '"', '\'':
			for i++; i < len(text) && text[i] != c; i++ {
			}
		}
	}
	return 0
}

func (s *scanner) take(tag []byte) {
	s.opens, s.closes, s.begun = true, false, true
	switch {
	case tag[0] == '/':
		tag, s.opens, s.closes = tag[1:], false, true
		s.depth--
	case tag[len(tag)-1] == '/':
		tag, s.closes = tag[:len(tag)-1], true
	default:
		s.depth++
	}
	start, end := 0, 0
	for ; end < len(tag) && tag[end] > ' '; end++ {
		if tag[end] == ':' {
			start = end + 1
		}
	}
	s.name, s.attributes = tag[start:end], tag[end:]
}

// fill reads more, and reports whether there was any.
func (s *scanner) fill() bool {
	if s.err = s.ctx.Err(); s.err != nil {
		return false
	}
	held := len(s.rest)
	if held > plugin.MaxRecord {
		s.err = damaged("a cell has over 64 MB")
		return false
	}
	s.buffer = slices.Grow(append(s.buffer[:0], s.rest...), max(held, bufferSize))
	n, err := storage.Fill(s.r, s.buffer[held:cap(s.buffer)])
	s.rest = s.buffer[:held+n]
	if err != nil && err != io.EOF {
		s.err = damaged("%v", err)
	} else if n == 0 && (s.depth != 0 || !s.begun) {
		s.err = damaged("its XML is cut short")
	}
	return n > 0 && s.err == nil
}

// attribute returns the tag's next attribute. The name is nil after the last.
func (s *scanner) attribute() (name, value []byte) {
	text, i := s.attributes, 0
	for i < len(text) && text[i] <= ' ' {
		i++
	}
	start := i
	for i < len(text) && text[i] != '=' && text[i] > ' ' {
		i++
	}
	name = text[start:i]
	for i < len(text) && text[i] != '"' && text[i] != '\'' {
		i++
	}
	for end := i + 1; end < len(text); end++ {
		if text[end] == text[i] {
			s.attributes = text[end+1:]
			return name, text[i+1 : end]
		}
	}
	return nil, nil
}

// find returns the value of one attribute, or nil.
func (s *scanner) find(wanted string) []byte {
	for {
		if name, value := s.attribute(); name == nil || string(name) == wanted {
			return value
		}
	}
}

// content appends the text of the element that has just opened, which has no children.
func (s *scanner) content(dst []byte) []byte {
	if !s.closes {
		s.next(&dst)
	}
	return dst
}

// richText appends the runs of the text element that has just opened, without
// the readings that Japanese workbooks keep beside them.
func (s *scanner) richText(dst []byte) []byte {
	if s.closes {
		return dst
	}
	start, reading := len(dst), false
	for depth := s.depth; s.depth >= depth && s.next(nil); {
		switch string(s.name) {
		case "rPh":
			reading = !s.closes
		case "t":
			if !reading {
				dst = s.content(dst)
			}
		}
	}
	return dst[:start+len(decodeControls(dst[start:]))]
}

// appendUnescaped resolves XML's references, and its line ends.
func appendUnescaped(dst, text []byte) []byte {
	if bytes.IndexByte(text, '&') < 0 && bytes.IndexByte(text, '\r') < 0 {
		return append(dst, text...)
	}
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '&' {
			name, _, ended := bytes.Cut(text[i+1:min(i+12, len(text))], []byte(";"))
			if r, ok := reference(string(name)); ok && ended {
				dst, i = utf8.AppendRune(dst, r), i+len(name)+1
				continue
			}
		}
		if c != '\r' {
			dst = append(dst, c)
		} else if i+1 == len(text) || text[i+1] != '\n' {
			dst = append(dst, '\n')
		}
	}
	return dst
}

func reference(name string) (rune, bool) {
	if i := slices.Index([]string{"amp", "lt", "gt", "quot", "apos"}, name); i >= 0 {
		return rune(`&<>"'`[i]), true
	}
	if len(name) < 2 || name[0] != '#' {
		return 0, false
	}
	digits, base := name[1:], 10
	if digits[0] == 'x' {
		digits, base = digits[1:], 16
	}
	n, err := strconv.ParseUint(digits, base, 21)
	return rune(n), err == nil
}

// decodeControls resolves, in place, the _x000D_ by which Excel writes what XML
// cannot hold.
func decodeControls(text []byte) []byte {
	const length = len("_x000D_")
	unit := func(i int) (rune, bool) {
		if i+length > len(text) || text[i] != '_' || text[i+1] != 'x' || text[i+length-1] != '_' {
			return 0, false
		}
		n, err := strconv.ParseUint(string(text[i+2:i+length-1]), 16, 16)
		return rune(n), err == nil
	}
	first := bytes.Index(text, []byte("_x"))
	if first < 0 {
		return text
	}
	out := text[:first]
	for i := first; i < len(text); {
		r, ok := unit(i)
		if !ok {
			out, i = append(out, text[i]), i+1
			continue
		}
		i += length
		if low, ok := unit(i); ok && utf16.IsSurrogate(r) {
			r, i = utf16.DecodeRune(r, low), i+length
		}
		out = utf8.AppendRune(out, r)
	}
	return out
}
