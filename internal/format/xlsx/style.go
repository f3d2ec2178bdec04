package xlsx

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"datastash/event"
	"datastash/internal/base/mem"
)

// style is what a cell's format says about the meaning of its number.
type style struct {
	date, clock bool
	// elapsed counts hours beyond a day.
	elapsed bool
	// mask pads a whole number with zeros, as postcodes are.
	mask *digitMask
}

func (b *book) loadStyles(name string) error {
	type format struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var sheet struct {
		Formats []format `xml:"numFmts>numFmt"`
		Styles  []format `xml:"cellXfs>xf"`
	}
	if err := b.decode(name, &sheet); err != nil {
		return err
	}
	custom := map[int]style{}
	for _, f := range sheet.Formats {
		custom[f.ID] = parseFormat(f.Code)
	}
	for _, f := range sheet.Styles {
		s, ok := custom[f.ID]
		if !ok {
			s = builtIn(f.ID)
		}
		b.styles = append(b.styles, s)
	}
	return nil
}

// builtIn knows the formats that a workbook uses without spelling them out,
// those of East Asian and Thai editions too.
func builtIn(id int) style {
	within := func(first, last int) bool { return first <= id && id <= last }
	switch {
	case id == 22, id == 77:
		return style{date: true, clock: true}
	case id == 46, id == 79:
		return style{clock: true, elapsed: true}
	case within(18, 21), within(32, 35), within(45, 47), within(75, 80):
		return style{clock: true}
	case within(14, 17), within(27, 36), within(50, 58), within(71, 81):
		return style{date: true}
	}
	return style{}
}

// parseFormat reads a code such as `dd/mm/yyyy` or `#,##0 "days";[Red]-0`.
func parseFormat(code string) (s style) {
	var marks []byte // the first section, without its literal text
	code = strings.ToLower(code)
	if mask, ok := parseMask(code); ok {
		return style{mask: &mask}
	}
	for i := 0; i < len(code) && code[i] != ';'; i++ {
		switch code[i] {
		case '\\', '_', '*':
			i++
		case '"':
			literal, _, _ := strings.Cut(code[i+1:], `"`)
			i += len(literal) + 1
		case '[':
			inner, _, _ := strings.Cut(code[i+1:], "]")
			s.elapsed = s.elapsed || inner != "" && strings.Trim(inner, "hms") == ""
			i += len(inner) + 1
		default:
			marks = append(marks, code[i])
		}
	}
	// Digits stand in a time only as the fraction of a second.
	if before, _, found := bytes.Cut(marks, []byte("s.0")); found {
		marks = append(before, 's')
	}
	if bytes.ContainsAny(marks, "0#?@") && !s.elapsed || bytes.Contains(marks, []byte("general")) || bytes.Contains(marks, []byte("standard")) {
		return style{}
	}
	s.clock = s.elapsed || bytes.ContainsAny(marks, "hs")
	s.date = !s.elapsed && (bytes.ContainsAny(marks, "yd") || !s.clock && bytes.ContainsRune(marks, 'm'))
	return s
}

// appendNumber writes a cell's number as what it stands for.
func (s style) appendNumber(dst, text []byte, epoch1904 bool) []byte {
	if s == (style{}) && isPlain(text) {
		return append(dst, text...)
	}
	n, ok := event.ParseFloat(mem.String(text))
	switch {
	case !ok:
		return append(dst, text...)
	case s.mask != nil && n >= 0 && n < 1e15 && n == math.Trunc(n):
		return s.mask.appendDigits(dst, int64(n))
	case s.date || s.clock:
		if out, ok := s.appendMoment(dst, n, epoch1904); ok {
			return out
		}
	}
	if isPlain(text) {
		return append(dst, text...)
	}
	return appendFloat(dst, n)
}

// isPlain reports whether a number can stay as it is: it is whole, however
// long, or too short to hold any noise.
func isPlain(text []byte) bool {
	point := false
	for i, c := range text {
		if c == '.' && i > 0 {
			point = true
		} else if (c < '0' || c > '9') && (c != '-' || i > 0) {
			return false
		}
	}
	return !point || len(text) <= 14 && text[len(text)-1] > '0'
}

// appendFloat writes the shortest text for n. What is within Excel's 15 digits
// of a much shorter number, as 0.1+0.2 is of 0.3, is that number.
func appendFloat(dst []byte, n float64) []byte {
	var scratch [32]byte
	if shown := strconv.AppendFloat(scratch[:0], n, 'e', 14, 64); math.Abs(n) < 1e13 && bytes.Contains(shown, []byte("00e")) {
		n, _ = strconv.ParseFloat(string(shown), 64)
	}
	if size := math.Abs(n); size >= 1e21 || size < 1e-20 && size > 0 {
		return strconv.AppendFloat(dst, n, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, n, 'f', -1, 64)
}

// appendMoment writes a count of days as a date, a time or both. It keeps what
// the format hides, such as the time of a cell that shows only the date.
func (s style) appendMoment(dst []byte, days float64, epoch1904 bool) ([]byte, bool) {
	const day, mostDays = 24 * 60 * 60 * 1000, 3_000_000
	if math.Abs(days) > mostDays {
		return dst, false
	}
	millis := int64(math.Round(days * day))
	if s.elapsed || !s.date && millis < 366*day {
		if millis < 0 {
			dst, millis = append(dst, '-'), -millis
		}
		return appendClock(dst, millis), true
	}
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	switch serial := millis / day; {
	case epoch1904:
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	case millis >= 0 && serial == 0 && s.clock:
		return appendClock(dst, millis), true
	case millis >= 0 && serial == 0, serial == 60: // Excel's 0 January and 29 February 1900
		return dst, false
	case serial > 0 && serial < 60:
		millis += day
	}
	t := time.UnixMilli(epoch.UnixMilli() + millis).UTC()
	if t.Year() < 1 || t.Year() > 9999 {
		return dst, false
	}
	dst = t.AppendFormat(dst, time.DateOnly)
	if millis = (millis%day + day) % day; s.clock || millis != 0 {
		dst = appendClock(append(dst, 'T'), millis)
	}
	return dst, true
}

func appendClock(dst []byte, millis int64) []byte {
	seconds := millis / 1000
	dst = fmt.Appendf(dst, "%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	if millis%1000 != 0 {
		dst = fmt.Appendf(dst, ".%03d", millis%1000)
	}
	return dst
}
