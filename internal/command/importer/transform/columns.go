package transform

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/base/keyset"
	"datastash/internal/format/schema"
	"datastash/internal/format/tableschema"
)

// Source is what the transforms know of one source. Workers share it.
type Source struct {
	// Columns are the keys of its rows, and Names the same as its header has them. They are nil
	// if each row has its own keys.
	Columns, Names []string
	// HasTextCells is set if an empty text is null. Format reads its text, and
	// DateOrders has the order of the columns whose dates are not ISO 8601, by key.
	HasTextCells bool
	Format       *schema.Format
	DateOrders   map[string]schema.Order
	// Schema, if set, overrides Format for its fields.
	Schema       *tableschema.Schema
	SchemaSource tableschema.Source
	// Duplicates, if set, are the rows that --dedupe drops.
	Duplicates *RowSet
	// Keys, if set, gets the --dedupe key of each row. RankRow gives the keyset.Position.Source of the record at an offset.
	Keys    *keyset.Set
	RankRow func(offset int64) uint32

	mu sync.Mutex
	// seenKeys are the keys that rows had, and matched the names in flags that one of them has.
	seenKeys []string
	matched  map[flagName]bool
}

// flagName is a column's name as a flag gives it.
type flagName struct{ flag, name string }

// NormalizeName folds the letter case and padding of name, and removes spaces, "_" and "-" after a
// letter, so "First Name" equals "first_name", but "_id" differs from "id" and "1-10" from "110".
func NormalizeName(name string) string {
	afterLetter := false
	return strings.Map(func(r rune) rune {
		if afterLetter && (unicode.IsSpace(r) || r == '_' || r == '-') {
			return -1
		}
		afterLetter = unicode.IsLetter(r)
		return r
	}, strings.ToLower(strings.TrimSpace(name)))
}

// FindColumns returns the indexes of the keys that name matches, or whose name in the header it matches. The
// looser database spelling applies only if nothing else matches, so that "amount" leaves "amount %" alone.
func FindColumns(name string, keys, headerNames []string) (indexes []int) {
	for _, normalize := range []func(string) string{NormalizeName, schema.Normalize} {
		expected := normalize(name)
		for i, key := range keys {
			if expected != "" && (normalize(key) == expected || i < len(headerNames) && normalize(headerNames[i]) == expected) {
				indexes = append(indexes, i)
			}
		}
		if len(indexes) > 0 {
			break
		}
	}
	return indexes
}

// column is the keys that one name in a flag matches, for one worker and source.
type column struct {
	flagName
	// keys starts with the one that is spelled exactly as name, if there is one.
	keys []event.Key
	// index is where find last found its value.
	index int
}

func (c *column) addKey(key event.Key) {
	switch {
	case slices.Contains(c.keys, key):
	case key.String() == c.name:
		c.keys = slices.Insert(c.keys, 0, key)
	default:
		c.keys = append(c.keys, key)
	}
}

// find returns the field of e with the first of the keys that it has, or nil.
func (c *column) find(e *event.Event) *event.Field {
	for _, key := range c.keys {
		if field := c.findKey(e, key); field != nil {
			return field
		}
	}
	return nil
}

func (c *column) findKey(e *event.Event, key event.Key) *event.Field {
	if c.index < len(e.Fields) && e.Fields[c.index].Key == key {
		return &e.Fields[c.index]
	}
	for i := range e.Fields {
		if e.Fields[i].Key == key {
			c.index = i
			return &e.Fields[i]
		}
	}
	return nil
}

// resolver finds the columns that the flags name, for one worker and source.
type resolver struct {
	source  *Source
	columns []*column
	// added are the keys that --set has added so far.
	added []event.Key
	// known has the keys that columns were compared with, and lastKeys are those of the last row.
	known    map[event.Key]bool
	lastKeys []event.Key
	// shapeVersion changes with lastKeys.
	shapeVersion int
}

// newColumn returns the column that flag calls name.
func (r *resolver) newColumn(flag, name string) *column {
	c := &column{flagName: flagName{flag, name}}
	for _, index := range FindColumns(name, r.source.Columns, r.source.Names) {
		c.addKey(event.KeyOf(r.source.Columns[index]))
	}
	for _, key := range r.added {
		if NormalizeName(key.String()) == NormalizeName(name) {
			c.addKey(key)
		}
	}
	r.columns = append(r.columns, c)
	return c
}

// newColumns returns the columns of a flag's lists. A text with commas is both one name and several,
// unless the source's columns are known.
func (r *resolver) newColumns(flag string, lists []string) (columns []*column) {
	for _, list := range lists {
		whole := r.newColumn(flag, list)
		columns = append(columns, whole)
		if len(whole.keys) > 0 || !strings.Contains(list, ",") {
			continue
		}
		for name := range strings.SplitSeq(list, ",") {
			columns = append(columns, r.newColumn(flag, name))
		}
	}
	return columns
}

