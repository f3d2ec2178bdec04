package grok

import (
	"math"
	"slices"
	"strings"
	"time"

	"datastash/event"
	"datastash/internal/base/regex"
)

// The tags of an event whose pattern matched, but with a capture that went wrong.
const (
	// TagConversion marks text that is not the number that its type asks for. The text is stored.
	TagConversion = "_grokconversionfailure"
	// TagStore marks a capture that its field cannot take, as when a parent is not a hash.
	TagStore = "_grokstorefailure"
)

// capture says what becomes of one group.
type capture struct {
	group     int
	field     *event.Path
	key       event.Key                        // of field, if flat
	flat      bool                             // the field is at the top, and nothing else in the pattern can create it
	convert   func(string) (event.Value, bool) // nil for text
	overwrite bool
	twins     []int // the other groups with this field
}

var converters = map[string]func(string) (event.Value, bool){"int": toInt, "float": toFloat}

func newCaptures(groups []string, o Options) ([]capture, error) {
	var captures []capture
	for group, name := range groups {
		if name == "" {
			continue
		}
		kind := ""
		if reference, ok := strings.CutPrefix(name, groupMark); ok {
			name, kind, _ = strings.Cut(reference, ":")
		}
		written := event.ParsePath(name)
		if err := written.Err(); err != nil {
			return nil, err
		}
		c := capture{group: group, field: written.Under(o.Target), convert: converters[kind]}
		c.key, c.flat = c.field.Key()
		c.flat = c.flat && c.key != event.TimestampKey && c.key != event.TagsKey
		c.overwrite = slices.ContainsFunc(o.Overwrite, func(p *event.Path) bool { return same(p, written) || same(p, c.field) })
		top := c.field.Names()[0]
		for i := range captures {
			earlier := &captures[i]
			if earlier.field.Names()[0] != top {
				continue
			}
			earlier.flat, c.flat = false, false
			if same(earlier.field, c.field) {
				earlier.twins, c.twins = append(earlier.twins, group), append(c.twins, earlier.group)
			}
		}
		captures = append(captures, c)
	}
	return captures, nil
}

func same(a, b *event.Path) bool { return slices.Equal(a.Names(), b.Names()) }

// toInt cuts a number toward zero.
func toInt(text string) (event.Value, bool) {
	text = strings.TrimSpace(text)
	whole, fraction, _ := strings.Cut(text, ".")
	if n, ok := event.ParseInt(whole); ok && strings.Trim(fraction, "0123456789") == "" {
		return n, true
	}
	f, ok := event.ParseFloat(text)
	return event.Int(int64(f)), ok && math.Abs(f) < 1<<53
}

func toFloat(text string) (event.Value, bool) {
	f, ok := event.ParseFloat(strings.TrimSpace(text))
	return event.Float(f), ok
}

// Matcher applies a Pattern to events, for one goroutine.
type Matcher struct {
	*Pattern
	finder *regex.Finder
}

// NewMatcher returns a Matcher with working memory of its own.
func (p *Pattern) NewMatcher() *Matcher { return &Matcher{p, p.re.NewFinder()} }

// SetTimeout replaces the pattern's time limit for the searches that follow.
func (m *Matcher) SetTimeout(limit time.Duration) { m.finder.Timeout = limit }

// Apply searches text, which must live as long as e, and stores the captures
// of a match in e. The only error is regex.ErrTimeout.
func (m *Matcher) Apply(e *event.Event, text string) (matched bool, err error) {
	offsets, err := m.finder.Find(text)
	if offsets == nil {
		return false, err
	}
	before := len(e.Fields)
	for i := range m.captures {
		c := &m.captures[i]
		start, end := offsets[2*c.group], offsets[2*c.group+1]
		switch {
		case start >= end:
			if m.keepEmpty {
				c.storeEmpty(e, offsets)
			}
		case c.convert != nil:
			v, ok := c.convert(text[start:end])
			if !ok {
				v = event.String(text[start:end])
				e.Warn(TagConversion)
			}
			c.store(e, v)
		case c.flat && !holds(e.Fields[:before], c.key):
			e.Append(c.key, event.String(text[start:end]))
		default:
			c.store(e, event.String(text[start:end]))
		}
	}
	return true, nil
}

func holds(fields []event.Field, key event.Key) bool {
	for i := range fields {
		if fields[i].Key == key {
			return true
		}
	}
	return false
}

func (c *capture) store(e *event.Event, v event.Value) {
	if old := e.Find(c.field); old != nil && !old.IsNull() && !c.overwrite {
		v = e.Batch().Extend(e.Batch().Items(*old), v)
	}
	if e.Set(c.field, v) != nil {
		e.Warn(TagStore)
	}
}

// storeEmpty stores a capture without text. Null never joins another value.
func (c *capture) storeEmpty(e *event.Event, offsets []int) {
	tookPart := func(group int) bool { return offsets[2*group] >= 0 }
	switch {
	case tookPart(c.group) && c.convert == nil:
		c.store(e, event.String(""))
	case !slices.ContainsFunc(c.twins, tookPart) && (c.overwrite || e.Find(c.field) == nil):
		c.store(e, event.Null())
	}
}
