package transform

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/base/keyset"
	"datastash/internal/transform/digest"
	"datastash/internal/transform/rubycompat"
	"datastash/plugin"
)

// FailureTag marks the rows that a transform rejects.
const FailureTag = "_transformfailure"

// step changes, drops or rejects a row. It reports whether the row goes on.
type step func(e *event.Event) bool

// filter is one worker's use of the flags.
type filter struct {
	options   *Options
	mask      digest.Method
	getSource func(id string) *Source
	// keyWriter is for the Source.Keys, which all sources of a plan share.
	keyWriter *keyset.Writer

	// These are for the source of the last batch.
	resolver
	steps  []step
	caster *caster
	// sibling numbers the rows of one record.
	sibling int
}

// NewFilter returns one worker's filter. getSource returns the source with a plugin.Source.ID.
func (o *Options) NewFilter(getSource func(id string) *Source) (plugin.Filter, error) {
	f := &filter{options: o, getSource: getSource}
	if _, err := o.parseWhere(); err != nil || len(o.Mask) == 0 {
		return f, err
	}
	key, err := o.getMaskKey()
	if err == nil {
		f.mask, err = digest.NewMethod("SHA256", key, false)
	}
	return f, err
}

// ListColumns returns the keys of the rows that come out of source, or nil if they depend on the rows.
func (o *Options) ListColumns(source *Source) (keys []string, err error) {
	if source.Columns == nil {
		return nil, nil
	}
	shaping := Options{Set: o.Set, Select: o.Select}
	f, err := shaping.NewFilter(func(string) *Source { return source })
	if err != nil {
		return nil, err
	}
	batch := new(event.Batch)
	e := batch.NewEvent()
	for _, key := range source.Columns {
		e.Append(event.KeyOf(key), event.Null())
	}
	f.Filter(batch)
	for _, field := range e.Fields {
		keys = append(keys, field.Key.String())
	}
	(&filter{options: o}).bind(source) // which records the names that it has, even without rows
	return keys, nil
}

func (f *filter) Filter(b *event.Batch) {
	if source := f.getSource(b.SourceID); source != f.source {
		f.bind(source)
	}
	lastOffset := int64(-1)
	for _, e := range b.Events {
		f.sibling++
		if e.Offset != lastOffset {
			lastOffset, f.sibling = e.Offset, 0
		}
		// The rows of a source with columns differ only if a later header adds some.
		if f.source.Columns == nil || len(e.Fields) != len(f.lastKeys) {
			f.learnKeys(e)
		}
		for _, apply := range f.steps {
			if !apply(e) {
				break
			}
		}
	}
}

// bind makes the steps for the rows of source.
func (f *filter) bind(source *Source) {
	o := f.options
	f.resolver, f.steps = resolver{source: source, known: map[event.Key]bool{}}, nil
	f.caster = newCaster(source)
	if o.Trim {
		f.steps = append(f.steps, f.trim)
	}
	f.addEdits("--lowercase", o.Lowercase, editText(rubycompat.AppendLower))
	f.addEdits("--ascii", o.ASCII, editText(rubycompat.AppendTransliterated))
	if condition, _ := o.parseWhere(); condition != nil { // NewFilter has checked it
		f.steps = append(f.steps, f.newWhere(condition))
	}
	if len(o.Dedupe) > 0 {
		f.steps = append(f.steps, f.newDedupe(f.newColumns("--dedupe", o.Dedupe)))
	}
	f.addEdits("--mask", o.Mask, f.maskValue)
	for _, assignment := range o.Set {
		name, template, _ := strings.Cut(assignment, "=")
		f.steps = append(f.steps, f.newSet(strings.TrimSpace(name), template))
	}
	if len(o.Select) > 0 {
		f.steps = append(f.steps, f.newSelect(f.newColumns("--select", o.Select)))
	}
	f.publishMatches(source.Columns...)
}

func (f *filter) trim(e *event.Event) bool {
	for i := range e.Fields {
		value := &e.Fields[i].Value
		// A space is at most ' ', or has bytes beyond ASCII.
		if text, _ := value.Str(); text != "" && (text[0]-'!' > '~'-'!' || text[len(text)-1]-'!' > '~'-'!') {
			text = strings.TrimSpace(text)
			*value = event.String(text)
			if text == "" && f.source.HasTextCells {
				*value = event.Null()
			}
		}
	}
	return true
}

// edit changes a value in place. Its error must not quote the value.
type edit func(b *event.Batch, value *event.Value) error

// addEdits adds the step that applies change once to each value of the columns in lists that is not null.
func (f *filter) addEdits(flag string, lists []string, change edit) {
	columns := f.newColumns(flag, lists)
	if len(columns) == 0 {
		return
	}
	var edited []event.Key
	f.steps = append(f.steps, func(e *event.Event) bool {
		edited = edited[:0]
		for _, c := range columns {
			for _, key := range c.keys {
				field := c.findKey(e, key)
				if field == nil || slices.Contains(edited, key) {
					continue
				}
				edited = append(edited, key)
				if _, result := f.caster.cast(e.Batch(), field); result == castMissing {
					continue // the contract makes it null
				} else if f.source.isNull(field.Value) {
					field.Value = event.Null()
				} else if err := change(e.Batch(), &field.Value); err != nil {
					e.Reject(FailureTag, fmt.Errorf("%s %s: %w", flag, key, err))
					return false
				}
			}
		}
		return true
	})
}

