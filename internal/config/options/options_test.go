package options_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/config/logstash"
	"datastash/internal/config/options"
	"datastash/plugin"
)

type sample struct {
	Name  string                        `opt:"name" alias:"title" default:"none"`
	Mode  string                        `opt:"mode" enum:"read,tail"`
	Count int                           `opt:"count" min:"1" max:"9"`
	Big   int64                         `opt:"big"`
	On    *bool                         `opt:"on"`
	Wait  time.Duration                 `opt:"wait"`
	Size  options.Size                  `opt:"size"`
	Sep   options.Delimiter             `opt:"sep"`
	List  []string                      `opt:"list" default:"[\"a\", \"b\"]"`
	Map   plugin.Hash[string, []string] `opt:"map"`
	Text  *event.Template               `opt:"text"`
	Any   event.Value                   `opt:"any"`
	Inner struct {
		Key string `opt:"key,required"`
	} `opt:"inner"`
}

func decode(text string) (s sample, problems diag.List) {
	v, err := logstash.ParseValue(logstash.Settings{Env: func(string) (string, bool) { return "", false }}, &diag.File{Name: "c", Text: "p { " + text + " }"})
	if err != nil {
		return s, err.(diag.List)
	}
	doc := plugin.Doc{Ignored: []string{"threads"}, Refused: map[string]string{"old": "use name"}}
	options.Decoder{Problems: &problems}.Decode(v.Plugin, doc, &s)
	return s, problems
}

func TestDecode(t *testing.T) {
	for text, want := range map[string]string{
		`threads => 4`:                          "Name:none |List:[a b] |On:<nil> ",
		`title => ["x"] count => "3"`:           "Name:x |Count:3 ",
		`name => 1.50`:                          "Name:1.5 ",
		`name => "x" name => "x"`:               "Name:x ",
		`list => []`:                            "List:[] ",
		`list => "x" list => ["y", 2]`:          "List:[x y 2] ",
		`map => ["k", 1, "j", 2, "k", 3]`:       "Map:[{Key:k Value:[1 3]} {Key:j Value:[2]}]",
		`map => { "k" => 1 } map => ["k", 2]`:   "Map:[{Key:k Value:[1 2]}]",
		`wait => 1.5 size => "2 KiB"`:           "Wait:1.5s |Size:2048 ",
		`wait => "2 hours" size => 10`:          "Wait:2h0m0s |Size:10 ",
		`sep => "\t" inner => { key => value }`: "Sep:\t |Inner:{Key:value}",
		`any => { "a" => [1, 2.0, "3"] }`:       `Any:{"a":[1,2.0,"3"]}`,
	} {
		s, problems := decode(text)
		for part := range strings.SplitSeq(want, "|") {
			if got := fmt.Sprintf("%+v", s); len(problems) > 0 || !strings.Contains(got, part) {
				t.Errorf("%s: want %s, got %s %v", text, part, got, problems)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		`cuont => 1`:                  `did you mean "count"?`,
		`old => 1`:                    "hint: use name",
		`name => "a" title => "b"`:    "two names for one option",
		`name => ["a", "b"]`:          "a single string",
		`mode => "Tail"`:              `did you mean "tail"?`,
		`count => "many"`:             "must be a number",
		`count => 0`:                  "at least 1",
		`count => 10`:                 "at most 9",
		`count => 1.5`:                "a whole number",
		`big => 9007199254740993`:     "a whole number",
		`list => { key => 1 }`:        "must be an array",
		`list => [["a", "b"]]`:        "each entry of list must be a single string",
		`on => "TRUE"`:                "true or false",
		`wait => "soon"`:              "not a duration",
		`size => "-1kb"`:              "not a size",
		`sep => ""`:                   "cannot be empty",
		`map => ["a", "b", "c"]`:      "must be a hash",
		`text => "%{+yyyy-MM-ddTHH}"`: "c:1:13: error: text: ",
		`inner => {}`:                 `inner needs the option "key"`,
		`inner => { kye => 1 }`:       `did you mean "key"?`,
	} {
		if _, problems := decode(text); len(problems) != 1 || !strings.Contains(problems.Error(), want) {
			t.Errorf("%s: want one problem with %s, got %v", text, want, problems)
		}
	}
}

// FuzzDecode wants whatever is accepted to keep to the tags.
func FuzzDecode(f *testing.F) {
	f.Add(`count => 2 mode => read map => [[1, 2]] map => { "a" => x {} } any => y { z => 1 }`)
	f.Add(`wait => "99999999999999999999w" size => "1.5gb" list => {} inner => ["key", 1] on => [true]`)
	f.Fuzz(func(t *testing.T, text string) {
		s, problems := decode(text)
		if problems.Error() == "" && (s.Count < 0 || s.Count > 9 || s.Wait < 0 || s.Size < 0 || s.Mode != "" && s.Mode != "read" && s.Mode != "tail") {
			t.Fatalf("accepted %+v", s)
		}
	})
}
