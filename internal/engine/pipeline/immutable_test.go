package pipeline

import (
	"testing"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/config/logstash"
)

func TestListsPairs(t *testing.T) {
	renames := [][2]*event.Path{{event.ParsePath("a"), event.ParsePath("[b][c]")}}
	for text, expected := range map[string]bool{
		`{ "a" => "[b][c]" }`:                  true,
		`["a", "[b][c]"]`:                      true,
		`{ "a" => "," }`:                       false,
		`{ "a" => "[b][c]" "%{name}" => "d" }`: false,
		`["a"]`:                                false,
	} {
		value, err := logstash.ParseValue(logstash.Settings{}, &diag.File{Text: text})
		if err != nil || listsPairs(value, renames) != expected {
			t.Errorf("%s: expected %v; parse error: %v", text, expected, err)
		}
	}
}
