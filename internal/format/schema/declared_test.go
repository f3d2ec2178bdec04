package schema

import (
	"testing"

	"datastash/event"
)

func TestCollectorKeepsDeclaredTypes(t *testing.T) {
	for name, test := range map[string]struct {
		declared Type
		value    event.Value
		expected string
	}{
		"ISO date in text":     {Type{Kind: Text}, event.String("2024-03-01"), "TEXT"},
		"date":                 {Type{Kind: Date}, event.String("2024-03-01"), "DATE"},
		"only nulls":           {Type{Kind: Integer}, event.Null(), "BIGINT"},
		"whole decimal":        {Type{Kind: Decimal, Digits: 8, Scale: 2}, event.Int(5), "DECIMAL(21,2)"},
		"float":                {Type{Kind: Decimal}, event.Float(0.30000000000000004), "DOUBLE"},
		"masked integer":       {Type{Kind: Integer}, event.String("ab12"), "TEXT"},
		"converted text":       {Type{Kind: Text}, event.Int(5), "BIGINT"},
		"undeclared and array": {Type{}, event.Array(nil), "JSON"},
	} {
		var format Format
		format.DeclareType("a", test.declared)
		collector := NewCollector(&format, false, nil)
		collector.AddFields([]event.Field{{Key: event.KeyOf("a"), Value: test.value}}, 0)
		if actual := MySQL.TypeName(collector.Columns()[0].Stats.Type()); actual != test.expected {
			t.Errorf("%s: got %s, expected %s", name, actual, test.expected)
		}
	}
}
