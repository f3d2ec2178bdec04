package schema

import "testing"

// The byte tables of AddWord must let every marker through.
func TestAddCountsEveryNullMarker(t *testing.T) {
	for _, marker := range []string{"NULL", "null", "Null", "NA", "N/A", "n/a", "#N/A", `\N`, "-", "–", "—", "0000-00-00"} {
		var s Stats
		for _, text := range []string{marker, marker + " ", " " + marker, "1"} {
			s.Add(text, &Format{})
		}
		if s.SettleValues(); s.Markers != 3 || s.Type().Kind != Integer {
			t.Errorf("%q: got %d markers and %s, expected 3 and integer", marker, s.Markers, s.Type())
		}
	}
}
