package filters_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

// filterCase is one line of testdata/cases/*.jsonl: a filter section, and
// either what it makes of some events or that it is refused.
type filterCase struct {
	Name, Filter string
	Env          map[string]string
	In, Out      []json.RawMessage
	Error        bool
	// Says is text that standard error must hold.
	Says string
}

func TestCases(t *testing.T) {
	files, err := filepath.Glob("testdata/cases/*.jsonl")
	if err != nil || len(files) == 0 {
		t.Fatal("no cases", err)
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range bytes.Lines(data) {
			var c filterCase
			if err := json.Unmarshal(line, &c); err != nil {
				t.Fatalf("%s: %v", file, err)
			}
			t.Run(c.Name, c.run)
		}
	}
}

func (c filterCase) run(t *testing.T) {
	t.Parallel()
	config := "input { stdin { codec => json_lines } }\noutput { stdout { codec => json_lines } }\nfilter {\n" + c.Filter + "\n}\n"
	args, wantStatus := []string{"-e", config}, 0
	if c.Error {
		args, wantStatus = append(args, "-t"), 1
	}
	var stdin, stdout, stderr bytes.Buffer
	for _, e := range c.In {
		stdin.Write(append(e, '\n'))
	}
	cmd := clitest.Command(t.TempDir(), args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = &stdin, &stdout, &stderr
	for name, value := range c.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != wantStatus || !strings.Contains(stderr.String(), c.Says) {
		t.Fatalf("%s\nwant status %d and %q, got %v:\n%s", c.Filter, wantStatus, c.Says, err, &stderr)
	}
	if c.Error {
		return
	}
	if n := bytes.Count(stdout.Bytes(), []byte("\n")); n != len(c.Out) {
		t.Fatalf("%s\nwant %d events, got:\n%s", c.Filter, len(c.Out), &stdout)
	}
	for _, wantLine := range c.Out {
		gotLine, _ := stdout.ReadBytes('\n')
		got, want := decodeEvent(t, gotLine), decodeEvent(t, wantLine)
		if want["@timestamp"] == nil {
			delete(got, "@timestamp")
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s\nwant %s\ngot  %s", c.Filter, wantLine, gotLine)
		}
	}
}

// decodeEvent reads an event, less the fields that the input adds.
func decodeEvent(t *testing.T, line []byte) (e map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.UseNumber()
	if err := decoder.Decode(&e); err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	delete(e, "@version")
	delete(e, "host")
	readFloats(e)
	return e
}

// readFloats makes 1e-05 equal to 1.0e-05, but keeps 2.0 apart from 2.
func readFloats(v any) any {
	switch v := v.(type) {
	case map[string]any:
		for key, item := range v {
			v[key] = readFloats(item)
		}
	case []any:
		for i, item := range v {
			v[i] = readFloats(item)
		}
	case json.Number:
		if f, err := strconv.ParseFloat(string(v), 64); err == nil && strings.ContainsAny(string(v), ".eE") {
			return f
		}
	}
	return v
}
