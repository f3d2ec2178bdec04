package filter

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"datastash/event"
)

// dissectRole is what becomes of a key's text. Keys are stored in this order.
type dissectRole int

const (
	dissectSet      dissectRole = iota // %{a}
	dissectAppend                      // %{+a}
	dissectIndirect                    // %{&a}
	dissectSkip                        // %{}, %{?a}
)

type dissectKey struct {
	role   dissectRole
	name   string
	field  *event.Path
	order  int
	padded bool   // repeats of the delimiter after it are skipped
	joiner string // what an append puts before the text
	after  string // the delimiter
	namer  *dissectKey

	text string // from the last match
}

// dissectPattern is keys between literal delimiters.
type dissectPattern struct {
	lead   string
	keys   []*dissectKey // as written
	stored []*dissectKey
}

func parseDissect(pattern string) (*dissectPattern, error) {
	p := new(dissectPattern)
	literal := &p.lead
	for {
		before, rest, opened := strings.Cut(pattern, "%{")
		inside, rest, closed := strings.Cut(rest, "}")
		if !opened || !closed {
			*literal = pattern
			break
		}
		key, err := parseDissectKey(inside)
		if err != nil {
			return nil, err
		}
		*literal, key.joiner = before, cmp.Or(before, " ")
		p.keys, literal, pattern = append(p.keys, key), &key.after, rest
	}
	for _, key := range p.keys {
		if key.role == dissectIndirect {
			if i := slices.IndexFunc(p.keys, func(k *dissectKey) bool { return k.role == dissectSkip && k.name == key.name }); i >= 0 {
				key.namer = p.keys[i]
			}
		}
		if key.role != dissectSkip {
			p.stored = append(p.stored, key)
		}
	}
	slices.SortStableFunc(p.stored, func(a, b *dissectKey) int {
		return cmp.Or(cmp.Compare(a.role, b.role), cmp.Compare(a.order, b.order))
	})
	return p, nil
}

func parseDissectKey(inside string) (*dissectKey, error) {
	key := new(dissectKey)
	name, padded := strings.CutSuffix(inside, "->")
	if before, order, _ := strings.CutLast(name, "/"); order != "" && leadingDigits(order) == order {
		key.order, _ = strconv.Atoi(order) // too many digits give the largest order
		name = before
	}
	name, key.padded = strings.CutSuffix(name, "->")
	key.padded = key.padded || padded
	switch {
	case strings.HasPrefix(name, "+&"), strings.HasPrefix(name, "&+"):
		return nil, fmt.Errorf("%%{%s} cannot both append (+) and be indirect (&)", inside)
	case name == "" || name[0] == '?':
		key.role, name = dissectSkip, strings.TrimPrefix(name, "?")
	case name[0] == '+':
		key.role, name = dissectAppend, name[1:]
	case name[0] == '&':
		key.role, name = dissectIndirect, name[1:]
	}
	if name == "" && key.role != dissectSkip {
		return nil, fmt.Errorf("%%{%s} needs a field's name", inside)
	}
	key.name, key.field = name, event.ParsePath(name)
	return key, nil
}

// match gives each key its text.
func (p *dissectPattern) match(s string) bool {
	if s == "" || !strings.HasPrefix(s, p.lead) {
		return false
	}
	s = s[len(p.lead):]
	for i, key := range p.keys {
		if key.after == "" && i == len(p.keys)-1 {
			key.text = s
			break
		}
		end := strings.Index(s, key.after)
		if end < 0 {
			return false
		}
		key.text, s = s[:end], s[end+len(key.after):]
		for key.padded && key.after != "" && strings.HasPrefix(s, key.after) {
			s = s[len(key.after):]
		}
	}
	return true
}

// store writes the texts of the last match.
func (p *dissectPattern) store(e *event.Event) error {
	b := e.Batch()
	for _, key := range p.stored {
		field, text := key.field, key.text
		switch key.role {
		case dissectAppend:
			if old := e.Get(field); !old.IsNull() {
				text = b.Keep(append(append(old.AppendText(b.Buffer(64)), key.joiner...), text...))
			}
		case dissectIndirect:
			if field = key.indirectField(e); field == nil {
				continue
			}
		}
		if err := e.Set(field, event.String(text)); err != nil {
			return err
		}
	}
	return nil
}

// indirectField returns nil if nothing gives the key a name.
func (key *dissectKey) indirectField(e *event.Event) *event.Path {
	name := e.Batch().Text(e.Get(key.field))
	if name == "" && key.namer != nil {
		name = key.namer.text
	}
	if name == "" {
		return nil
	}
	field := e.Batch().Path(name)
	if field.Err() != nil {
		return event.PathOf(name) // data such as a[0] is a name, not a reference
	}
	return field
}
