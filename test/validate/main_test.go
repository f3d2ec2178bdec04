package validate_test

import (
	"encoding/json"
	"strings"
	"testing"

	"datastash/internal/command/validate"
	"datastash/internal/testutil/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestScripts(t *testing.T) { clitest.Scripts(t) }

// check validates text, and holds the exit status to the verdict.
func check(t *testing.T, text string, flags ...string) validate.Report {
	t.Helper()
	run := clitest.Run(t, t.TempDir(), text, append([]string{"validate", "--json", "-"}, flags...)...)
	report := parse(t, run.Stdout)
	if run.Status > 1 || report.Valid != (run.Status == 0) {
		t.Fatalf("exit status %d with %s%s", run.Status, run.Stdout, run.Stderr)
	}
	return report
}

func parse(t *testing.T, text string) (report validate.Report) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &report); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return report
}

// types lists a report's API types, without those of the audit columns.
func types(r validate.Report) string {
	var names []string
	for _, field := range r.Data.Rules.Configuration.Load.Schema.Fields[:len(r.Columns)] {
		names = append(names, field.Type)
	}
	return strings.Join(names, ", ")
}
