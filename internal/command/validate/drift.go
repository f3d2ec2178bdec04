package validate

import (
	"slices"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/format/csv/repair"
	"datastash/internal/format/schema"
)

// Compare warns, in the later reports, of how the files differ from the
// earlier ones. It returns the columns that hold the rows of them all.
func Compare(reports []*Report) (common []schema.Column) {
	reports = slices.DeleteFunc(slices.Clone(reports), func(r *Report) bool { return len(r.Columns) == 0 })
	for _, r := range reports {
		common = schema.Union(common, r.Schema())
	}
	// origin is the first file in which a column has values.
	type origin struct {
		file string
		was  schema.Type
	}
	origins, commonTypes := map[string]origin{}, map[string]schema.Type{}
	for _, c := range common {
		commonTypes[c.Name] = c.Type
	}
	for _, r := range reports {
		found := newFindings(DefaultRepeats)
		place := func(i int) Position {
			return Position{Line: max(r.Layout.HeaderLine, 1), Column: max(r.Columns[i].Position, 1)}
		}
		compareNames(found, Warning, reports[0].File, reports[0].Schema(), r.Columns, place)
		for i, c := range r.Columns {
			first, seen := origins[c.Name]
			switch {
			case c.Kind == schema.Null:
			case !seen:
				origins[c.Name] = origin{r.File, c.Type}
			case first.was.APIName() != c.APIName():
				to := commonTypes[c.Name].APIName()
				found.add(groupKey{TypeDrift, Warning, c.Name}, 1, func() Problem {
					return problem(place(i), "column %s is %s here, but %s in %s; the common type is %s", c.Name, c.APIName(), first.was.APIName(), first.file, to).
						withHint("use %s to load all the files into one table; --ddl prints a table that holds them", to)
				})
			}
		}
		if len(found.groups) > 0 {
			found.addTo(r)
		}
	}
	return common
}

// compareNames finds the columns that are missing, new or moved, when columns
// are held against those of a reference.
func compareNames(found *findings, severity Severity, reference string, expected []schema.Column, columns []Column, locate func(int) Position) {
	have, index := make([]schema.Column, len(columns)), map[string]int{}
	for i, c := range columns {
		have[i], index[c.Name] = c.Column, i
	}
	difference := schema.Compare(expected, have)
	for _, name := range difference.Missing {
		found.once(MissingColumn, severity, problem(locate(0), "column %s is missing; %s has it", repair.Printable(name), reference).
			withHint("add the column, even if it stays empty, or drop it from the table"))
	}
	for _, name := range difference.Added {
		found.add(groupKey{kind: NewColumn, severity: severity}, found.repeats, func() Problem {
			p := problem(locate(index[name]), "column %s is new; %s does not have it", name, reference)
			if old, ok := diag.Closest(name, difference.Missing); ok {
				return p.withHint("it may be %s under another name; if so, rename it", repair.Printable(old))
			}
			return p.withHint("remove the column, or add it to the table")
		})
	}
	if !difference.Reordered {
		return
	}
	var order []int
	var names []string
	for _, c := range expected {
		if i, ok := index[strings.ToLower(c.Name)]; ok {
			order, names = append(order, i), append(names, columns[i].Name)
		}
	}
	for n, i := range slices.Sorted(slices.Values(order)) {
		if i != order[n] {
			found.once(ReorderedColumns, severity, problem(locate(i), "the columns are in another order: %s stands where %s has %s", columns[i].Name, reference, names[n]).
				withHint("a load by position would mix them up; order them as %s", repair.Printable(strings.Join(names, ", "))))
			return
		}
	}
}
