package pipeline_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

const (
	secret       = "222-33-4444"
	csvInput     = "id,ssn,name\n1," + secret + ",Ann\n"
	jsonInput    = `{"id":1, "ssn":"` + secret + `", "name":"Ann"}` + "\n"
	badJSONInput = `{"id":1,"ssn":"` + secret + `",}` + "\n"
	logInput     = "login Ann " + secret + " ok\n"
	readCSV      = `csv { autodetect_column_names => true } `
	readJSON     = `json { source => message } `
	readLog      = `grok { match => { message => "^login %{WORD:name} %{NOTSPACE:ssn} %{WORD:result}" } } `
	removeSSN    = `mutate { remove_field => [ssn] } `
	dropRaw      = `mutate { remove_field => [message] } `
)

type hiddenCase struct {
	name, input, codec, filter string
	flags                      []string
	// format is what to print of each event; expected is the standard output.
	format, expected string
	status           int
	// diagnosis is a part of standard error.
	diagnosis string
}

func runHiddenCases(t *testing.T, cases []hiddenCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			format := c.format
			if format == "" {
				format = "%{message}"
			}
			config := fmt.Sprintf(`input { stdin { %s } } filter { %s } output { stdout { codec => line { format => "%s" } } }`, c.codec, c.filter, format)
			r := clitest.Run(t, t.TempDir(), c.input, append(c.flags, "-e", config)...)
			if got := strings.TrimSuffix(r.Stdout, "\n"); got != c.expected || r.Status != c.status || !strings.Contains(r.Stderr, c.diagnosis) {
				t.Errorf("got status %d and %q, expected %d and %q with the diagnosis %q", r.Status, got, c.status, c.expected, c.diagnosis)
			}
			if strings.Contains(r.Stderr, secret) {
				t.Error("standard error quotes the hidden value")
			}
		})
	}
}

