package redact

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"datastash/event"
	"datastash/internal/base/mem"
)

// minDistinctiveDigits is the length from which a number in a text is no coincidence.
const minDistinctiveDigits = 5

// cellBoundaries are the bytes around a whole value in CSV, JSON, XML and key-value text.
const cellBoundaries = ",;|\t\"'<>=\r\n"

// replacement is a byte range of a text, and what to put there.
type replacement struct {
	start, end int
	mask       string
}

// replaceValues replaces the values of t.redactions in raw, finding them by
// their text. isComplete is false if one of them does not occur.
func (t *Tracker) replaceValues(b *event.Batch, raw string) (redacted string, isComplete bool) {
	t.replacements, isComplete = t.replacements[:0], true
	for _, r := range t.redactions {
		walkScalars(r.parsed.value, func(v event.Value) {
			count := len(t.replacements)
			value := b.Text(v)
			t.replacements = appendOccurrences(t.replacements, raw, value, r.mask)
			isComplete = isComplete && (value == "" || len(t.replacements) > count)
		})
	}
	return applyReplacements(b, raw, t.replacements), isComplete
}

func walkScalars(v event.Value, visit func(event.Value)) {
	switch v.Kind() {
	case event.KindArray:
		for _, item := range v.Array() {
			walkScalars(item, visit)
		}
	case event.KindObject:
		for _, f := range v.Object().Fields {
			walkScalars(f.Value, visit)
		}
	default:
		visit(v)
	}
}

// appendOccurrences appends the range that value was parsed from, if it points
// into raw, and each other occurrence that is unlikely to be a coincidence. If
// there is neither, it appends each occurrence as a whole word.
func appendOccurrences(found []replacement, raw, value, mask string) []replacement {
	if value == "" {
		return found
	}
	count := len(found)
	if start, ok := mem.OffsetIn(raw, value); ok {
		found = append(found, replacement{start, start + len(value), mask})
	}
	isDistinctive := len(value) >= minDistinctiveDigits || len(value) > 2 && strings.ContainsFunc(value, unicode.IsLetter)
	if isDistinctive {
		found = appendMatches(found, raw, value, mask, isWordBoundary)
	}
	for _, isBoundary := range []func(rune) bool{isCellBoundary, isWordBoundary} {
		if len(found) == count {
			found = appendMatches(found, raw, value, mask, isBoundary)
		}
	}
	return found
}

func isWordBoundary(r rune) bool { return !isContent(r) }
func isCellBoundary(r rune) bool { return strings.ContainsRune(cellBoundaries, r) }

func appendMatches(found []replacement, raw, value, mask string, isBoundary func(rune) bool) []replacement {
	if lowerRaw, lowerValue := strings.ToLower(raw), strings.ToLower(value); len(lowerRaw) == len(raw) && len(lowerValue) == len(value) {
		raw, value = lowerRaw, lowerValue
	}
	for start := 0; ; start++ {
		index := strings.Index(raw[start:], value)
		if index < 0 {
			return found
		}
		start += index
		end := start + len(value)
		before, _ := utf8.DecodeLastRuneInString(raw[:start])
		after, _ := utf8.DecodeRuneInString(raw[end:])
		if (start == 0 || isBoundary(before)) && (end == len(raw) || isBoundary(after)) {
			found = append(found, replacement{start, end, mask})
			start = end - 1
		}
	}
}

// applyReplacements rewrites raw. Of ranges that overlap, the first one's mask covers all.
func applyReplacements(b *event.Batch, raw string, replacements []replacement) string {
	if len(replacements) == 0 {
		return raw
	}
	slices.SortFunc(replacements, func(x, y replacement) int { return cmp.Or(x.start-y.start, y.end-x.end) })
	out, copied := b.Buffer(len(raw)+64), 0
	for _, r := range replacements {
		if r.start >= copied {
			out = append(append(out, raw[copied:r.start]...), r.mask...)
		}
		copied = max(copied, r.end)
	}
	return b.Keep(append(out, raw[copied:]...))
}

// isContent reports whether r carries information, unlike punctuation and spaces.
func isContent(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// normalize returns the letters and digits of v, in lower case.
func normalize(b *event.Batch, v event.Value) string {
	source := b.Text(v)
	out := b.Buffer(len(source))
	for _, r := range source {
		if isContent(r) {
			out = utf8.AppendRune(out, unicode.ToLower(r))
		}
	}
	return b.Keep(out)
}

// hasSameContent reports whether current is original, or only another format of it.
func hasSameContent(b *event.Batch, original, current event.Value) bool {
	if event.Equal(original, current) {
		return true
	}
	if current.IsNumber() {
		number, ok := event.ParseFloat(strings.TrimSpace(b.Text(original)))
		if ok && number == current.Float() {
			return true
		}
	}
	// The result of a hash is longer than most values, which spares normalizing it.
	if len(b.Text(current)) > 4*len(b.Text(original))+16 {
		return false
	}
	return normalize(b, original) == normalize(b, current)
}

// isKeptIn reports whether an assignment has kept original, alone or within a longer text.
func isKeptIn(b *event.Batch, current, original event.Value) bool {
	text := b.Text(original)
	return hasSameContent(b, original, current) || len(text) > 2 && strings.Contains(b.Text(current), text)
}

// containsContent reports whether current holds original, in any format.
func containsContent(b *event.Batch, current, original event.Value) bool {
	return hasSameContent(b, original, current) || strings.Contains(normalize(b, current), normalize(b, original))
}

// Message replaces, in a message about e, each value of the fields at paths.
func Message(e *event.Event, paths []*event.Path, message string) string {
	var found []replacement
	for _, path := range paths {
		value, _ := lookup(e, path, path.Names())
		walkScalars(value, func(v event.Value) {
			if text := e.Batch().Text(v); text != "" {
				found = appendMatches(found, message, text, Placeholder, isWordBoundary)
			}
		})
	}
	return strings.Clone(applyReplacements(e.Batch(), message, found))
}
