package patterns_test

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
	"datastash/test/patterns/geodb"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestScripts(t *testing.T) { clitest.Scripts(t) }

// filterCase runs a filter section on JSON events, one to a line.
type filterCase struct {
	name, filter string
	files        map[string]string
	in           string
	// out holds each event's fields, apart from those that came in and are unchanged.
	out string
	// refusal is what a config that is refused must say instead.
	refusal string
}

func check(t *testing.T, cases []filterCase) {
	for _, c := range cases {
		t.Run(c.name, c.run)
	}
}

func (c filterCase) run(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for name, text := range c.files {
		clitest.Write(t, dir, name, text)
	}
	if strings.Contains(c.filter, ".mmdb") {
		if err := geodb.Write(dir); err != nil {
			t.Fatal(err)
		}
	}
	r := clitest.Run(t, dir, c.in, "-e", "input { stdin { codec => json_lines } }\nfilter { "+c.filter+" }\noutput { stdout { codec => json_lines } }")
	if c.refusal != "" {
		if r.Status != 1 || !strings.Contains(r.Stderr, c.refusal) {
			t.Fatalf("want a refusal with %q, got status %d", c.refusal, r.Status)
		}
		return
	}
	in, got, want := parseEvents(t, c.in), parseEvents(t, r.Stdout), parseEvents(t, c.out)
	if r.Status != 0 || len(got) != len(want) {
		t.Fatalf("status %d, output:\n%s", r.Status, r.Stdout)
	}
	for i := range got {
		maps.DeleteFunc(got[i], func(name string, v any) bool {
			old, came := in[i][name]
			return name[0] == '@' || name == "host" && !came || came && reflect.DeepEqual(v, old)
		})
		if !reflect.DeepEqual(got[i], want[i]) {
			text, _ := json.Marshal(got[i])
			t.Errorf("event %d: got %s", i+1, text)
		}
	}
}

func parseEvents(t *testing.T, text string) (events []map[string]any) {
	for decoder := json.NewDecoder(strings.NewReader(text)); decoder.More(); {
		var e map[string]any
		decoder.UseNumber()
		if err := decoder.Decode(&e); err != nil {
			t.Fatal(err)
		}
		events = append(events, e)
	}
	return events
}

func lines(events ...string) string { return strings.Join(events, "\n") + "\n" }
