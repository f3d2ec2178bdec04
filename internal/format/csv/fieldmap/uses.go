package fieldmap

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/config/fieldusage"
)

// joinNames identifies a field, however its reference is written.
func joinNames(p *event.Path) string { return strings.Join(p.Names(), "\x00") }

// fold forgets letter case, spaces, what stands for them, invisible characters and stray quotes.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || strings.ContainsRune(`"'_-`, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// checkSpelling refuses a layout in which a column would pass its removal or mask under another spelling.
func checkSpelling(u *fieldusage.Usage, l *Layout) error {
	named, handled, byFold := map[string]bool{}, map[string]bool{}, map[string]fieldusage.Reference{}
	for _, p := range u.Handled {
		handled[joinNames(p)] = true
	}
	for _, reference := range slices.Concat(u.Removed, u.Masked) {
		name := joinNames(reference.Path)
		named[name] = true
		if !handled[name] && !fieldusage.IsStandard(reference.Path) {
			byFold[fold(name)] = reference
		}
	}
	for _, r := range slices.Backward(u.Renamed) {
		if name := joinNames(r.From.Path); named[joinNames(r.To)] && !fieldusage.IsStandard(r.From.Path) {
			named[name], byFold[fold(name)] = true, r.From
		}
	}
	present := map[string]bool{}
	for _, c := range l.columns {
		if c.path != nil {
			present[joinNames(c.path)] = true
		}
	}
	missing := map[string]*event.Path{}
	for _, path := range u.Written {
		if name := joinNames(path); !present[name] && !handled[name] && !fieldusage.IsStandard(path) {
			missing[fold(name)] = path
		}
	}
	for _, c := range l.columns {
		if c.path == nil {
			continue
		}
		name, names := joinNames(c.path), c.path.Names()
		if last := names[len(names)-1]; l.Header != nil && c.name != last && !named[name] && !handled[name] {
			if first := strings.TrimSuffix(name, last) + c.name; named[first] {
				return &diag.Problem{
					Message: fmt.Sprintf("the config hides the column %q, but the header has it twice", c.name),
					Hint:    fmt.Sprintf("the second one is called %q; name that too", last),
				}
			}
		}
		// Beside the exact name, only another letter case is taken for the same column.
		reference, isSimilar := byFold[fold(name)]
		if isSimilar && !named[name] && !handled[name] && (!present[joinNames(reference.Path)] || isHiddenVariant(u, reference.Path, name)) {
			return diag.Errorf(reference.Span, "the config hides %q, but the column is spelled %q, so its values would get through", reference.Path, c.name).
				WithHint("write %q here, or mend the header", c.name)
		}
		if path := missing[fold(name)]; path != nil {
			l.Warnings = append(l.Warnings, fmt.Sprintf("an output writes %q, but the column is spelled %q, so its cells will be empty", path, c.name))
		}
		isRemoved := slices.ContainsFunc(u.Removed, func(r fieldusage.Reference) bool { return joinNames(r.Path) == name })
		if l.Header != nil && fieldusage.IsStandard(c.path) && isRemoved {
			l.Warnings = append(l.Warnings, fmt.Sprintf("remove_field names %q, which here is a real column, so that is removed too; "+
				"to keep it, take the name out of remove_field", name))
		}
	}
	return nil
}

func isHiddenVariant(u *fieldusage.Usage, path *event.Path, name string) bool {
	return strings.EqualFold(joinNames(path), name) && u.Analyze(path).Hidden
}

// checkMasks refuses a layout that lacks the column of an unconditional mask.
func checkMasks(u *fieldusage.Usage, l *Layout, source string) error {
	var names []string
	for _, c := range l.columns {
		names = append(names, c.name)
	}
	for _, required := range u.Requirements() {
		if slices.ContainsFunc(required.Origins, func(origin *event.Path) bool { return l.findColumn(origin) >= 0 }) {
			continue
		}
		// The names are not listed, since the first row of a file without a header is data.
		origin := required.Origins[len(required.Origins)-1]
		hint := "name the column as the file does"
		if i := slices.IndexFunc(names, func(name string) bool { return strings.Contains(fold(name), fold(origin.String())) }); i >= 0 {
			hint = fmt.Sprintf("write %q here if that is the column", names[i])
		}
		return diag.Errorf(required.Span, "the config masks %q, but %s has no such column, so its values may get through under another name", origin, source).
			WithHint("%s; if only some files have it, put the mask inside if [%s] { }", hint, strings.Join(required.Path.Names(), "]["))
	}
	return nil
}

// CheckColumns refuses a table whose columns, called names, would pass a removal or
// mask of usage. With no names, each row names its own, and nothing is checked.
func CheckColumns(usage *fieldusage.Usage, names []string, source string) error {
	if names == nil {
		return nil
	}
	layout := new(Spec).fromHeader(names)
	return cmp.Or(checkSpelling(usage, layout), checkMasks(usage, layout, source))
}

// findHiddenColumns returns the indexes of the columns that u hides.
func findHiddenColumns(u *fieldusage.Usage, l *Layout) (indexes []int) {
	for _, field := range u.HiddenFields() {
		if index := l.findColumn(field.Path); index >= 0 {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// findColumn returns the index of the first column at, above or beneath path, or -1.
func (l *Layout) findColumn(path *event.Path) int {
	return slices.IndexFunc(l.columns, func(c column) bool { return c.path != nil && (path.Contains(c.path) || c.path.Contains(path)) })
}

// applyUsage checks the layout of source against u, and guards its hidden columns.
func (s *Spec) applyUsage(u *fieldusage.Usage, l *Layout, source string) error {
	if err := checkSpelling(u, l); err != nil {
		return err
	}
	hidden := findHiddenColumns(u, l)
	if len(hidden) > 0 && s.Ragged != "keep" {
		l.Width = cmp.Or(l.Width, len(l.columns)) // a shifted cell would pass its removal or mask
	}
	if u.RemovesAny || u.OverwritesAny {
		hidden = append(hidden, 0)
	}
	if len(hidden) > 0 && len(l.columns) > 1 {
		l.headerGuard = newHeaderGuard(l, hidden[0])
	}
	if len(l.columns) == 0 || source == "" {
		return nil
	}
	return checkMasks(u, l, source)
}