func TestRawTextIsRedacted(t *testing.T) {
	ecs := []string{"--pipeline.ecs_compatibility", "v8"}
	const emptied, redactedJSON = "1,,Ann", `{"id":1, "ssn":"", "name":"Ann"}`
	runHiddenCases(t, []hiddenCase{
		{name: "csv removes", input: csvInput, filter: `csv { autodetect_column_names => true remove_field => [ssn] }`, expected: emptied},
		{name: "equal cells", input: "id,ssn,n\n7,7,7\n", filter: readCSV + removeSSN, expected: "7,,7"},
		{name: "quoted last cell", input: "id;ssn\n\"a;b\";\"x\n\"\"y\"\n", filter: `csv { autodetect_column_names => true separator => ";" } ` + removeSSN, expected: `"a;b";`},
		{name: "hash", input: csvInput, filter: readCSV + `mutate { gsub => [ssn, "-", ""] } anonymize { fields => [ssn] key => "k" }`, expected: emptied},
		{name: "hash elsewhere", input: csvInput, filter: readCSV + `fingerprint { source => ssn target => "h" remove_field => [ssn] }`, expected: emptied},
		{name: "gsub", input: csvInput, filter: readCSV + `mutate { gsub => [ssn, "^\d+", "X"] }`, expected: emptied},
		{name: "replace", input: csvInput, filter: readCSV + `mutate { replace => { ssn => "X" } }`, expected: emptied},
		{name: "truncate", input: csvInput, filter: readCSV + `truncate { fields => [ssn] length_bytes => 3 }`, expected: emptied},
		{name: "prune", input: csvInput, filter: readCSV + `prune { blacklist_names => ["^ss"] }`, expected: emptied},
		{name: "script", input: csvInput, filter: readCSV + `script { code => 'event["ssn"] = event["ssn"][-4:]' }`, expected: emptied},
		{name: "script with computed name", input: csvInput, filter: readCSV + `script { code => 'event.remove("s" + "sn")' }`, expected: emptied},
		{name: "renamed then removed", input: csvInput, filter: readCSV + `mutate { rename => { ssn => "[a][b]" } } mutate { remove_field => ["a"] }`, expected: emptied},
		{name: "moved to metadata", input: csvInput, filter: readCSV + `mutate { rename => { ssn => "[@metadata][s]" } }`, expected: emptied},
		{name: "last digits extracted", input: csvInput, filter: readCSV + `grok { match => { ssn => "(?<last>\d{4})$" } remove_field => [ssn] }`, expected: emptied},
		{name: "name reused", input: csvInput, filter: readCSV + removeSSN + `mutate { add_field => { ssn => "none" } }`, expected: emptied},
		{name: "overwritten by a copy", input: csvInput, filter: readCSV + `mutate { copy => { name => ssn } }`, expected: emptied},
		{name: "parsed into metadata", input: "1," + secret + ",Ann\n", filter: `csv { columns => [id, "[@metadata][ssn]", name] }`, expected: emptied},
		{name: "failed conversion", input: csvInput, filter: readCSV + `date { match => [ssn, "yyyy"] } ` + removeSSN, expected: emptied},
		{name: "edited copy", input: "id,ssn\n1,ab" + secret + "\n", format: "%{line}", expected: "1,",
			filter: `mutate { copy => { message => line } } mutate { uppercase => [line] } ` + readCSV + removeSSN},
		{name: "split message", input: csvInput, filter: readCSV + removeSSN + `mutate { split => { message => "," } }`, expected: emptied},
		{name: "repeated key", input: `{"ssn":"` + secret + `","ssn":null}` + "\n", filter: readJSON + removeSSN, expected: `{"ssn":"","ssn":null}`},
		{name: "temporary target", input: jsonInput, expected: `{"id":null, "ssn":"", "name":"Ann"}`,
			filter: `json { source => message target => doc } mutate { copy => { "[doc][name]" => name } remove_field => [doc] }`},
		{name: "replaced in a log line", input: logInput, filter: readLog + `mutate { replace => { ssn => "none" } }`, expected: "login Ann [redacted] ok"},
		{name: "conditional", input: csvInput + "2,5,Bob\n", filter: readCSV + `if [id] == "1" { ` + removeSSN + `}`, expected: emptied + "\n2,5,Bob"},
		{name: "copy of message", input: csvInput, format: "%{line}", expected: "raw: " + emptied,
			filter: `mutate { add_field => { line => "raw: %{message}" } } ` + readCSV + removeSSN + dropRaw},
		{name: "edited message", input: csvInput, filter: readCSV + removeSSN + `mutate { gsub => [message, ",", "|"] }`, expected: "1||Ann"},
		{name: "truncated message", input: csvInput, filter: readCSV + removeSSN + `truncate { fields => [message] length_bytes => 9 }`, expected: emptied},
		{name: "original", input: csvInput, flags: ecs, format: "%{[event][original]}", expected: emptied,
			filter: `csv { autodetect_column_names => true remove_field => [message, ssn] }`},
		{name: "csv codec", input: csvInput, flags: ecs, codec: `codec => csv { autodetect_column_names => true }`, filter: removeSSN, format: "%{[event][original]}", expected: emptied},
		{name: "pieces of a record", input: "1," + secret + "/2,999-99-9999\n", flags: ecs, format: "%{[event][original]}", expected: "1,\n2,",
			filter: `split { terminator => "/" } csv { columns => [id, ssn] } ` + removeSSN},
		{name: "json", input: jsonInput, filter: readJSON + removeSSN, expected: redactedJSON},
		{name: "json codec", input: jsonInput, flags: ecs, codec: `codec => json`, filter: removeSSN, format: "%{[event][original]}", expected: redactedJSON},
		{name: "nested json", input: `{"u":{"\u0073sn":12,"n":12}}` + "\n", expected: `{"u":{"\u0073sn":null,"n":12}}`,
			filter: `json { source => message target => "d" } mutate { remove_field => ["[d][u][ssn]"] }`},
		{name: "split json", input: `{"a":[{"ssn":"x"},{"ssn":"y"}]}` + "\n", expected: `{"a":[{"ssn":""},{"ssn":""}]}` + "\n" + `{"a":[{"ssn":""},{"ssn":""}]}`,
			filter: readJSON + `split { field => "a" } mutate { remove_field => ["[a][ssn]"] }`},
		{name: "json in a log line", input: "INFO " + jsonInput, expected: "INFO " + redactedJSON,
			filter: `dissect { mapping => { message => "%{level} %{body}" } } json { source => body } ` + removeSSN},
		{name: "json in a cell", input: "id,body\n1,\"{\"\"ssn\"\":\"\"" + secret + "\"\"}\"\n", expected: `1,"{""ssn"":""""}"`,
			filter: readCSV + `json { source => body remove_field => [body, ssn] }`},
		{name: "xml", input: "<a><n>Ann</n><ssn>" + secret + "</ssn></a>\n", expected: "<a><n>Ann</n><ssn></ssn></a>",
			filter: `xml { source => message target => "d" remove_field => ["[d][ssn]"] }`},
		{name: "masked in a log line", input: logInput, filter: readLog + `mutate { gsub => [ssn, "\d", "X"] }`, expected: "login Ann XXX-XX-XXXX ok"},
		{name: "hashed and removed in a log line", input: logInput, filter: readLog + `fingerprint { source => ssn remove_field => [ssn] }`, expected: "login Ann [redacted] ok"},
		{name: "short value in a log line", input: "10.0.0.5 user=5\n", filter: `kv {} mutate { update => { user => "X" } }`, expected: "10.0.0.5 user=X"},
	})
}

