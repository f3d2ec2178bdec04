package filtertest

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"datastash/event"
	"datastash/internal/base/datetime"
)

// Run runs the suites, writes each difference and a summary to out, and returns the number of failed cases.
func (c *Config) Run(ctx context.Context, suites []*Suite, out io.Writer) (failedCount int, err error) {
	passedCount := 0
	for _, suite := range suites {
		actual, err := c.runSuite(ctx, suite)
		if err != nil {
			return failedCount, err
		}
		suite.regroupEvents(actual)
		for i, testCase := range suite.cases {
			lines := suite.compareEvents(testCase.expected, actual[i])
			if lines == nil {
				passedCount++
				continue
			}
			failedCount++
			title := strings.TrimSuffix(fmt.Sprintf("%s, case %d: %s", suite.Name, i+1, testCase.description), ": ")
			fmt.Fprintf(out, "FAIL %s\n  %s\n", title, strings.Join(lines, "\n  "))
		}
	}
	_, err = fmt.Fprintf(out, "%d passed, %d failed\n", passedCount, failedCount)
	return failedCount, err
}

// regroupEvents gives each case as many events as it expects, if the total is right,
// since a filter may emit a case's event only during a later case.
func (s *Suite) regroupEvents(actual [][]event.Value) {
	events, expectedCount := slices.Concat(actual...), 0
	for _, testCase := range s.cases {
		expectedCount += len(testCase.expected)
	}
	if expectedCount != len(events) {
		return
	}
	for i, testCase := range s.cases {
		actual[i], events = events[:len(testCase.expected)], events[len(testCase.expected):]
	}
}

// compareEvents returns the lines that describe the differences, or nil.
func (s *Suite) compareEvents(expected, actual []event.Value) (lines []string) {
	for _, v := range slices.Concat(expected, actual) {
		for _, path := range s.ignored {
			removeField(v.Object(), path.Names())
		}
	}
	for i := range max(len(expected), len(actual)) {
		switch {
		case i >= len(actual):
			lines = append(lines, fmt.Sprintf("event %d is missing", i+1), "  - "+expected[i].String())
		case i >= len(expected):
			lines = append(lines, fmt.Sprintf("event %d is not expected", i+1), "  + "+actual[i].String())
		default:
			if differences := appendDifferences(nil, "", &expected[i], &actual[i]); differences != nil {
				lines = append(append(lines, fmt.Sprintf("event %d differs (- expected, + actual)", i+1)), differences...)
			}
		}
	}
	return lines
}

// removeField removes the field at names, and each parent that it leaves empty.
func removeField(object *event.Object, names []string) {
	key := event.KeyOf(names[0])
	if len(names) == 1 {
		object.Delete(key)
	} else if child := object.GetAt(0, key).Object(); child != nil && len(child.Fields) > 0 {
		if removeField(child, names[1:]); len(child.Fields) == 0 {
			object.Delete(key)
		}
	}
}

// appendDifferences compares the values of the field at reference. nil is a missing field.
func appendDifferences(lines []string, reference string, expected, actual *event.Value) []string {
	switch {
	case expected == nil || actual == nil:
	case expected.Object() != nil && actual.Object() != nil:
		var keys event.Object
		for _, f := range slices.Concat(expected.Fields(), actual.Fields()) {
			keys.Put(f.Key, event.Null())
		}
		for _, f := range keys.Fields {
			lines = appendDifferences(lines, fmt.Sprintf("%s[%s]", reference, f.Key), expected.Object().Lookup(f.Key), actual.Object().Lookup(f.Key))
		}
		return lines
	case len(expected.Array()) > 0 && len(expected.Array()) == len(actual.Array()):
		for i := range expected.Array() {
			lines = appendDifferences(lines, fmt.Sprintf("%s[%d]", reference, i), &expected.Array()[i], &actual.Array()[i])
		}
		return lines
	case isSameValue(*expected, *actual):
		return lines
	}
	if expected != nil {
		lines = append(lines, fmt.Sprintf("  - %s: %s", reference, expected.AppendJSON(nil)))
	}
	if actual != nil {
		lines = append(lines, fmt.Sprintf("  + %s: %s", reference, actual.AppendJSON(nil)))
	}
	return lines
}

// isSameValue compares a timestamp as an instant, since versions of Logstash print different fractions.
func isSameValue(expected, actual event.Value) bool {
	if text, isText := expected.Str(); isText && actual.Kind() == event.KindTime {
		instant, ok := datetime.ParseISO(text, time.UTC)
		return ok && instant.Equal(actual.Time())
	}
	return event.Equal(expected, actual)
}
