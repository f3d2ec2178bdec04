package patterns_test

import (
	"strings"
	"testing"
)

func TestGrok(t *testing.T) {
	run := `{"m":"` + strings.Repeat("a", 200) + `!"}`
	check(t, []filterCase{
		{name: "numbers are never invented", filter: `grok { match => { "m" => "%{NOTSPACE:i:int} %{NOTSPACE:f:float}" } }`,
			in:  lines(`{"m":"12ms -"}`, `{"m":"123456789012345678901.9 1e2"}`, `{"m":"-.5 +2"}`),
			out: `{"i":"12ms","f":"-","tags":["_grokconversionfailure"]} {"i":123456789012345678901,"f":100.0} {"i":0,"f":2.0}`},
		{name: "no capture is lost", filter: `grok { match => { "m" => "%{INT:n:int} %{INT:n:int} %{WORD:h} %{WORD:z}" } }`,
			in: `{"m":"1 2 x y","n":0,"h":{"a":1},"z":null}`, out: `{"n":[0,1,2],"h":[{"a":1},"x"],"z":"y"}`},
		{name: "a field and its child", filter: `grok { match => { "m" => "%{WORD:[a][b]} %{WORD:a} %{WORD:[m][c]}" } }`,
			in: `{"m":"x y z"}`, out: `{"a":[{"b":"x"},"y"],"tags":["_grokstorefailure"]}`},
		{name: "odd field names", filter: `grok { match => { "m" => "%{WORD:1st} %{WORD:a.b-c} %{WORD:größe} 5%{2}" } }`,
			in: `{"m":"x y z 5%%"}`, out: `{"1st":"x","a.b-c":"y","größe":"z"}`},
		{name: "unnamed captures", filter: `grok { match => { "m" => "%{WORD} %{INT:n}" } named_captures_only => false }`,
			in: `{"m":"take 5"}`, out: `{"WORD":"take","n":"5"}`},
		{name: "null joins nothing", filter: `grok { match => { "m" => "^(?:%{INT:v}|%{WORD:v})%{DATA:n:int}$" } keep_empty_captures => true }`,
			in: lines(`{"m":"1"}`, `{"m":"a"}`), out: `{"v":"1","n":null} {"v":"a","n":null}`},
		{name: "overwrite beneath a target", filter: `grok { match => { "m" => "%{WORD:a}" } target => "t" overwrite => ["a"] }`,
			in: `{"m":"new","t":{"a":"old"}}`, out: `{"t":{"a":"new"}}`},
		{name: "repeated match options", filter: `grok { match => { "m" => "^%{INT:n}" } match => { "m" => "^%{WORD:w}" } }`,
			in: lines(`{"m":"1"}`, `{"m":"a"}`, `{}`), out: `{"n":"1"} {"w":"a"} {"tags":["_grokparsefailure"]}`},
		{name: "ECS names", filter: `grok { match => { "m" => "%{COMBINEDAPACHELOG}" } ecs_compatibility => v8 }`,
			in: `{"m":"192.0.2.1 - bo [23/Feb/2026:10:00:00 +0100] \"GET /a HTTP/1.1\" 200 73 \"-\" \"Probe/2\""}`,
			out: `{"source":{"address":"192.0.2.1"},"user":{"name":"bo"},"timestamp":"23/Feb/2026:10:00:00 +0100","url":{"original":"/a"},
				"http":{"request":{"method":"GET"},"version":"1.1","response":{"status_code":200,"body":{"bytes":73}}},"user_agent":{"original":"Probe/2"}}`},
		{name: "pattern files as Windows saves them",
			filter: `grok { patterns_dir => ["."] patterns_files_glob => "*.grok" pattern_definitions => { "C" => "c" } match => { "m" => "%{A:a}%{WORD:w}%{C:c}" } }`,
			files:  map[string]string{"1.grok": "\uFEFFA a+\r\n# WORD no\r\n\r\n  WORD\tno\r\n", "2.grok": "WORD -\nC no", "3.txt": "A no"},
			in:     `{"m":"aa-c"}`, out: `{"a":"aa","w":"-","c":"c"}`},
		{name: "nested repeats finish", filter: `grok { match => { "m" => ["^(a+)+$", "^(?:%{DATA}a){9}\d", "(?<end>a!)"] } timeout_millis => 0 }`,
			in: run, out: `{"end":"a!"}`},
		{name: "timeout", filter: `grok { match => { "m" => ["^(a|aa)+(?<!a)!", "(?<b>b)"] } timeout_millis => 20 add_tag => "ok" }`,
			in: lines(run, `{"m":"b"}`), out: `{"tags":["_groktimeout"]} {"b":"b","tags":["ok"]}`},
		{name: "timeout per event", filter: `grok { match => { "m" => "^(a|aa)+(?<!a)!" } timeout_millis => 20 timeout_scope => "event" tag_on_timeout => "slow" }`,
			in: run, out: `{"tags":["slow"]}`},
		{name: "misspelt pattern", filter: `grok { match => { "m" => "%{GREEDYDAT:x}" } }`, refusal: "did you mean %{GREEDYDATA}?"},
		{name: "circular pattern", filter: `grok { match => { "m" => "%{A}" } pattern_definitions => { "A" => "%{B}" "B" => "%{A}" } }`, refusal: "A uses B uses A"},
		{name: "place of a fault", filter: `grok { match => { "m" => "%{IP:a} (%{WORD:b}" } }`, refusal: `at character 9: this "(" is never closed`},
		{name: "fault in a definition", filter: `grok { match => { "m" => "%{A} x" } pattern_definitions => { "A" => "a)" } }`, refusal: "in the definition of A"},
		{name: "malformed field", filter: `grok { match => { "m" => "%{WORD:[a}" } }`, refusal: `"[a" is not a field reference`},
	})
}