// editText returns the edit that rewrites a text, or each text in an array.
func editText(appendEdited func(dst []byte, text string) []byte) edit {
	var change edit
	change = func(b *event.Batch, value *event.Value) error {
		if text, isText := value.Str(); isText {
			*value = event.String(b.Keep(appendEdited(b.Buffer(len(text)+16), text)))
		}
		for items, i := value.Array(), 0; i < len(items); i++ {
			_ = change(b, &items[i]) // it never fails
		}
		return nil
	}
	return change
}

func (f *filter) maskValue(b *event.Batch, value *event.Value) (err error) {
	if text, isText := value.Str(); isText && text == "" || value.IsNull() {
		return nil
	}
	if value.Kind() != event.KindArray {
		*value, err = f.mask(b, *value)
	}
	for items, i := value.Array(), 0; i < len(items) && err == nil; i++ {
		err = f.maskValue(b, &items[i])
	}
	return err
}

// newDedupe returns the step that drops the source's Duplicates, and reports the key of each row.
func (f *filter) newDedupe(columns []*column) step {
	var key []byte
	return func(e *event.Event) bool {
		if f.source.Keys != nil {
			if f.keyWriter == nil {
				f.keyWriter = f.source.Keys.NewWriter()
			}
			key = key[:0]
			for _, c := range columns {
				if field := c.find(e); field != nil && !f.source.isNull(field.Value) {
					start := len(key)
					key = field.Value.AppendText(key)
					key = binary.LittleEndian.AppendUint32(key, uint32(len(key)-start+1))
				} else if !strings.Contains(c.name, ",") {
					key = binary.LittleEndian.AppendUint32(key, 0)
				}
			}
			f.keyWriter.Add(key, keyset.Position{Source: f.source.RankRow(e.Offset), Offset: e.Offset, Index: uint32(f.sibling)})
		}
		if f.source.Duplicates.Contains(e.Offset, f.sibling) {
			e.Drop()
			return false
		}
		return true
	}
}

var (
	placeholderPattern = regexp.MustCompile(`%\{[^}]+}`)
	decimalPattern     = regexp.MustCompile(`^-?(0|[1-9]\d*)\.\d+$`)
)

// newSet returns the step that sets the column name to template, in which null is empty. A template
// that is one reference copies the value as it is.
func (f *filter) newSet(name, template string) step {
	var references []reference
	for _, placeholder := range placeholderPattern.FindAllString(template, -1) {
		references = append(references, f.newReference("--set", placeholder[2:len(placeholder)-1]))
	}
	literals, target, newKey := placeholderPattern.Split(template, -1), f.newColumn("", name), event.KeyOf(name)
	if len(target.keys) == 0 || !slices.ContainsFunc(target.keys, func(key event.Key) bool { return NormalizeName(key.String()) == NormalizeName(name) }) {
		target.keys = []event.Key{newKey}
		f.added = append(f.added, newKey)
	}
	isCopy := len(references) == 1 && literals[0]+literals[1] == ""
	// The source's notation would take the template's own decimal point for a group separator.
	hasPoint := f.source.Format.DecimalComma && strings.Contains(strings.Join(literals, ""), ".")
	return func(e *event.Event) bool {
		b, result := e.Batch(), event.Null()
		if !isCopy {
			text := append(b.Buffer(len(template)+64), literals[0]...)
			for i, ref := range references {
				if value := ref.findValue(e, f.source); value != nil {
					text = value.AppendText(text)
				}
				text = append(text, literals[i+1]...)
			}
			if len(text) > 0 || !f.source.HasTextCells {
				result = event.String(b.Keep(text))
			}
			if hasPoint && decimalPattern.Match(text) {
				result = event.Number(result.String())
			}
		} else if value := references[0].findValue(e, f.source); value != nil {
			result = b.Clone(*value)
		}
		if field := target.find(e); field != nil {
			field.Value = result
		} else {
			e.Append(newKey, result)
		}
		return true
	}
}

// newSelect returns the step that keeps only columns, in their order.
func (f *filter) newSelect(columns []*column) step {
	var (
		selected []event.Field
		// indexes are those of the selected fields in rows with the keys of shapeVersion.
		indexes      []int
		shapeVersion = -1
	)
	return func(e *event.Event) bool {
		if shapeVersion != f.shapeVersion {
			indexes, shapeVersion = indexes[:0], f.shapeVersion
			for _, c := range columns {
				if c.find(e) != nil && !slices.Contains(indexes, c.index) {
					indexes = append(indexes, c.index)
				}
			}
			selected = make([]event.Field, len(indexes))
		}
		for i, index := range indexes {
			selected[i] = e.Fields[index]
		}
		e.Fields = append(e.Fields[:0], selected...)
		return true
	}
}

// GetSelectRank returns the position in Select of the column with key, by which the columns are sorted.
func (o *Options) GetSelectRank(key string) int {
	names := listNames(o.Select)
	if rank := slices.Index(names, key); rank >= 0 {
		return rank
	}
	if ranks := FindColumns(key, names, nil); len(ranks) > 0 {
		return ranks[0]
	}
	return len(names)
}