// learnKeys matches the keys of e that are new with the columns.
func (r *resolver) learnKeys(e *event.Event) {
	if len(r.lastKeys) > len(e.Fields) {
		r.lastKeys = r.lastKeys[:len(e.Fields)]
		r.shapeVersion++
	}
	for i := range e.Fields {
		key := e.Fields[i].Key
		if i < len(r.lastKeys) && r.lastKeys[i] == key {
			continue
		}
		r.lastKeys = append(r.lastKeys[:i], key)
		r.shapeVersion++
		if r.known[key] {
			continue
		}
		r.known[key] = true
		normal := NormalizeName(key.String())
		for _, c := range r.columns {
			if normal == NormalizeName(c.name) {
				c.addKey(key)
			}
		}
		r.publishMatches(key.String())
	}
}

// publishMatches tells the source of newKeys, and of the names that match a key.
func (r *resolver) publishMatches(newKeys ...string) {
	const maxSeenKeys = 4096
	s := r.source
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.matched == nil {
		s.matched = map[flagName]bool{}
	}
	for _, key := range newKeys {
		if len(s.seenKeys) < maxSeenKeys && !slices.Contains(s.seenKeys, key) {
			s.seenKeys = append(s.seenKeys, key)
		}
	}
	for _, c := range r.columns {
		s.matched[c.flagName] = s.matched[c.flagName] || len(c.keys) > 0
	}
}

// Matches collects which names in the flags the sources have.
type Matches struct {
	seenKeys []string
	matched  map[flagName]bool
}

// Add adds a source whose rows were all transformed. It is an error if the source lacks a column
// of --mask, whose values it may have under another name.
func (m *Matches) Add(o *Options, s *Source) error {
	own := Matches{s.seenKeys, s.matched}
	if m.matched == nil {
		m.matched = map[flagName]bool{}
	}
	for name, isMatched := range own.matched {
		m.matched[name] = m.matched[name] || isMatched
	}
	for _, key := range own.seenKeys {
		if !slices.Contains(m.seenKeys, key) {
			m.seenKeys = append(m.seenKeys, key)
		}
	}
	return own.checkLists("--mask", o.Mask)
}

// Check returns an error if a flag names a column that no source has.
func (m *Matches) Check(o *Options) error {
	lists := map[string][]string{"--lowercase": o.Lowercase, "--ascii": o.ASCII, "--dedupe": o.Dedupe, "--select": o.Select}
	for name := range m.matched {
		if name.flag == "--where" || name.flag == "--set" {
			lists[name.flag] = append(lists[name.flag], name.name)
		}
	}
	for _, flag := range []string{"--lowercase", "--ascii", "--where", "--dedupe", "--set", "--select"} {
		if err := m.checkLists(flag, slices.Sorted(slices.Values(lists[flag]))); err != nil {
			return err
		}
	}
	return nil
}

// MissingColumnError is a name in a flag that no column has.
type MissingColumnError struct{ error }

func (m *Matches) checkLists(flag string, lists []string) error {
	for _, list := range lists {
		if m.matched[flagName{flag, list}] || len(m.seenKeys) == 0 {
			continue
		}
		for name := range strings.SplitSeq(list, ",") {
			if !m.matched[flagName{flag, name}] {
				return MissingColumnError{fmt.Errorf("%s: %w", flag, DescribeMissingColumn(strings.TrimSpace(name), m.seenKeys))}
			}
		}
	}
	return nil
}

// DescribeMissingColumn returns the error of a name that is none of columns.
func DescribeMissingColumn(name string, columns []string) error {
	if near, ok := diag.Closest(name, columns); ok {
		return fmt.Errorf("there is no column %q; did you mean %q?", name, near)
	}
	return fmt.Errorf("there is no column %q; the columns are %s", name, JoinNames(columns))
}

// JoinNames joins the first few names for a message.
func JoinNames(names []string) string {
	const maxNames = 20
	if len(names) > maxNames {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNames], ", "), len(names)-maxNames)
	}
	return strings.Join(names, ", ")
}

// reference is a field as a condition or a template writes it: a column, and the keys within it.
type reference struct {
	*column
	nested []event.Key
}

func (r *resolver) newReference(flag, text string) reference {
	names := event.ParsePath(text).Names()
	if len(names) == 0 {
		names = []string{text}
	}
	ref := reference{column: r.newColumn(flag, names[0])}
	for _, name := range names[1:] {
		ref.nested = append(ref.nested, event.KeyOf(name))
	}
	return ref
}

// findValue returns nil if e has no such field, or if it is null.
func (ref reference) findValue(e *event.Event, source *Source) *event.Value {
	field := ref.find(e)
	if field == nil {
		return nil
	}
	value := &field.Value
	for _, key := range ref.nested {
		if value.Kind() != event.KindObject {
			return nil
		}
		if value = value.Object().Lookup(key); value == nil {
			return nil
		}
	}
	if source.isNull(*value) {
		return nil
	}
	return value
}

// isNull reports whether value is null, or a text that --null names.
func (s *Source) isNull(value event.Value) bool {
	text, isText := value.Str()
	return value.IsNull() || isText && s.Format.IsNull(text)
}
