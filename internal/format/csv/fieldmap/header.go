package fieldmap

import (
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/config/fieldusage"
)

// checkIsHeader refuses a first row that is no header, if the columns that the
// config hides would get through under other names because of that.
func (h *head) checkIsHeader(layout *Layout, uses *fieldusage.Usage) error {
	missing := slices.DeleteFunc(slices.Concat(uses.Removed, uses.Masked), func(use fieldusage.Reference) bool {
		return fieldusage.IsStandard(use.Path) ||
			slices.ContainsFunc(uses.Handled, func(p *event.Path) bool { return joinNames(p) == joinNames(use.Path) }) ||
			slices.ContainsFunc(layout.columns, func(c column) bool { return c.path != nil && fold(joinNames(c.path)) == fold(joinNames(use.Path)) })
	})
	header, body := h.cells[0], [][]string(nil)
	if len(missing) > 0 || countFilled(header) < len(header) {
		body = split(layout.syntax.Dialect, h.rows[1:min(len(h.rows), headerContextRows)])
	}
	for i, title := range split(layout.syntax.Dialect, h.titles) {
		if use, ok := findNamed(missing, title); ok {
			return diag.Errorf(use.Span, "the config hides %q, which %s has in line %d, but the rows match the header in line %d, so its values may get through",
				use.Path, h.file, h.titles[i].Line, h.rows[0].Line).WithHint("mend the header; if line %d is a title, %s", h.titles[i].Line, dropTitle)
		}
	}
	for i := 0; len(header) == 1 && i < len(h.rows); i++ {
		words := strings.FieldsFunc(h.rows[i].Text, func(r rune) bool { return strings.ContainsRune(",;|\t", r) })
		if use, ok := findNamed(missing, words); ok {
			return diag.Errorf(use.Span, "the config hides %q, which %s has in line %d, but the file reads as one column, so its values would get through",
				use.Path, h.file, h.rows[i].Line).WithHint("set separator, and %s", dropTitle)
		}
	}
	for i, row := range body[:min(len(body), 10)] {
		if len(missing) == 0 || countFilled(row) <= countFilled(header) && (i+1 == len(body) || !hasNumber(body[i+1])) || hasNumber(row) {
			continue
		}
		if use, ok := findNamed(missing, row); ok && (i == 0 || countFilled(header) < len(header)) {
			return diag.Errorf(use.Span, "the config hides %q, which %s has in line %d and not in its first row, so its values would get through", use.Path, h.file, h.rows[i+1].Line).
				WithHint("%s", dropTitle)
		}
	}
	if len(missing) > 0 && len(findHiddenColumns(uses, layout)) == 0 && len(body) > 0 && hasNumber(header) &&
		slices.EqualFunc(header, body[0], func(a, b string) bool { return isNumber(a) == isNumber(b) }) {
		return diag.Errorf(missing[0].Span, "the config hides %q, but %s has no such column, and its first row looks like data", missing[0].Path, h.file).
			WithHint("if the file has no header, name its columns with columns => [...]; otherwise take this name out")
	}
	if countFilled(header) < len(header)-1 && len(body) > 1 && countFilled(body[0]) == len(header) && !hasNumber(body[0]) && hasNumber(body[1]) {
		layout.Warnings = append(layout.Warnings, "the first row has gaps and the second looks like a header, but is read as data; "+dropTitle)
	}
	return nil
}

// findNamed returns the first of references that cells name, if there are several cells.
func findNamed(references []fieldusage.Reference, cells []string) (fieldusage.Reference, bool) {
	for _, reference := range references {
		name := fold(joinNames(reference.Path))
		if countFilled(cells) > 1 && slices.ContainsFunc(cells, func(cell string) bool { return fold(cell) == name }) {
			return reference, true
		}
	}
	return fieldusage.Reference{}, false
}

func isNumber(cell string) bool {
	_, ok := event.ParseFloat(cell)
	return ok
}

func hasNumber(cells []string) bool { return slices.ContainsFunc(cells, isNumber) }
