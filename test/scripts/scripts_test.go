package scripts_test

import (
	"regexp"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestScripts(t *testing.T) {
	clitest.RequireExecutable(t, "sh")
	clitest.Scripts(t)
}

func TestManual(t *testing.T) { clitest.Manual(t, t.TempDir(), "scripts.md") }

// Each snippet ends in comments of the form `# event → events`.
func TestSnippets(t *testing.T) {
	snippets := regexp.MustCompile("(?s)### (.*?)\n\n```python\n(.*?)```").FindAllStringSubmatch(clitest.Read(t, "testdata", "snippets.md"), -1)
	if len(snippets) == 0 {
		t.Fatal("snippets.md has no snippets")
	}
	for _, snippet := range snippets {
		t.Run(snippet[1], func(t *testing.T) {
			t.Parallel()
			in, want := "", []string(nil)
			for _, example := range regexp.MustCompile(`(?m)^# (.*) →(.*)$`).FindAllStringSubmatch(snippet[2], -1) {
				in, want = in+example[1]+"\n", append(want, strings.Fields(example[2])...)
			}
			added := `"host", "@version"`
			if !strings.Contains(in, "@timestamp") {
				added += `, "@timestamp"`
			}
			dir := t.TempDir()
			clitest.Write(t, dir, "snippet.star", snippet[2])
			r := clitest.Run(t, dir, in, "-e", `input { stdin { codec => json_lines } }
				filter { mutate { remove_field => [`+added+`] } script { path => "snippet.star" } }
				output { stdout { codec => json_lines } }`)
			if got := strings.Fields(r.Stdout); want == nil || strings.Join(got, " ") != strings.Join(want, " ") {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

func TestStateSeesAllEventsInOrder(t *testing.T) {
	const rows = 50_000
	r := clitest.Run(t, t.TempDir(), strings.Repeat("some line of text\n", rows), "-w", "4", "-e", `input { stdin {} }
		filter { script { code => '
			state["n"] = state.get("n", 0) + 1
			event["n"], event["first"] = state["n"], state.setdefault("first", event["message"])' } }
		output { stdout { codec => line { format => "%{n} %{first}" } } }`)
	if lines := strings.Split(r.Stdout, "\n"); len(lines) != rows+1 || lines[rows-1] != "50000 some line of text" {
		t.Errorf("got %d lines, ending in %q", len(lines), lines[max(len(lines)-2, 0):])
	}
}
