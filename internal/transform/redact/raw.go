package redact

import (
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/config/fieldusage"
	"datastash/internal/transform/rubycompat"
)

// Placeholder stands for a hidden value that has no masked form.
const Placeholder = "[redacted]"

// minEmbeddedBytes is the length from which a raw text inside another text is no coincidence.
const minEmbeddedBytes = 8

var metadataPath = event.PathOf("@metadata")

// redaction is a parsed value that is hidden, and the text to put in its stead.
type redaction struct {
	parsed *parsedValue
	mask   string
}

// redactRaw redacts the hidden values of a parse in each field of e that holds its raw text.
// isEarly also redacts those that a later filter will remove or mask by name.
func (t *Tracker) redactRaw(e *event.Event, n *note, isEarly bool) {
	t.redactions = t.redactions[:0]
	isConverted := !slices.ContainsFunc(t.chain, func(other *note) bool { return other.isUnconverted })
	for i := range n.values {
		mask, isHidden := findMask(e, &n.values[i], n.parser.LogLine, isConverted)
		if field := n.values[i].field; isEarly && !isHidden && field.Hidden && field.Named && (field.Masked || !n.parser.LogLine) {
			mask, isHidden = Placeholder, true
		}
		if isHidden {
			if n.parser.Redact != nil || mask == Placeholder && !n.parser.LogLine {
				mask = ""
			}
			t.redactions = append(t.redactions, redaction{&n.values[i], mask})
		}
	}
	if len(t.redactions) == 0 {
		return
	}
	b := e.Batch()
	if !slices.Equal(n.redactions, t.redactions) {
		n.redacted = t.redactText(b, n)
		t.applied = append(t.applied, t.redactions...)
		n.redactions = t.applied[len(t.applied)-len(t.redactions):]
	}
	for _, other := range t.chain {
		for _, paths := range other.holders {
			for _, path := range paths {
				t.redactHolder(b, e.Find(path), n)
			}
		}
	}
	if len(n.raw) >= minEmbeddedBytes || len(n.redacted) > 0 && !n.parser.LogLine {
		replaceEmbedded(b, new(event.Hash(&e.Object)), n)
		if len(t.usage.Handled) > 0 {
			replaceEmbedded(b, e.Find(metadataPath), n)
		}
	}
}

// findMask reports whether e leaves without a parsed value, and returns its masked form, if any.
func findMask(e *event.Event, parsed *parsedValue, isLogLine, isConverted bool) (mask string, isHidden bool) {
	b, survives := e.Batch(), false
	for _, alias := range parsed.field.Aliases {
		current, exists := lookup(e, alias.Path, alias.Names)
		switch {
		case !exists, metadataPath.Contains(alias.Path):
		case alias.Converted:
			survives = survives || isConverted && !alias.Overwritten
		case alias.Overwritten && !hasSameContent(b, parsed.value, current):
			if !alias.Copied {
				return maskText(b, current), true
			}
		case alias.Copied:
			survives = survives || containsContent(b, current, parsed.value)
		case alias.Assigned && !isKeptIn(b, current, parsed.value):
			// A log line keeps a value that was only removed or replaced by a label.
			if !isLogLine || parsed.field.Masked && !fieldusage.IsStandard(alias.Path) {
				return Placeholder, true
			}
			survives = true
		default:
			survives = true
		}
	}
	if isLogLine {
		return Placeholder, !survives && parsed.field.Masked
	}
	return "", !survives
}

func maskText(b *event.Batch, masked event.Value) string {
	if masked.Kind() >= event.KindArray {
		return Placeholder
	}
	return b.Text(masked)
}

// redactText returns the raw text of n without the values of t.redactions.
func (t *Tracker) redactText(b *event.Batch, n *note) string {
	if n.parser.Redact != nil {
		t.hiddenPaths = t.hiddenPaths[:0]
		for _, r := range t.redactions {
			t.hiddenPaths = append(t.hiddenPaths, r.parsed.field.Path)
		}
		if redacted, ok := n.parser.Redact(b, n.raw, t.hiddenPaths); ok {
			return redacted
		}
	}
	redacted, isComplete := t.replaceValues(b, n.raw)
	// A parser that unescapes or edits values leaves no way to find them. A
	// codec's source may hold any text, which need not have the value at all.
	if !isComplete && n.parser.Redact == nil {
		return Placeholder
	}
	return redacted
}

// redactHolder redacts a field that held the raw text of some parser, and may have been edited since.
func (t *Tracker) redactHolder(b *event.Batch, holder *event.Value, n *note) {
	if holder == nil {
		return
	}
	for i := range holder.Array() { // the text was split
		if piece, isText := holder.Array()[i].Str(); isText && piece != n.raw {
			redacted, _ := t.replaceValues(b, piece)
			holder.Array()[i] = event.String(redacted)
		}
	}
	current, isText := holder.Str()
	switch {
	case !isText, current == n.redacted:
	case current == n.raw:
		*holder = event.String(n.redacted)
	case n.isPiece && strings.Contains(current, n.raw):
		// The other pieces hold the hidden values of other events.
		*holder = event.String(n.redacted)
	case len(n.raw) >= minEmbeddedBytes && strings.Contains(current, n.raw):
	case strings.HasPrefix(n.raw, current):
		*holder = event.String(rubycompat.Truncate(n.redacted, len(current)))
	default:
		redacted, _ := t.replaceValues(b, current)
		*holder = event.String(redacted)
	}
}

// replaceEmbedded replaces the raw text of n wherever it occurs in v.
func replaceEmbedded(b *event.Batch, v *event.Value, n *note) {
	switch current, _ := v.Str(); v.Kind() {
	case event.KindString:
		if current == n.raw {
			*v = event.String(n.redacted)
		} else if len(n.raw) >= minEmbeddedBytes && len(current) > len(n.raw) {
			*v = event.String(strings.ReplaceAll(current, n.raw, n.redacted))
		}
	case event.KindArray:
		for i := range v.Array() {
			replaceEmbedded(b, &v.Array()[i], n)
		}
	case event.KindObject:
		for i := range v.Object().Fields {
			replaceEmbedded(b, &v.Object().Fields[i].Value, n)
		}
	}
}