func TestRawTextStaysIfNothingIsHidden(t *testing.T) {
	const row = "1," + secret + ",Ann"
	runHiddenCases(t, []hiddenCase{
		{name: "renamed", input: csvInput, filter: readCSV + `mutate { rename => { ssn => "s" } }`, expected: row},
		{name: "copied", input: csvInput, filter: readCSV + `mutate { copy => { ssn => "s" } remove_field => [ssn] }`, expected: row},
		{name: "joined", input: csvInput, filter: readCSV + `mutate { replace => { "s" => "%{ssn}/%{name}" } remove_field => [ssn, name] }`, expected: row},
		{name: "translated", input: csvInput, filter: readCSV + `translate { source => name dictionary => { Ann => "A" } remove_field => [name] }`, expected: row},
		{name: "date", input: "d\n2024-01-02\n", filter: readCSV + `date { match => ["d", "yyyy-MM-dd"] remove_field => ["d"] }`, expected: "2024-01-02"},
		{name: "cleaned", input: csvInput, filter: readCSV + `mutate { gsub => [ssn, "[- ]", ""] lowercase => [name] } mutate { convert => { ssn => integer } }`, expected: row},
		{name: "mask without a match", input: csvInput, filter: readCSV + `mutate { gsub => [ssn, "^9", "X"] }`, expected: row},
		{name: "real message column", input: "message,n\n1 apple,1\n", filter: readCSV + `mutate { remove_field => ["n"] }`, expected: "1 apple"},
		{name: "real message key", input: `{"message":"5 errors","n":5}` + "\n", filter: readJSON + `mutate { remove_field => ["n"] }`, expected: "5 errors"},
		{name: "removed from a log line", input: logInput, filter: readLog + removeSSN, expected: strings.TrimSpace(logInput)},
		{name: "extended", input: csvInput, filter: readCSV + `mutate { replace => { ssn => "%{ssn} %{name}" } }`, expected: row},
		{name: "scaled in a log line", input: "took=1.5 type=traffic\n", expected: "took=1.5 type=traffic",
			filter: `kv {} mutate { replace => { type => firewall } } script { code => 'event["took"] = float(event["took"]) * 1000' }`},
		{name: "turned off", input: csvInput, flags: []string{"--pipeline.redact_message=false"}, filter: readCSV + removeSSN, expected: row},
	})
}

