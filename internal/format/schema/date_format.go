package schema

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"datastash/internal/base/datetime"
)

// DateFormatSeparator joins several date formats into the one text that NewFormat takes.
const DateFormatSeparator = "\n"

// columnFormat is the format of a column that has date formats of its own.
type columnFormat struct {
	name   string
	format *Format
}

// addDateFormat adds FORMAT to f, or COLUMN=FORMAT to that column's format.
func (f *Format) addDateFormat(text string) error {
	if index := strings.LastIndexByte(text, '='); index > 0 && strings.Count(text[index:], "'")%2 == 0 {
		name := text[:index]
		column := f.ForColumn(name)
		if column == f {
			column = &Format{DecimalComma: f.DecimalComma}
			f.columns = append(f.columns, columnFormat{name, column})
		}
		return column.addDateFormat(text[index+1:])
	}
	if text == "" || text == "ISO8601" {
		return nil
	}
	patterns := []string{jodaPattern(text)}
	if !strings.ContainsAny(letters(patterns[0]), timeLetters) {
		patterns = append(patterns, patterns[0]+" HH:mm:ss", patterns[0]+" HH:mm")
	}
	f.hasOptions, f.hasSeveralDateFormats = true, f.layouts != nil
	for _, pattern := range patterns {
		l, err := newLayout(pattern)
		if err != nil {
			return fmt.Errorf("the date format %q cannot be used: %w", text, err)
		}
		f.layouts = append(f.layouts, l)
	}
	return nil
}

// ForColumn returns the format of the column called name, which is f unless a date format names the column.
func (f *Format) ForColumn(name string) *Format {
	for _, column := range f.columns {
		if isSameName(column.name, name) {
			return column.format
		}
	}
	return f
}

// SetDecimalPoint sets DecimalPoint for all columns.
func (f *Format) SetDecimalPoint(isKnown bool) {
	f.DecimalPoint = isKnown
	for _, column := range f.columns {
		column.format.DecimalPoint = isKnown
	}
}

// CheckColumns returns an error if a date format names none of the columns.
func (f *Format) CheckColumns(names []string) error {
	used := map[*Format]bool{}
	for _, name := range names {
		used[f.ForColumn(name)] = true
	}
	for _, column := range f.columns {
		if !used[column.format] {
			return fmt.Errorf("--date-format: there is no column %q", column.name)
		}
	}
	return nil
}

// HasDateFormat reports whether dates may be written other than in ISO 8601.
func (f *Format) HasDateFormat() bool { return f.layouts != nil }

func isSameName(a, b string) bool {
	return strings.EqualFold(trim(a), trim(b)) || Normalize(a) != "" && Normalize(a) == Normalize(b)
}

// ExplainDate says why text, which has the shape of a date format, is no date. It is empty if there is no such reason.
func (f *Format) ExplainDate(text string) string {
	var failure error
	s, matchCount := trim(text), 0
	for _, l := range f.layouts {
		if _, ok := l.parser.Parse(s, nil); ok {
			matchCount++
		} else if failure == nil {
			failure = l.parser.ExplainFailure(s, nil)
		}
	}
	switch {
	case f.readTime(new(Cell), s, true):
	case matchCount > 1:
		return "two date formats read it differently; name the column, as in --date-format COLUMN=FORMAT"
	case errors.Is(failure, datetime.ErrShortYear):
		return "its year has two digits, and the date format has yyyy; write yy for such years"
	case errors.Is(failure, datetime.ErrSkippedTime):
		return "that local time does not exist, since daylight saving skips it"
	}
	return ""
}

var datePattern = regexp.MustCompile(`(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|` +
	`^(?:[0-3]?\d[-/. ]+[0-3]?\d[-/. ]+(?:[12]\d)?\d\d|[12]\d{3}[-/. ]+[0-3]?\d[-/. ]+[0-3]?\d|[12]\d{7})(?:$|[ T,_-]+\d\d?[:h]|T\d)`)

// ResemblesDate reports whether a date format might read text. A phone number does not.
func ResemblesDate(text string) bool { return datePattern.MatchString(trim(text)) }
