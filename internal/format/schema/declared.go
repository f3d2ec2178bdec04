package schema

import "datastash/event"

// DeclareType sets the type that the source declares for the column with key. A Collector
// keeps that type unless a value, such as one that a transform made, is of another.
func (f *Format) DeclareType(key string, t Type) {
	if t.Kind == Null {
		return
	}
	if f.declaredTypes == nil {
		f.declaredTypes = map[string]Type{}
	}
	f.declaredTypes[key] = t
}

// addTypedValue is AddValue, but counts nested values, and finds no dates in a column that is declared text.
func (s *Stats) addTypedValue(v event.Value) {
	if v.IsNested() {
		s.Nested++
	}
	if text, isText := v.Str(); isText && (s.Declared.Kind == Text || text != "" && text[0] > '9') { // The latter is no ISO 8601 date.
		s.Counts[Text]++
		s.Length = max(s.Length, len(text))
		return
	}
	s.AddValue(v)
}

// applyDeclared widens t, the type of the values, to the declared type.
func (s *Stats) applyDeclared(t Type) Type {
	switch declared := s.Declared; {
	case declared.Kind == Decimal && t.Kind.IsNumber():
		t.Kind = Decimal
		t.Scale = max(t.Scale, declared.Scale)
		if isFloat := declared.Digits+declared.Scale == 0 && !declared.Precise; isFloat && !t.Precise {
			t.Digits, t.Scale = 0, 0
		}
	case declared.Kind == Timestamp && t.Kind == Date && !declared.Zoned:
		t.Kind = Timestamp
	}
	return t
}
