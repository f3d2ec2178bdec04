package contract_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"datastash/internal/command/validate"
	"datastash/internal/storage/rejects"
	"datastash/internal/testutil/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestScripts(t *testing.T) { clitest.Scripts(t) }

func TestManual(t *testing.T) { clitest.Manual(t, t.TempDir(), "contracts.md") }

// listCases returns tableCases, and each of fieldCases as a table with a row for each cell.
func listCases() []tableCase {
	cases := slices.Clone(tableCases)
	for _, field := range fieldCases {
		c := tableCase{schema: `{"fields": [{"name": "row", "type": "integer"}, {"name": "value", ` + field.properties + `}]}`, difference: field.difference}
		var text strings.Builder
		writer := csv.NewWriter(&text)
		writer.Write([]string{"row", "value"})
		for i, cell := range slices.Concat(field.valid, field.invalid) {
			if i >= len(field.valid) {
				c.expected = append(c.expected, fmt.Sprintf("%d:%s", i+2, field.rule))
			}
			writer.Write([]string{strconv.Itoa(i), cell})
		}
		writer.Flush()
		c.csv = text.String()
		cases = append(cases, c)
	}
	return cases
}

func listValidateViolations(t *testing.T, dir string, args ...string) (violations []string) {
	t.Helper()
	run := clitest.Run(t, dir, "", append([]string{"validate", "--json", "--schema", "schema.json"}, args...)...)
	var report validate.Report
	if err := json.Unmarshal([]byte(run.Stdout), &report); err != nil || report.Valid != (run.Status == 0) {
		t.Fatalf("%v: %+v", err, run)
	}
	for _, p := range report.Problems {
		if p.Rule != "" {
			violations = append(violations, fmt.Sprintf("%d:%s", p.Line, p.Rule))
		} else if p.Severity == validate.Error {
			violations = append(violations, fmt.Sprintf("%d:%s", p.Line, p.Kind))
		}
	}
	return violations
}

var (
	rulePattern   = regexp.MustCompile(`\((\w+)\)(?:;|$)`)
	mismatchKinds = map[string]string{"is missing": "missing_column", "no column is": "missing_column", "is new": "new_column", "another order": "reordered_columns"}
)

func listImportViolations(t *testing.T, dir string, args ...string) (violations []string) {
	t.Helper()
	run := clitest.Run(t, dir, "", append([]string{"import", "--to", "-", "--schema", "schema.json", "--rejects", "rejects.jsonl"}, args...)...)
	switch run.Status {
	case 0:
		return nil
	case 3:
		for line := range strings.Lines(clitest.Read(t, dir, "rejects.jsonl")) {
			reject, err := rejects.Parse([]byte(line))
			if err != nil {
				t.Fatal(err)
			}
			for _, match := range rulePattern.FindAllStringSubmatch(reject.Reason, -1) {
				violations = append(violations, fmt.Sprintf("%d:%s", reject.Line, match[1]))
			}
		}
		return violations
	}
	for phrase, kind := range mismatchKinds {
		if run.Status == 1 && run.Stdout == "" && strings.Contains(run.Stderr, phrase) {
			return []string{"1:" + kind}
		}
	}
	t.Fatalf("%+v", run)
	return nil
}

func TestValidateAndImportFindTheSameViolations(t *testing.T) {
	for i, c := range listCases() {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			clitest.Write(t, dir, "schema.json", c.schema)
			clitest.Write(t, dir, "in.csv", c.csv)
			if actual := listValidateViolations(t, dir, "in.csv"); !slices.Equal(actual, c.expected) {
				t.Errorf("validate: %v, expected %v for %s\n%s", actual, c.expected, c.schema, c.csv)
			}
			if actual := listImportViolations(t, dir, "in.csv"); !slices.Equal(actual, c.expected) {
				t.Errorf("import: %v, expected %v for %s\n%s", actual, c.expected, c.schema, c.csv)
			}
		})
	}
}

// runFrictionless returns the rows that Frictionless finds invalid in each case. The header is row 1.
func runFrictionless(t *testing.T, cases []tableCase) (rows [][]int) {
	t.Helper()
	clitest.SkipIfShort(t, "starts Python")
	program, dir := clitest.RequireExecutable(t, "frictionless"), t.TempDir()
	var resources []string
	for i, c := range cases {
		clitest.Write(t, dir, fmt.Sprintf("%d.csv", i), c.csv)
		resources = append(resources, fmt.Sprintf(`{"name": "r%d", "path": "%d.csv", "encoding": "utf-8", "schema": %s,
			"dialect": {"csv": {"delimiter": ",", "skipInitialSpace": false}}}`, i, i, c.schema))
	}
	clitest.Write(t, dir, "datapackage.json", `{"resources": [`+strings.Join(resources, ",")+`]}`)
	command := exec.Command(program, "validate", "--json", "datapackage.json")
	command.Dir = dir
	output, runErr := command.Output() // its status is 1 if a resource is invalid
	var report struct {
		Tasks []struct {
			Errors []struct {
				Type, Message string
				RowNumber     int
			}
		}
	}
	if err := json.Unmarshal(output, &report); err != nil || len(report.Tasks) != len(cases) {
		t.Fatalf("%v, %v: %s", runErr, err, output)
	}
	rows = make([][]int, len(cases))
	for i, task := range report.Tasks {
		for _, e := range task.Errors {
			if e.RowNumber == 0 && !strings.Contains(e.Type, "label") && !strings.Contains(e.Type, "field") && !strings.Contains(e.Type, "header") {
				t.Errorf("%s: %s: %s", cases[i].schema, e.Type, e.Message)
			}
			rows[i] = append(rows[i], max(e.RowNumber, 1))
		}
		if rows[i] = slices.Compact(rows[i]); len(rows[i]) > 0 && rows[i][0] == 1 {
			rows[i] = rows[i][:1] // the rows below a wrong header are not comparable
		}
	}
	return rows
}

