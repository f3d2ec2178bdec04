package schema

import "strings"

// SettleValues counts null markers as null, and consistent Notated cells as numbers, if the
// column then has a type other than text. Call it after the last Merge and Settle.
func (s *Stats) SettleValues() {
	if settled := s.AsSettled(); settled.Type().Kind != Text && settled.Values() > 0 {
		*s = settled
	}
}

// AsSettled returns the Stats that SettleValues would leave if no other value were text.
func (s *Stats) AsSettled() Stats {
	t := s.WithoutMarkers()
	if !t.Notated.IsSettled && t.Notated.Count() > 0 && s.hasConsistentNotation() {
		t.Notated.IsSettled = true
		t.Counts[Text] -= t.Notated.Count()
		t.Counts[Integer] += t.Notated.IntegerCount
		t.Counts[Decimal] += t.Notated.DecimalCount
		t.Integers.merge(t.Notated.Integers)
		t.Decimals.merge(t.Notated.Decimals)
	}
	return t
}

// WithoutMarkers returns the Stats with null markers counted as null.
func (s *Stats) WithoutMarkers() Stats {
	t := *s
	if !t.IsSettled && t.Markers > 0 {
		t.IsSettled = true
		t.Counts[Text] -= t.Markers
		t.Counts[Null] += t.Markers
	}
	return t
}

// WithStats returns the format for a column of a kind other than text, which reads the column's
// null markers and notation too. isExtended reports whether f alone would read some cell otherwise.
func (f Format) WithStats(s *Stats, kind Kind) (format *Format, isExtended bool) {
	f.readsMarkers = s.Markers > 0
	f.readsNotation = kind.IsNumber() && s.Notated.Notation != 0
	f.readsUnits = !s.Notated.HasMixedUnits()
	f.refusesRounded = kind == Integer && s.Rounded > 0
	return &f, f.readsMarkers || f.readsNotation || f.refusesRounded
}

// WithNotations returns the format for a column whose type is declared, and whose cells cannot be
// examined first. It reads null markers, and numbers in any notation without a unit.
func (f Format) WithNotations() *Format {
	f.readsMarkers, f.readsNotation, f.readsUnits = true, true, false
	return &f
}

// readExtended reads what WithStats and WithNotations allow.
func (f *Format) readExtended(c *Cell, s string, kind Kind) bool {
	if f.readsMarkers && IsNullMarker(s) {
		*c = Cell{}
		return true
	}
	if !f.readsNotation {
		return false
	}
	n, ok := f.readNotated(c, s)
	return ok && (f.readsUnits || n&units == 0) && c.As(kind)
}

// isRounded reports whether a number is written as a spreadsheet shows an
// integer of 12 to 22 digits: 5.01235E+12.
func isRounded(text string) bool {
	if len(text) < len("5E+12") || len(text) > len("5.01235E+12") {
		return false
	}
	mantissa, exponent, _ := strings.Cut(text, "E+")
	power := number(exponent, 2, 2)
	return power >= 11 && power <= 21 && digitsEnd(mantissa, 0) == 1
}

// HasRoundedIDs reports whether the column holds integers of which a spreadsheet has rounded some.
// To expand those would invent digits.
func (s *Stats) HasRoundedIDs() bool {
	return s.Rounded > 0 && s.Rounded == s.Counts[Decimal] && s.Integers.Min >= 0
}
