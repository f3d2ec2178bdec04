package schema

import (
	"fmt"
	"math"
	"unicode/utf8"

	"datastash/event"
	"datastash/internal/base/diag"
)

// Rule is what a column takes.
type Rule struct {
	Type Type
	// Sized says that no value may exceed the size of Type.
	Sized  bool
	Format *Format
}

// Coerce reads text as a value of the column. It refuses one that the column could hold only rounded or cut.
func (r *Rule) Coerce(b *event.Batch, text string) (event.Value, error) {
	t := r.Type
	v, err := r.Format.Coerce(b, text, t)
	switch {
	case err != nil || !r.Sized:
	case t.Kind == Text:
		if utf8.RuneCountInString(text) > t.Length {
			err = fmt.Errorf("%s is longer than %s", Excerpt(text), diag.Plural(t.Length, "character"))
		}
	default:
		var cell Cell
		r.Format.ReadAs(&cell, text, t.Kind)
		if cell.Decimals() > t.Scale || cell.Digits > t.Digits && math.Abs(cell.Float()) >= 1 {
			err = fmt.Errorf("%s does not fit decimal(%d,%d)", Excerpt(text), t.Digits+t.Scale, t.Scale)
		}
	}
	return v, err
}
