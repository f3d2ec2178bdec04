package diag_test

import (
	"strings"
	"testing"

	"datastash/internal/base/diag"
)

func spanOf(file *diag.File, part string) diag.Span {
	start := strings.Index(file.Text, part)
	return diag.Span{File: file, Start: start, End: start + len(part)}
}

func TestProblemShowsThePlaceAndTheFix(t *testing.T) {
	file := &diag.File{Name: "a.conf", Text: "first\r\n\té => seperator\x1b\r\nlast", LinesBefore: 8}
	got := diag.Errorf(spanOf(file, "seperator"), "no such option").Suggest("seperator", []string{"source", "separator"}).Error()
	want := "a.conf:10:7: error: no such option\n 10 |  é => seperator\uFFFD\n    |       ^^^^^^^^^\n   hint: did you mean \"separator\"?"
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestALongLineIsCutAroundTheCaret(t *testing.T) {
	file := &diag.File{Text: strings.Repeat("a", 5000) + "HERE" + strings.Repeat("z", 5000)}
	lines := strings.Split(diag.Errorf(spanOf(file, "HERE"), "bad").Error(), "\n")
	if len(lines[1]) > 200 || strings.Index(lines[1], "HERE") != strings.Index(lines[2], "^^^^") {
		t.Error(strings.Join(lines, "\n"))
	}
}

func TestListIsInFileOrderWithoutRepeats(t *testing.T) {
	file, list := &diag.File{Text: "a b"}, diag.List{{Warning: true, Message: "odd"}}
	if list.Err() != nil {
		t.Error("a warning is an error")
	}
	for _, part := range []string{"b", "a", "b"} {
		list.Add(diag.Errorf(spanOf(file, part), "%s", part))
	}
	if list.Err() == nil || len(list) != 3 || list[1].Message != "a" {
		t.Error(list)
	}
}

func TestClosest(t *testing.T) {
	for name, want := range map[string]string{"mutaet": "mutate", "CSV": "csv", "gork": "grok", "dates": "date", "x": "", "aggregate": "", "": ""} {
		if got, _ := diag.Closest(name, []string{"csv", "date", "grok", "kv", "mutate"}); got != want {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
}

func TestRedact(t *testing.T) {
	for _, text := range []string{
		`postgres://ann:hunter2@db/shop`, `https://ann:a@hunter2@api.example/`, `https://api.example/v1?key=hunter2&page=1`,
		`https://hooks.example/T01/hunter2hunter2hunter2`, `password => "hunter2"`, `api_key => hunter2`, `password => 'a b hunter2'`,
		`"Authorization" => "Bearer hunter2"`, `{"token": "hunter2"}`, `host=db password=hunter2`, `ann:hunter2@tcp(db:3306)/shop`,
		`headers => ["X-Api-Key", "hunter2"]`, `password => "a\"hunter2"`, `password => ["hunter2"]`, `jdbc:sqlserver://db;password=hunter2;`,
		`secret_access_key => "hunter2"`, `password = hunter2`, `password => hunter2-x.hunter2`,
	} {
		if got := diag.Redact(text); strings.Contains(got, "hunter2") {
			t.Errorf("leaks: %s", got)
		}
	}
	for _, text := range []string{`http://localhost:9200/sales/_bulk`, `match => { "message" => "%{WORD:key}" }`, `write to ann@example.com: refused`, `columns => ["key", "value"]`} {
		if got := diag.Redact(text); got != text {
			t.Errorf("hides too much: %s", got)
		}
	}
}

// FuzzProblem wants any span of any text to print as three lines with a caret.
func FuzzProblem(f *testing.F) {
	f.Add("a\r\npassword => \"é\"\n", uint(5), uint(40))
	f.Add("\xff\r", uint(2), uint(0))
	f.Fuzz(func(t *testing.T, text string, start, length uint) {
		if len(diag.Redact(text)) != len(text) {
			t.Fatal("Redact moved the offsets")
		}
		from := int(start % uint(len(text)+1))
		span := diag.Span{File: &diag.File{Text: text}, Start: from, End: from + int(min(length, uint(len(text)-from)))}
		if got := diag.Errorf(span, "bad").Error(); strings.Count(got, "\n") != 2 || !strings.HasSuffix(got, "^") {
			t.Fatal(got)
		}
	})
}