func TestFailureNeverCarriesHiddenValue(t *testing.T) {
	const unparsed, leftover = "its unparsed text may hold", "the event still holds"
	const badLog, datedRow = "logout " + secret + "\n", "d,ssn\nsoon," + secret + "\n"
	badJSON := strings.TrimSpace(badJSONInput)
	runHiddenCases(t, []hiddenCase{
		{name: "json", input: badJSONInput, filter: readJSON + removeSSN, status: 3, diagnosis: "test for the tag _jsonparsefailure"},
		{name: "json without a tag", input: badJSONInput, filter: `json { source => message skip_on_invalid_json => true } ` + removeSSN, status: 3, diagnosis: unparsed},
		{name: "json before prune", input: badJSONInput, filter: readJSON + `prune { blacklist_names => [ssn] }`, status: 3, diagnosis: unparsed},
		{name: "json before a script", input: badJSONInput, filter: readJSON + `script { code => 'event.set("ssn", "X")' }`, status: 3, diagnosis: unparsed},
		{name: "json before another parser", input: badJSONInput, filter: `json { source => message skip_on_invalid_json => true } kv {} ` + removeSSN, status: 3, diagnosis: unparsed},
		{name: "json that a condition bypasses", input: jsonInput[:30] + "\n", filter: `if [message] =~ /}$/ { ` + readJSON + `} ` + removeSSN, status: 3, diagnosis: "did not reach"},
		{name: "split", input: `{"all":{"ssn":"` + secret + `"}}` + "\n", codec: "codec => json_lines", status: 3, diagnosis: leftover,
			filter: `split { field => all target => one remove_field => [all] } mutate { remove_field => ["[one][ssn]"] }`},
		{name: "codec", input: badJSONInput, codec: "codec => json_lines", filter: removeSSN, status: 3, diagnosis: "the codec failed"},
		{name: "grok before a mask", input: badLog, filter: readLog + `anonymize { fields => [ssn] key => "k" }`, status: 3, diagnosis: unparsed},
		{name: "grok that removes the line", input: badLog, status: 3, diagnosis: unparsed,
			filter: `grok { match => { message => "^login %{WORD:n} %{NOTSPACE:ssn}" } remove_field => [message] } ` + removeSSN},
		{name: "grok before json", input: jsonInput, status: 3, diagnosis: unparsed,
			filter: `grok { match => { message => "^%{WORD:level} %{GREEDYDATA:body}" } } json { source => body } ` + removeSSN},
		{name: "condition", input: jsonInput, filter: readJSON + dropRaw + `if [name] < 18 { ` + removeSSN + `}`, status: 3, diagnosis: "the condition around the mutate filter failed"},
		{name: "script", input: jsonInput, filter: readJSON + dropRaw + `script { code => 'event["ssn"] = event["ssn"] + 1' }`, status: 3, diagnosis: leftover},
		{name: "script on a row", input: csvInput, filter: readCSV + `script { code => 'event["n"] = int(event["ssn"])' } ` + removeSSN, status: 3, diagnosis: "[redacted]"},
		{name: "mutate", input: jsonInput, filter: readJSON + dropRaw + `mutate { replace => { "[id][a]" => "x" } gsub => [ssn, "\d", "X"] }`, status: 3, diagnosis: leftover},
		{name: "date that removes another field", input: datedRow, filter: readCSV + `date { match => ["d", ISO8601] remove_field => ["d", ssn] }`, status: 3, diagnosis: leftover},
		{name: "date without a value", input: "d,ssn\n," + secret + "\n", format: "%{ssn} %{message}", expected: "%{ssn} ,",
			filter: readCSV + `date { match => ["d", ISO8601] remove_field => ["d", ssn] }`},

		{name: "date keeps the only copy", input: datedRow, filter: readCSV + `date { match => ["d", ISO8601] remove_field => ["d"] }`, format: "%{d} %{tags}", expected: "soon _dateparsefailure"},
		{name: "usual log config", input: "garbage\nsoon a b\n", format: "%{message} %{level} %{tags}", expected: "garbage %{level} _grokparsefailure\nsoon a b a _dateparsefailure",
			filter: `grok { match => { message => "^%{WORD:ts} %{WORD:level} %{WORD:text}" } } date { match => [ts, ISO8601] remove_field => [ts, level] }`},
		{name: "log config that masks nothing", input: "garbage\n", expected: "garbage",
			filter: readLog + `prune { blacklist_names => ["^res"] } if ![name] { mutate { replace => { name => "none" } } }`},
		{name: "nothing hidden", input: badJSONInput, filter: `json { source => message remove_field => [message, host] } mutate { replace => { index => "a" } }`, expected: badJSON},
		{name: "raw text removed anyway", input: badJSONInput, filter: readJSON + removeSSN + dropRaw, format: "%{tags}", expected: "_jsonparsefailure"},
		{name: "hidden for another type", input: badJSONInput, codec: "type => one", filter: readJSON + `if [type] == "b" { ` + removeSSN + `}`, expected: badJSON},
		{name: "script that only adds", input: jsonInput, filter: readJSON + `script { code => 'event["n"] = int(event["name"])' }`, format: "%{tags}", expected: "_scriptexception"},
		{name: "tag is tested", input: badJSONInput, filter: readJSON + `if "_jsonparsefailure" not in [tags] { ` + removeSSN + `}`, expected: badJSON},
		{name: "on-error keep", input: badJSONInput, flags: []string{"--on-error", "keep"}, filter: readJSON + removeSSN, expected: badJSON},
	})
}

