package sniff

import (
	"fmt"
	"strconv"
	"strings"

	"datastash/internal/format/csv"
)

// maxLineWidth bounds the sum of Options.Widths.
const maxLineWidth = 1 << 20

// newFixedDialect returns the dialect of Options.Widths.
func newFixedDialect(widths string) (csv.Dialect, error) {
	var gutters strings.Builder
	for text := range strings.SplitSeq(widths, ",") {
		width, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || width < 1 || width > maxLineWidth-gutters.Len() {
			return csv.Dialect{}, fmt.Errorf("the widths must be positive integers with a sum of at most %d, as in 4,10,5, and %q is not", maxLineWidth, text)
		}
		gutters.WriteString(strings.Repeat(" ", width-1) + "|")
	}
	return csv.Dialect{Separator: " ", Style: csv.Fixed, Gutters: gutters.String()}, nil
}

// FormatWidths returns widths as Options.Widths takes them.
func FormatWidths(widths []int) string {
	texts := make([]string, len(widths))
	for i, width := range widths {
		texts[i] = strconv.Itoa(width)
	}
	return strings.Join(texts, ",")
}
