package sqldb

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"datastash/event"
	"datastash/internal/format/schema"
)

// field is a name that some rows of a batch have, and where its values go.
type field struct {
	key event.Key
	// name is that of its column, if it has to be made. declaredKind is its kind in
	// Spec.Columns, if it is there.
	name         string
	declaredKind schema.Kind
	// inKey is set if the field is part of Spec.Key.
	inKey bool
	// apart is set once a row has another field that means the same column, as
	// with "Total" and "total". The field then gets a column of its own.
	apart bool

	// slot is its index among the batch's columns, or -1 if it has no column.
	slot int
	// isIgnored is set once DriftIgnore has left out a value of the field.
	isIgnored bool
	// Text of fewer than verbatim bytes goes in its column as it is.
	verbatim int
}

func (t *Table) newField(key event.Key) field {
	f := field{key: key, name: key.String()}
	if i, ok := t.declaredIndexes[f.name]; ok {
		f.name, f.declaredKind = t.spec.Columns[i].Name, t.spec.Columns[i].Kind
	} else if f.name != "@timestamp" && f.name != "@version" {
		f.name = cmp.Or(schema.Normalize(f.name), f.nameApart())
	}
	f.inKey = slices.ContainsFunc(t.spec.Key, func(part string) bool { return part == key.String() || sameName(part, f.name) })
	return f
}

func sameName(a, b string) bool {
	normal := schema.Normalize(a)
	return strings.EqualFold(a, b) || normal != "" && normal == schema.Normalize(b) && (a[0] == '@') == (b[0] == '@')
}

// nameApart depends on nothing but the field's name, so that every writer
// finds the same column for it.
func (f *field) nameApart() string {
	stem := cmp.Or(schema.Normalize(f.key.String()), "column")
	stem = strings.ToValidUTF8(stem[:min(len(stem), schema.MaxName-9)], "")
	return fmt.Sprintf("%s_%08x", stem, crc32.ChecksumIEEE([]byte(f.key.String())))
}

// marks is what the field's name says and its column's does not: the sign of
// "price $", or the end of a long name.
func (f *field) marks() string {
	if len(f.name) > schema.MaxName-utf8.UTFMax {
		return strings.ToLower(f.key.String())
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsSymbol(r) || strings.ContainsRune("#%‰*", r) {
			return r
		}
		return -1
	}, f.key.String())
}

// find returns the index of the field's column, or -1. It sets the field apart
// if the column was made for one with other marks.
func (f *field) find(l *layout) int {
	name := f.key.String()
	if f.declaredKind != schema.Null {
		name = f.name
	} else if marks, ok := l.marks[f.name]; ok && !f.inKey && marks != f.marks() {
		f.apart = true
	}
	if i, ok := l.exact[name]; ok && !f.apart {
		return i
	}
	if i, ok := l.exact[f.nameApart()]; ok {
		return i
	}
	if f.apart {
		return -1
	}
	if i := l.find(name); i >= 0 {
		return i
	}
	return l.find(f.name)
}

func (f *field) newName() string {
	if f.apart {
		return f.nameApart()
	}
	return f.name
}
