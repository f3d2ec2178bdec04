package logstash_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"datastash/internal/base/diag"
	"datastash/internal/config/logstash"
)

func env(name string) (string, bool) {
	value, ok := map[string]string{"HOST": "db", "EMPTY": "", "LOOP": "${HOST}"}[name]
	return value, ok
}

func parse(text string) (*logstash.Config, diag.List) {
	return logstash.Parse(logstash.Settings{Env: env}, &diag.File{Name: "c", Text: text})
}

func show(v logstash.Value) string {
	var parts []string
	switch v.Kind {
	case logstash.String:
		return "<" + v.Text + ">"
	case logstash.Block:
		return v.Plugin.Name + show(logstash.Value{Kind: logstash.Hash, Entries: v.Plugin.Options})
	case logstash.Array:
		for _, item := range v.Items {
			parts = append(parts, show(item))
		}
		return "(" + strings.Join(parts, " ") + ")"
	case logstash.Hash:
		for _, e := range v.Entries {
			parts = append(parts, e.Name+"="+show(e.Value))
		}
		return "{" + strings.Join(parts, " ") + "}"
	}
	return v.Text
}

func TestValues(t *testing.T) {
	for text, want := range map[string]string{
		`"a\t\"#b"`:                       `<a\t\"#b>`,
		"# note\r['a\r\nb', '\r']":        "(<a\nb> <\r>)",
		`[1, -2.5, word, [], 'x']`:        `(1 -2.5 <word> () <x>)`,
		"{ bb => 1 # why\n 'a'=>{2=>no}}": `{bb=1 a={2=<no>}}`,
		`line { format => "x" }`:          `line{format=<x>}`,
		`{ "${HOST}" => "${HOST}" }`:      `{${HOST}=<db>}`,
	} {
		if v, err := logstash.ParseValue(logstash.Settings{Env: env}, &diag.File{Text: text}); err != nil || show(v) != want {
			t.Errorf("%s: got %s, %v; want %s", text, show(v), err, want)
		}
	}
	if v, err := logstash.ParseValue(logstash.Settings{Escapes: true}, &diag.File{Text: `"\t\d\"\\"`}); err != nil || v.Text != "\t\\d\"\\" {
		t.Errorf("with escapes: got %q, %v", v.Text, err)
	}
}

func showTest(e *logstash.Expr) string {
	if e.Args == nil && e.Op == "" {
		return show(e.Left)
	} else if e.Args == nil {
		return show(e.Left) + e.Op + show(e.Right)
	}
	var args []string
	for _, arg := range e.Args {
		args = append(args, showTest(arg))
	}
	return e.Op + "(" + strings.Join(args, " ") + ")"
}

func TestConditions(t *testing.T) {
	for text, want := range map[string]string{
		`[a] and [b] and [c] or [d]`:      `or(and([a] [b] [c]) and([d]))`,
		`!([a] xor [b]) and ![c][0]`:      `and(!(xor([a] [b])) !([c][0]))`,
		`[a] in ["x"] or [5] not in [5]`:  `or([a]in(<x>) [5]not in(5))`,
		`[a b]=~/#\//`:                    `[a b]=~#\/`,
		`"${HOST}" == "${HOST}-${UNSET}"`: `<db>==<${HOST}-${UNSET}>`,
	} {
		if config, problems := parse("filter { if " + text + " {} }"); len(problems) > 0 {
			t.Error(problems)
		} else if got := showTest(config.Filters[0].(*logstash.If).Branches[0].Test); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestExpand(t *testing.T) {
	got, unset := logstash.Expand("${HOST:x} ${EMPTY:x} ${NO:a:b} ${LOOP} $HOST ${1x} ${GONE} ${HOST", env)
	if want := "db  a:b ${HOST} $HOST ${1x}  ${HOST"; got != want || !slices.Equal(unset, []string{"GONE"}) {
		t.Errorf("got %q, unset %v", got, unset)
	}
}

// In each config, ¦ marks where the first problem is to point.
func TestProblemsPointAtTheirCause(t *testing.T) {
	for marked, want := range map[string]string{
		"filter ¦{\n  drop {}\n":                                      `"{" is never closed`,
		"input ¦{\n  stdin {}\noutput {}":                             `"{" is never closed`,
		"filter {\n  csv ¦{\n    a => 1\n  drop {}\n}":                `"{" is never closed`,
		"filter {\n  if [a] ¦{\n    drop {}\n}\noutput {}":            `"{" is never closed`,
		"filter {\n  m {\n    a => ¦{ bb => 1\n  }\n}":                `"{" is never closed`,
		"filter { m { a => ¦[1, 2 } }":                                `"[" is never closed`,
		"filter { m { a => ¦[1, 2\n bb => 3 } }":                      `"[" is never closed`,
		"filter { m {\n a => ¦\"x\n b => \"y\" } }":                   "quote is never closed",
		`filter { m { a => ¦"dir\\" } }`:                              "backslash",
		"filter { if ¦([a] { } }":                                     `"(" is never closed`,
		"filter {} ¦}":                                                "closes nothing",
		"¦filtre {}":                                                  `did you mean "filter"`,
		"filter { m { a => ¦“x” } }":                                  "curly quote",
		"filter { m { a => 1¦, b => 2 } }":                            "no commas",
		"filter { m { a => ¦x } }":                                    "of one letter",
		"filter {¦\u00a0m {} }":                                       "special space",
		"filter { m { a ¦= 1 } }":                                     "name => value",
		"filter { m { a => ¦${HOST} } }":                              "in quotes",
		`filter { m { a => ¦"${GONE}" } }`:                            "GONE is not set",
		"filter { if [a] {} ¦elsif [b] {} }":                          "else if",
		"filter { if [a] ¦&& [b] {} }":                                `write "and"`,
		"filter { if [a] == ¦true {} }":                               "bare words",
		"filter { if [a] =~ /x/¦i {} }":                               "(?i)",
		"filter { m { a => \"¦\xe9\" } }":                             "UTF-8",
		"filter { if " + strings.Repeat("(", 999) + "¦" + "(((((((((": "nesting",
	} {
		_, problems := parse(strings.Replace(marked, "¦", "", 1))
		if len(problems) == 0 || problems[0].Span.Start != strings.Index(marked, "¦") || !strings.Contains(problems[0].Error(), want) {
			t.Errorf("%.100s\nwant %s, got %v", marked, want, problems)
		}
	}
}

// FuzzParse wants a tree or a problem, and each span to lie in the text.
func FuzzParse(f *testing.F) {
	f.Add(`input { a { b => c { d => [1, "${HOST}"] } } } # note`)
	f.Add("filter { if !([a] in [1] or [b] =~ /x/) { m { a => { b => 'c' } } } else if [c] {} else {} }")
	f.Add("output {\n  a {\n    b => [\n}")
	f.Fuzz(func(t *testing.T, text string) {
		config, problems := parse(text)
		if config == nil && problems.Err() == nil {
			t.Fatal("neither a tree nor a problem")
		}
		for _, p := range problems {
			if want := fmt.Sprintf("%v: error: ", p.Span); !strings.HasPrefix(p.Error(), want) || !strings.Contains(text, p.Span.Text()) {
				t.Fatal(p)
			}
		}
		if len(problems) > 0 {
			return
		}
		logstash.Walk(slices.Concat(config.Inputs, config.Filters, config.Outputs), func(p *logstash.Plugin) {
			if _, problems := parse("filter {" + p.Span.Text() + "}"); len(problems) > 0 {
				t.Fatalf("%q does not parse alone: %v", p.Span.Text(), problems)
			}
		}, nil)
	})
}
