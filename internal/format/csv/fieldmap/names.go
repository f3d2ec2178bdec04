package fieldmap

import (
	"slices"
	"strings"
	"unicode"

	"datastash/event"
	"datastash/internal/config/fieldusage"
)

// foldCase removes a name's letter case and padding.
func foldCase(name string) string {
	return strings.ToLower(strings.TrimFunc(name, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }))
}

// matchNames gives a detected column the config's spelling, if the two differ only in letter
// case or padding, and neither the config nor the header has a second such spelling.
func (s *Spec) matchNames(u *fieldusage.Usage, l *Layout) {
	spellings := s.collectSpellings(u)
	columnCounts := map[string]int{}
	for _, name := range l.Header {
		columnCounts[foldCase(name)]++
	}
	columns := l.columns
	l.columns, l.keys, l.tangled = nil, nil, false
	for _, c := range columns {
		folded := foldCase(c.name)
		if names := spellings[folded]; len(names) == 1 && names[0] != c.name && columnCounts[folded] == 1 {
			matched := s.column(names[0], event.PathOf(names[0]))
			// A field that a filter creates, or that Logstash adds, is not this column.
			isOtherField := fieldusage.IsStandard(matched.path) || u.IsAdded(matched.path)
			// A pattern or a script may rely on the header's spelling.
			isSpelledOut := slices.ContainsFunc(u.OptionTexts, func(text string) bool { return strings.Contains(text, c.name) })
			if !isOtherField && !isSpelledOut {
				c = matched
			}
		}
		l.add(c)
	}
}

// collectSpellings returns the column names that the config uses, by their foldCase.
func (s *Spec) collectSpellings(u *fieldusage.Usage) map[string][]string {
	paths := slices.Clone(u.Named)
	for _, pair := range s.Convert {
		paths = append(paths, event.PathOf(pair.Key).Under(s.Target))
	}
	spellings := map[string][]string{}
	for _, path := range paths {
		if path == nil || len(path.Names()) == 0 {
			continue
		}
		name := path.Names()[len(path.Names())-1]
		folded := foldCase(name)
		if joinNames(event.PathOf(name).Under(s.Target)) == joinNames(path) && !slices.Contains(spellings[folded], name) {
			spellings[folded] = append(spellings[folded], name)
		}
	}
	return spellings
}
