package xmltree

import (
	"errors"
	"fmt"
	"regexp"
)

// syntaxError has a reason as a format and its arguments. An argument for %s is text of the document.
type syntaxError struct {
	line   int
	format string
	args   []any
}

func (e *syntaxError) Error() string {
	return fmt.Sprintf("invalid XML on line %d: %s", e.line, fmt.Sprintf(e.format, e.args...))
}

var verbPattern = regexp.MustCompile(`%[.\d]*s`)

// DescribeWithoutNames returns the reason of an error of ParseXML, without its line and without any text of the document.
func DescribeWithoutNames(err error) string {
	syntax, ok := errors.AsType[*syntaxError](err)
	switch {
	case !ok:
		return err.Error()
	case verbPattern.MatchString(syntax.format):
		return verbPattern.ReplaceAllString(syntax.format, "NAME")
	}
	return fmt.Sprintf(syntax.format, syntax.args...)
}