func TestHiddenNameMustMatchSource(t *testing.T) {
	const mask, variant = `anonymize { fields => [email] key => "k" } `, "the key is spelled"
	upper := strings.Replace(jsonInput, "ssn", "SSN", 1)
	runHiddenCases(t, []hiddenCase{
		{name: "key in another case", input: upper, filter: readJSON + removeSSN, status: 3, diagnosis: variant},
		{name: "key guarded by a condition", input: upper, codec: "codec => json_lines", filter: `if [ssn] { anonymize { fields => [ssn] key => "k" } }`, status: 3, diagnosis: variant},
		{name: "nested key", input: `{"U":[{"ssn":1}]}` + "\n", codec: "codec => json_lines", filter: `mutate { remove_field => ["[u][ssn]"] }`, status: 3, diagnosis: "[U][ssn]"},
		{name: "pruned key", input: upper, filter: readJSON + `prune { blacklist_names => ["^ssn$"] }`, status: 3, diagnosis: variant},
		{name: "key copied to another case", input: upper, filter: readJSON + `mutate { replace => { ssn => "%{SSN}" } }`, expected: strings.TrimSpace(upper)},
		{name: "both spellings named", input: upper, filter: readJSON + `mutate { remove_field => [ssn, SSN] }`, expected: `{"id":1, "SSN":"", "name":"Ann"}`},
		{name: "key hidden for other events", input: upper, filter: readJSON + `if [name] == "Bob" { ` + removeSSN + `}`, expected: strings.TrimSpace(upper)},
		{name: "column in both cases", input: "ssn,SSN\n1," + secret + "\n", filter: readCSV + removeSSN, status: 1, diagnosis: `spelled "SSN"`},
		{name: "masked column missing", input: "id,email_address\n1,a\n", filter: readCSV + mask, status: 1, diagnosis: `write "email_address" here`},
		{name: "renamed column missing", input: csvInput, filter: readCSV + `mutate { rename => { mail => email } } ` + mask, status: 1, diagnosis: `masks "mail"`},
		{name: "conditional mask", input: "id\n1\n", filter: readCSV + `if [email] { ` + mask + `}`, expected: "1"},
		{name: "mask of an added field", input: "id\n1\n", filter: readCSV + `mutate { add_field => { email => "a" } } ` + mask, expected: "1"},
		{name: "mask of an input's field", input: "id\n1\n", codec: "add_field => { email => one }", filter: readCSV + mask, expected: "1"},
		{name: "cleaning a missing column", input: "id\n1\n", filter: readCSV + `mutate { gsub => [price, "[$,]", ""] }`, expected: "1"},
		{name: "columns too narrow", input: "1,Ann,Lee," + secret + "\n", filter: `csv { columns => [id, name, ssn] } ` + removeSSN, status: 1, diagnosis: "the rows have 4 cells"},
		{name: "columns too wide", input: "1," + secret + "\n", filter: `csv { columns => [id, name, ssn] } ` + removeSSN, status: 1, diagnosis: "the rows have 2 cells"},
		{name: "generated column", input: "1,Ann," + secret + "\n", filter: `csv {} anonymize { fields => [column3] key => "k" }`, expected: "1,Ann,"},
		{name: "event of another width", input: `{"row":"1,Ann,Lee,` + secret + `"}` + "\n", codec: "codec => json_lines", status: 3, diagnosis: "4 fields",
			filter: `csv { source => row columns => [id, name, ssn] } ` + removeSSN},
		{name: "reordered header", input: csvInput + "1,2\nSSN,ID,Name\n" + secret + ",2,Bob\n", filter: readCSV + removeSSN, expected: "1,,Ann", status: 1,
			diagnosis: "stdin:4: this line is another header"},
	})
}

