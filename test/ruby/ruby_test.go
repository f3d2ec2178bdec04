package ruby_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestScripts(t *testing.T) {
	clitest.RequireExecutable(t, "ruby")
	clitest.Scripts(t)
}

func TestManual(t *testing.T) {
	clitest.RequireExecutable(t, "ruby")
	clitest.Manual(t, t.TempDir(), "ruby.md")
}

func newConfig(filters string) string {
	return `input { stdin { codec => json_lines } } output { stdout { codec => json_lines } }
		filter { ` + filters + ` mutate { remove_field => ["host", "@version", "@timestamp"] } }`
}

func runFilters(t *testing.T, filters, input string, flags ...string) clitest.Result {
	t.Helper()
	clitest.RequireExecutable(t, "ruby")
	return clitest.Run(t, t.TempDir(), input+"\n", append(flags, "-e", newConfig(filters))...)
}

func TestEvents(t *testing.T) {
	const tasks = `{"id":"a","n":1} {"id":"a","n":2} {"id":"b","n":5} {"n":9}`
	for _, c := range []struct{ name, filters, input, expected string }{
		{"nested fields", `ruby { code => "event.set('[a][b][c]', event.remove('[l][-1]')); event.set('[l][2]', event.include?('[a][b]')); event.set('[z][y]', :x)" }`,
			`{"l":[1,2],"z":null}`, `{"l":[1,null,true],"z":{"y":"x"},"a":{"b":{"c":2}}}`},
		{"containers are copies", `ruby { code => "event.get('l') << 3; event.set('m', [1, 2]); event.remove('[m][0]')" }`, `{"l":[1]}`, `{"l":[1],"m":[2]}`},
		{"string changed in place", `ruby { code => "event.get('s').gsub!(/\d/, 'x'); event.get('h').each_value(&:upcase!)" }`,
			`{"s":"a12","h":{"k":"v"}}`, `{"s":"axx","h":{"k":"V"}}`},
		{"metadata", `mutate { add_field => { "[@metadata][a]" => "x" } } ruby { code => "event.set('[@metadata][b]', event.to_hash_with_metadata['@metadata']['a'])" }
			mutate { add_field => { "b" => "%{[@metadata][b]}" } }`, `{}`, `{"b":"x"}`},
		{"timestamps", `ruby { code => "event.set('t', event.get('@timestamp') + 0.5); event.set('@timestamp', LogStash::Timestamp.at(86400))
			event.set('s', event.sprintf('%{+yyyy.MM.dd}/%{f}/%{l}/%{none}')); event.set('d', event.get('t') - LogStash::Timestamp.new('2024-03-01T00:00:00'))" }`,
			`{"@timestamp":"2024-03-01T00:00:01Z","f":1.5,"l":[1,2]}`, `{"f":1.5,"l":[1,2],"t":"2024-03-01T00:00:01.500Z","s":"1970.01.02/1.5/1,2/%{none}","d":1.5}`},
		{"new event", `ruby { code => "new_event_block.call(LogStash::Event.new('b' => 2))" add_tag => ["seen"] }`, `{"a":1}`, `{"a":1,"tags":["seen"]} {"b":2}`},
		{"event text is data", `ruby { code => "event.set('b', event.sprintf(event.get('a')))" }`, `{"a":"#{exit!}"}`, `{"a":"#{exit!}","b":"#{exit!}"}`},
		{"exception message", `ruby { code => "puts 'noise'; raise 'bad'" tag_on_exception => "failed" tag_with_exception_message => true add_tag => ["ok"] }`,
			`{"a":1}`, `{"a":1,"tags":["failed: bad","failed"]}`},
		{"invalid bytes", `ruby { code => "event.set('b', 255.chr)" }`, `{"a":1}`, `{"a":1,"tags":["_rubyexception"]}`},
		{"shared variables", `ruby { code => "@@last = event.get('n')" } ruby { code => "event.set('m', @@last)" }`, `{"n":1} {"n":2}`, `{"n":1,"m":1} {"n":2,"m":2}`},
		{"task id used twice in a batch", `if [op] == "start" { aggregate { task_id => "%{id}" code => "map['n'] = 0" map_action => "create" } }
			aggregate { task_id => "%{id}" code => "map['n'] += 1" map_action => "update" }
			if [op] == "end" { aggregate { task_id => "%{id}" code => "event.set('n', map['n'])" end_of_task => true } } else { drop {} }`,
			`{"id":1} {"id":1,"op":"start"} {"id":1} {"id":1,"op":"end"} {"id":1,"op":"start"} {"id":1,"op":"end"}`, `{"id":1,"op":"end","n":3} {"id":1,"op":"end","n":2}`},
		{"pending maps at the end", `aggregate { task_id => "%{id}" code => "map['sum'] = map.fetch('sum', 0) + event.get('n'); event.cancel"
			push_map_as_event_on_timeout => true timeout_task_id_field => "id" timeout_code => "event.set('big', event.get('sum') > 4)" }`, tasks,
			`{"n":9} {"sum":3,"id":"a","big":false,"tags":["_aggregatefinalflush"]} {"sum":5,"id":"b","big":true,"tags":["_aggregatefinalflush"]}`},
		{"timeout by event time", `date { match => ["t", "UNIX"] } aggregate { task_id => "%{id}" code => "(map['t'] ||= []) << event.get('t'); event.cancel"
			push_map_as_event_on_timeout => true inactivity_timeout => 600 timeout_timestamp_field => "@timestamp" timeout_tags => ["visit"] }`,
			`{"id":1,"t":10} {"id":1,"t":500} {"id":1,"t":2000}`, `{"t":[10,500],"tags":["visit"]} {"t":[2000],"tags":["visit","_aggregatefinalflush"]}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := runFilters(t, c.filters, strings.ReplaceAll(c.input, "} {", "}\n{"))
			if expected := strings.ReplaceAll(c.expected, "} {", "}\n{") + "\n"; r.Stdout != expected || r.Status != 0 {
				t.Errorf("status %d, events:\n%sexpected:\n%s", r.Status, r.Stdout, expected)
			}
		})
	}
}

func generateJSON(random *rand.Rand, depth int) string {
	scalars := []string{`null`, `true`, `-0.0`, `0.1`, `1e300`, `0.30000000000000004`, `-9223372036854775808`, `123456789012345678901234567890`,
		`0.1234567890123456789012`, `""`, `"zoë 😀"`, `"\u0000\n\"\\"`, `[]`, `{}`}
	if depth == 0 || random.IntN(3) == 0 {
		return scalars[random.IntN(len(scalars))]
	}
	return fmt.Sprintf([]string{`[%s,%s]`, `{"z":%s,"a[0]":%s}`}[random.IntN(2)], generateJSON(random, depth-1), generateJSON(random, depth-1))
}

func TestValuesSurviveRoundTrip(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	var lines []string
	for range 500 {
		lines = append(lines, fmt.Sprintf(`{"z":%s,"a":1}`, generateJSON(random, 3)))
	}
	input := strings.Join(lines, "\n")
	actual := runFilters(t, `ruby { code => "event.set('z', event.get('z'))" } ruby { code => "new_event_block.call(event.clone); event.cancel" }`, input)
	if expected := runFilters(t, "", input); actual.Stdout != expected.Stdout || strings.Count(actual.Stdout, "\n") != len(lines) {
		t.Error("the events differ from those of a pipeline without Ruby")
	}
}

func TestStateSeesAllEventsInOrder(t *testing.T) {
	t.Parallel()
	r := runFilters(t, `ruby { init => "@seen = []" code => "list = @seen; list << 1; event.set('n', list.size)" }`, strings.Repeat("{}\n", 19_999)+"{}", "-w", "4")
	if !strings.HasSuffix(r.Stdout, "{\"n\":19999}\n{\"n\":20000}\n") {
		t.Errorf("the output ends in %q", r.Stdout[max(len(r.Stdout)-40, 0):])
	}
}

func TestCrashAndTimeoutRejectOnlyTheirEvent(t *testing.T) {
	clitest.SkipIfShort(t, "waits for timeouts")
	for code, reason := range map[string]string{
		"exit!(7)": "exit status 7",
		"sleep":    "exceeded code_timeout",
		"Thread.handle_interrupt(Object => :never) { loop {} }": "did not respond",
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			r := runFilters(t, `ruby { code => "(`+code+`) if event.get('n') == 4" code_timeout => 1 }`, `{"n":1}`+"\n"+`{"n":2}`+"\n"+`{"n":3}`+"\n"+`{"n":4}`+"\n"+`{"n":5}`)
			if r.Status != 3 || strings.Count(r.Stdout, "\n") != 4 || strings.Contains(r.Stdout, "4") || !strings.Contains(r.Stderr, reason) {
				t.Errorf("status %d, events:\n%s", r.Status, r.Stdout)
			}
		})
	}
}

// startWithOpenInput sends one event, and keeps standard input open.
func startWithOpenInput(t *testing.T, filters string) *clitest.Process {
	clitest.RequireExecutable(t, "ruby")
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { writer.Close() })
	defer reader.Close()
	fmt.Fprintln(writer, `{"id":1}`)
	cmd := clitest.Command(t.TempDir(), "-e", newConfig(filters))
	cmd.Stdin = reader
	return clitest.StartCommand(t, cmd)
}

func TestMapIsPushedAtItsTimeout(t *testing.T) {
	clitest.SkipIfShort(t, "waits for a timeout")
	t.Parallel()
	p := startWithOpenInput(t, `aggregate { task_id => "%{id}" code => "map['a'] = 1; event.cancel" timeout => 0.1 push_map_as_event_on_timeout => true }`)
	clitest.Await(t, "the pushed map", func() bool { return p.Stdout.String() == "{\"a\":1}\n" })
}

func TestRubyEndsWhenDatastashIsKilled(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("reads /proc")
	}
	t.Parallel()
	p := startWithOpenInput(t, `ruby { code => "puts Process.pid; sleep" }`)
	clitest.Await(t, "Ruby's process id", func() bool { return strings.HasSuffix(p.Stderr.String(), "\n") })
	directory := "/proc/" + strings.TrimSpace(p.Stderr.String())
	isRunning := func() bool { return strings.Contains(clitest.Read(t, directory, "status"), "VmRSS") }
	if !isRunning() {
		t.Fatalf("%s is no running process", directory)
	}
	_ = p.Kill()
	clitest.Await(t, "the end of Ruby", func() bool {
		status, _ := os.ReadFile(directory + "/status")
		return !strings.Contains(string(status), "VmRSS")
	})
}