func TestFrictionlessGivesTheSameVerdicts(t *testing.T) {
	cases := slices.DeleteFunc(listCases(), func(c tableCase) bool { return c.difference != "" })
	for i, actual := range runFrictionless(t, cases) {
		var expected []int
		for _, violation := range cases[i].expected {
			line, _, _ := strings.Cut(violation, ":")
			row, _ := strconv.Atoi(line)
			expected = append(expected, row)
		}
		if !slices.Equal(actual, expected) {
			t.Errorf("Frictionless refuses the rows %v, expected %v for %s\n%s", actual, expected, cases[i].schema, cases[i].csv)
		}
	}
}

func TestEmittedSchemaHoldsItsFile(t *testing.T) {
	const file = `Order ID,zip,price,amount,paid,day,german,stamp,minute,mixed,note
1,007,1.50,"1,234.50",true,2024-01-31,31.01.2024,2024-01-31T10:00:00Z,2024-01-31 10:00,2024-01-31,
2,010,NA,(42.10),FALSE,,01.02.2024,2024-01-31T11:00:00+01:00,2024-01-31 11:30,2024-01-31T10:00:00,
3,123,2,5.00,true,2024-02-01,02.02.2024,2024-01-31T12:00:00Z,2024-01-31 12:00,2024-02-01,
`
	dir := t.TempDir()
	clitest.Write(t, dir, "in.csv", file)
	emitted := clitest.Run(t, dir, "", "validate", "--emit-schema", "in.csv").Stdout
	var descriptor struct{ Fields []struct{ Type string } }
	if err := json.Unmarshal([]byte(emitted), &descriptor); err != nil {
		t.Fatal(err)
	}
	const expected = "[{integer} {string} {number} {string} {boolean} {date} {date} {datetime} {datetime} {string} {any}]"
	if actual := fmt.Sprint(descriptor.Fields); actual != expected {
		t.Errorf("the types are %s, expected %s", actual, expected)
	}
	clitest.Write(t, dir, "schema.json", emitted)
	if violations := listValidateViolations(t, dir, "in.csv"); violations != nil {
		t.Errorf("%v with %s", violations, emitted)
	}
	if rows := runFrictionless(t, []tableCase{{schema: emitted, csv: file}}); rows[0] != nil {
		t.Errorf("Frictionless refuses the rows %v with %s", rows[0], emitted)
	}
}

func TestUnenforcedPartsAreRefusedByName(t *testing.T) {
	dir := t.TempDir()
	for schema, expected := range map[string]string{
		`{"fields": [{"name": "a"}], "foreignKeys": [{"fields": "a"}]}`:                        "1:29: error: datastash does not enforce foreignKeys",
		`{"fields": [{"name": "a", "type": "object", "constraints": {"jsonSchema": {}}}]}`:     "does not enforce jsonSchema",
		`{"fields": [{"name": "a", "type": "geojson", "format": "topojson"}]}`:                 `does not enforce the format "topojson"`,
		`{"fields": [{"name": "a", "type": "duration", "constraints": {"minimum": "P1D"}}]}`:   "does not enforce minimum for the type duration",
		`{"fields": [{"name": "a", "type": "datetime", "format": "%Y %Z"}]}`:                   "does not enforce the directive %Z",
		`{"fields": [{"name": "a", "type": "date", "format": "dd/MM/yyyy"}]}`:                  "is no strptime pattern",
		`{"fields": [{"name": "a", "type": "string", "constraints": {"pattern": "\\i"}}]}`:     `does not enforce the pattern class \i`,
		`{"fields": [{"name": "a", "type": "string", "constraints": {"pattern": "[a-[b]]"}}]}`: "does not enforce the subtraction",
		`{"fields": [{"name": "a", "type": "string", "constraints": {"pattern": "a)(b"}}]}`:    "cannot be compiled",
		`{"fields": [{"name": "a", "type": "integer", "constraints": {"minimum": "x"}}]}`:      "minimum has a value that is not an integer",
		`{"fields": [{"name": "a", "constraints": {"requried": true}}]}`:                       `did you mean "required"?`,
		`{"fields": [{"name": "a", "required": true}]}`:                                        "required is a constraint",
		`{"fields": [{"name": "a", "type": "int"}]}`:                                           "type must be one of",
		`{"fields": [{"name": "a"}], "primary_key": "a"}`:                                      `did you mean "primaryKey"?`,
		`{"fields": [{"name": "a"}], "primaryKey": "b"}`:                                       `primaryKey names the field "b"`,
		`{"fields": [{"name": "a"},]}`:                                                         "not valid JSON",
		"resources: []":                                                                        `needs "fields"`,
	} {
		clitest.Write(t, dir, "schema.json", schema)
		if run := clitest.Run(t, dir, "a\n1\n", "validate", "--schema", "schema.json", "-"); run.Status != 1 || !strings.Contains(run.Stderr, expected) {
			t.Errorf("%s: expected %q in %+v", schema, expected, run)
		}
	}
}
