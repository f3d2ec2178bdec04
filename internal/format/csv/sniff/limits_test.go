package sniff

import (
	"strings"
	"testing"

	"datastash/internal/format/csv"
)

func TestTooManyColumnsAreNotOne(t *testing.T) {
	for _, delimiter := range []string{",", ";", "\t", "|"} {
		row := strings.Repeat("a b"+delimiter, csv.MaxColumns) + "c\n"
		if got := Sniff(row+row+row, true, Options{}); got.Dialect.Separator != delimiter || got.Layout.Width <= csv.MaxColumns {
			t.Errorf("%q: got %q and %d columns", delimiter, got.Dialect.Separator, got.Layout.Width)
		}
	}
}

func TestLongListStaysInItsCell(t *testing.T) {
	row := "7\t" + strings.Repeat("0.5,", csv.MaxColumns) + "1\n"
	if got := Sniff("id\tvector\n"+row+row+row, true, Options{}); got.Dialect.Separator != "\t" || got.Layout.Width != 2 {
		t.Errorf("got %q and %d columns", got.Dialect.Separator, got.Layout.Width)
	}
}

func TestRowThatTheHeadCutsIsNoHeader(t *testing.T) {
	if l := Sniff("the start of a very long li", false, Options{}).Layout; len(l.Header) > 0 || l.Offset != 0 {
		t.Errorf("the data would start inside the row: %+v", l)
	}
}