func TestMaskHandlesNumbersAndNull(t *testing.T) {
	const codec, input = "codec => json_lines", `{"v":[4111111111111111,12,null]}` + "\n"
	const wrap = `mutate { rename => { "v" => "[o][v]" } }`
	runHiddenCases(t, []hiddenCase{
		{name: "gsub", input: input, codec: codec, filter: `mutate { gsub => ["v", "\d{12}", "X"] } ` + wrap, format: "%{o}", expected: `{"v":["X1111",12,null]}`},
		{name: "truncate", input: `{"v":4111111111111111}` + "\n" + `{"v":12}` + "\n", codec: codec, filter: `truncate { fields => ["v"] length_bytes => 4 } ` + wrap, format: "%{o}", expected: `{"v":"4111"}` + "\n" + `{"v":12}`},
		{name: "gsub beside convert", input: `{"v":"4111111111111111"}` + "\n", codec: codec, format: "%{o}", expected: `{"v":"1111"}`,
			filter: `mutate { convert => { "v" => integer } gsub => ["v", "^\d{12}", ""] } ` + wrap},
		{name: "fingerprint", input: `{"v":null}` + "\n" + `{"v":[null]}` + "\n", codec: codec, filter: `fingerprint { source => "v" target => "v" } ` + wrap,
			format: "%{o}", expected: `{"v":null}` + "\n" + `{"v":[null]}`},
	})
}

func TestRedactionAcrossPipelines(t *testing.T) {
	dir := t.TempDir()
	clitest.Write(t, dir, "pipelines.yml", `
- pipeline.id: parse
  config.string: input { stdin {} } filter { `+readCSV+` } output { pipeline { send_to => [mask] } }
- pipeline.id: mask
  config.string: input { pipeline { address => mask } } filter { `+removeSSN+` } output { stdout { codec => line { format => "%{message}" } } }
`)
	if r := clitest.Run(t, dir, csvInput, "--path.settings", "."); r.Stdout != "1,,Ann\n" {
		t.Errorf("got %q", r.Stdout)
	}
}

// Whatever the other cells hold, only the hidden one changes, at any number of workers.
func TestRedactedRowKeepsOtherCells(t *testing.T) {
	random := rand.New(rand.NewPCG(14, 1))
	cells := []string{"", "1", "a b", `"x,y"`, `"q""q"`, "\"l1\nl2\"", "é", `""`}
	var input, expected strings.Builder
	input.WriteString("a,ssn,c\n")
	for i := range 20000 {
		hidden, last := cells[1+random.IntN(len(cells)-1)], cells[random.IntN(len(cells))]
		fmt.Fprintf(&input, "%d,%s,%s\n", i, hidden, last)
		fmt.Fprintf(&expected, "%d,,%s\n", i, last)
	}
	config := `input { stdin {} } filter { ` + readCSV + removeSSN + ` } output { stdout { codec => line { format => "%{message}" } } }`
	for _, workers := range []string{"1", "3"} {
		if r := clitest.Run(t, t.TempDir(), input.String(), "-w", workers, "-e", config); r.Stdout != expected.String() {
			t.Errorf("with %s workers the rows differ", workers)
		}
	}
}

func TestMaskingManual(t *testing.T) { clitest.Manual(t, t.TempDir(), "masking.md") }
