package event_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"datastash/event"
)

const sample = `{"a":{"b":[1,2]},"s":"x","m [kg]":3}`

func TestGet(t *testing.T) {
	e := newEvent(t, sample)
	for path, want := range map[string]string{
		"s": "x", "[s]": "x", "[a][b][0]": "1", "[[a][b]][-1]": "2", "m [kg]": "3",
		"a.b": "", "[a][b][2]": "", "[a][b][-3]": "", "[s][t]": "", "[a]b": "",
	} {
		if got := e.Get(event.ParsePath(path)).String(); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestSet(t *testing.T) {
	for path, want := range map[string]string{
		"[n][0]": `"n":{"0":true}}`, "[a][b][-1]": `[1,true]`, "[a][b][3]": `[1,2,null,true]`, "m [kg]": `"m [kg]":true`,
	} {
		if e := newEvent(t, sample); e.Set(event.ParsePath(path), event.Bool(true)) != nil || !strings.Contains(show(e), want) {
			t.Errorf("%s: got %s, want %s", path, show(e), want)
		}
	}
	for _, path := range []string{"[s][t]", "[a][b][c]", "[a][b][-3]", "[a][b][999999999]", "n[0]", "[]", "", "@timestamp", "@metadata"} {
		if e := newEvent(t, sample); e.Set(event.ParsePath(path), event.Bool(true)) == nil || show(e) != sample {
			t.Errorf("%s: want an error and no change, got %s", path, show(e))
		}
	}
}

func TestRemove(t *testing.T) {
	e := newEvent(t, sample)
	for _, path := range []string{"[a][b][0]", "[s][t]", "[no][such]", "m [kg]"} {
		e.Remove(event.ParsePath(path))
	}
	if want := `{"a":{"b":[2]},"s":"x"}`; show(e) != want {
		t.Errorf("got %s, want %s", show(e), want)
	}
}

func TestPathFollowsAFieldThatMoves(t *testing.T) {
	path := event.ParsePath("k")
	for text, want := range map[string]string{`{"k":1}`: "1", `{"a":0,"k":2}`: "2", `{"a":0,"b":0}`: "", `{}`: ""} {
		if got := newEvent(t, text).Get(path).String(); got != want {
			t.Errorf("%s: got %q", text, got)
		}
	}
}

// FuzzPath wants a write to be read back, or else to change nothing.
func FuzzPath(f *testing.F) {
	for _, seed := range []string{"[a][b][5][c]", "[[a]][", "[@metadata][x]", "[s][0]", "]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			return
		}
		e, path := newEvent(t, sample), event.ParsePath(text)
		if err := e.Set(path, event.Int(42)); err != nil && show(e) != sample || err == nil && e.Get(path).Int() != 42 {
			t.Fatalf("%v: %s", err, show(e))
		}
		if e.Remove(path); e.Get(path).String() == "42" || !json.Valid([]byte(show(e))) {
			t.Fatalf("after Remove: %s", show(e))
		}
	})
}

const dated = `{"@timestamp":"2016-05-04T05:02:01.12+02:00","@metadata":{"m":1},"s":"%{n}","n":null,"f":12345678.5,"l":[1,[2],{"k":"v"}],"h":{"k":"v"}}`

func TestTemplate(t *testing.T) {
	e := newEvent(t, dated)
	for text, want := range map[string]string{
		"%{s} %{n} %{ s } %{s":             "%{n} %{n} %{ s } %{s",
		"%{f} %{l} %{h} %{[@metadata][m]}": `1.23456785E7 1,2,{k=v} {"k":"v"} 1`,
		"%{@timestamp} %{+%s}":             "2016-05-04T03:02:01.120Z 1462330921",
		"%{+yyyy.MM.dd HH} %{{uuuu/D}}":    "2016.05.04 03 2016/125",
	} {
		if template, err := event.ParseTemplate(text); err != nil {
			t.Error(err)
		} else if got := template.Text(e); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestTemplateEscapesValuesOnly(t *testing.T) {
	template, _ := event.ParseTemplate("a/%{[h][k]}/%{gone}")
	upper := func(dst []byte, value string) []byte { return append(dst, strings.ToUpper(value)...) }
	if got, missing := template.AppendEscaped(nil, newEvent(t, dated), upper); string(got) != "a/V/%{gone}" || missing != "%{gone}" {
		t.Errorf("got %s, missing %s", got, missing)
	}
}

// FuzzTemplate wants text back unchanged if none of its fields is there.
func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{"%{a}%{", "%{}", "%{+yyyy'}", "%{{}}", "%{{G}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		template, err := event.ParseTemplate(text)
		if err != nil {
			return
		}
		template.Text(newEvent(t, dated))
		clock := strings.Contains(text, "%{+") || strings.Contains(text, "%{{")
		if got := template.Text(newEvent(t, `{}`)); got != text && !clock && !strings.Contains(text, "@metadata") {
			t.Fatalf("got %q", got)
		}
	})
}
