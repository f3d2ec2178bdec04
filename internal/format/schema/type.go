// Package schema finds the types of a table's columns, reads cells as those
// types, and writes them as SQL.
//
// Nothing here loses information. A cell is a number or a date only if that
// reading keeps all that its text says, so 007, +4930123, a 20-digit id and
// 01/02/2024 are text. A column's type holds every one of its cells.
//
// Count cells in one Stats per column and worker, Merge them, and ask for the
// Type. Format.Coerce then turns each cell into a value of that type.
package schema

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is the family of a type.
type Kind uint8

// The kinds. Null is that of a column in which no value has been seen.
const (
	Null Kind = iota
	Boolean
	Integer // 64 bits
	Decimal
	Date
	Timestamp
	Text
)

var kindNames = [...]string{"null", "boolean", "integer", "decimal", "date", "timestamp", "text"}

func (k Kind) String() string { return kindNames[k] }

// WithArticle names a value of the kind for a message: "an integer".
func (k Kind) WithArticle() string {
	return [...]string{"null", "a boolean", "an integer", "a decimal number", "a date", "a timestamp", "text"}[k]
}

// MarshalText writes the kind's name.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads the kind's name.
func (k *Kind) UnmarshalText(text []byte) error {
	i := slices.Index(kindNames[:], string(text))
	if i < 0 {
		return fmt.Errorf("%q is not a type; the types are %s", text, strings.Join(kindNames[1:], ", "))
	}
	*k = Kind(i)
	return nil
}

// IsNumber reports whether the kind is Integer or Decimal.
func (k Kind) IsNumber() bool { return k == Integer || k == Decimal }

// IsTime reports whether the kind is Date or Timestamp.
func (k Kind) IsTime() bool { return k == Date || k == Timestamp }

// MaxDigits is the most digits of a decimal column that a float cannot hold.
const MaxDigits = 38

// floatDigits is how many digits always survive a 64-bit float.
const floatDigits = 15

// Type is a kind, and the room that its values need. A size of 0 is also what
// a type has that was declared and not measured.
type Type struct {
	Kind Kind `json:"type"`
	// Precise says that a 64-bit float would change some number.
	Precise bool `json:"precise,omitempty"`
	// Zoned timestamps are instants; the others are readings of a clock.
	Zoned bool `json:"zoned,omitempty"`
	// Nested text is the JSON of arrays and objects.
	Nested bool `json:"nested,omitempty"`
	// Digits and Scale count a number's digits before and after the point. A
	// timestamp's Scale counts the digits of its fraction of a second.
	Digits int `json:"digits,omitempty"`
	Scale  int `json:"scale,omitempty"`
	// Length is the longest value as text, in bytes.
	Length int `json:"length,omitempty"`
}

// String names the kind.
func (t Type) String() string { return t.Kind.String() }

// Column is a named type.
type Column struct {
	Name string `json:"name"`
	Type
	// Nullable says that some row has no value.
	Nullable bool `json:"nullable"`
}

// Common returns the narrowest type that holds all the values of a and of b.
func Common(a, b Type) Type {
	t := Type{
		Kind:    max(a.Kind, b.Kind),
		Precise: a.Precise || b.Precise,
		Zoned:   a.Zoned || b.Zoned,
		Digits:  max(a.Digits, b.Digits),
		Scale:   max(a.Scale, b.Scale),
		Length:  max(a.Length, b.Length),
	}
	switch {
	case a.Kind == Null || b.Kind == Null, a.Nested && b.Nested:
		t.Nested = a.Nested || b.Nested
	case a.Kind == Boolean && b.Kind == Boolean:
	case a.Kind.IsNumber() && b.Kind.IsNumber() && !t.tooLong():
	case a.Kind.IsTime() && b.Kind.IsTime() && a.Zoned == b.Zoned:
	default:
		return Type{Kind: Text, Length: t.Length}
	}
	return t
}

func (t Type) tooLong() bool { return t.Precise && t.Digits+t.Scale > MaxDigits }

// Difference is how a table's columns differ from an earlier table's.
type Difference struct {
	Missing, Added []string
	// Reordered says that the columns which both have are in another order.
	Reordered bool
	Changed   []Change
}

// Change is a column whose kind differs between two tables.
type Change struct {
	Name             string
	Was, Now, Common Type
}

// Compare matches columns by name, in any letter case. A column without
// values has not changed.
func Compare(was, now []Column) Difference {
	var d Difference
	places := placesOf(was)
	last := -1
	for _, c := range now {
		i, ok := places[strings.ToLower(c.Name)]
		if !ok {
			d.Added = append(d.Added, c.Name)
			continue
		}
		d.Reordered, last = d.Reordered || i < last, i
		if old := was[i].Type; old.Kind != Null && c.Kind != Null && (old.Kind != c.Kind || old.Zoned != c.Zoned) {
			d.Changed = append(d.Changed, Change{c.Name, old, c.Type, Common(old, c.Type)})
		}
	}
	places = placesOf(now)
	for _, c := range was {
		if _, ok := places[strings.ToLower(c.Name)]; !ok {
			d.Missing = append(d.Missing, c.Name)
		}
	}
	return d
}

// Union returns columns that hold the rows of both tables: those of a, then
// the new ones of b. Names match in any letter case.
func Union(a, b []Column) []Column {
	all := slices.Clone(a)
	inA, inB := placesOf(a), placesOf(b)
	for i, c := range a {
		if _, ok := inB[strings.ToLower(c.Name)]; !ok {
			all[i].Nullable = true
		}
	}
	for _, c := range b {
		if i, ok := inA[strings.ToLower(c.Name)]; ok {
			all[i].Type = Common(all[i].Type, c.Type)
			all[i].Nullable = all[i].Nullable || c.Nullable
		} else {
			c.Nullable = c.Nullable || len(a) > 0
			all = append(all, c)
		}
	}
	return all
}

func placesOf(columns []Column) map[string]int {
	places := make(map[string]int, len(columns))
	for i, c := range columns {
		places[strings.ToLower(c.Name)] = i
	}
	return places
}
