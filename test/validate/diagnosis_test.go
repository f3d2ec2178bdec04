package validate_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"datastash/internal/command/validate"
	"datastash/internal/testutil/clitest"
)

const sales = "comp_name,comp_no,sales_amt\nAcme Corp.,100,500.00\n"

func summary(p validate.Problem) string {
	return fmt.Sprintf("%d:%d %s %s", p.Line, p.Column, p.Severity, p.Kind)
}

func TestDiagnoses(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		// problems are all that may be found; says is part of their messages and hints.
		problems, says string
	}{
		// The failure examples of the validation API's documentation.
		"extra field":    {"foo,bar,buzz\naaa,zzz,bbb,ccc", "2:13 error too_many_fields", "4 fields, but the table has 3; which field is extra cannot be known"},
		"unquoted comma": {sales + "Openbridge,Inc., 101, 100.00", "3:11 error too_many_fields", `pushes "Inc." into the integer column comp_no; put the value in quotes: "Openbridge,Inc."`},
		"curly quote":    {sales + "Openbridge,Inc.,“101,100.00", "3:11 error too_many_fields, 3:17 warning curly_quote", "curly quote “ (U+201C), which is plain text"},
		"unclosed quote": {sales + `Openbridge,Inc.,"101,100.00`, "3:17 error unclosed_quote", "opens field 3 is never closed; close or remove it; either way, the comma in comp_name also needs quotes"},
		"trailing comma": {sales + "Openbridge Inc., 101,   ,", "3:25 error too_many_fields", "remove the trailing comma"},
		"spaces":         {sales + "Openbridge Inc., 101,   ", "3:17 warning padded_value, 3:22 warning spaces_only", "not null, and will not load into the decimal column sales_amt"},

		"curly quotes as quotes": {sales + "“Birch, Inc.”,7,1.00\n", "3:1 warning curly_quote, 3:7 error too_many_fields", `use straight ones: "Birch, Inc."`},
		"thousands":              {sales + "Birch,7,1,200.00\n", "3:10 error too_many_fields", "splits the number 1,200.00"},
		"doubled comma":          {sales + "Birch,,7,1.50\n", "3:7 error too_many_fields", "a comma too many before comp_no"},
		"two commas in a value":  {"id,address,age\n1,Elm Road,30\n2,Oak Road, Leeds, UK,41\n", "3:11 error too_many_fields", `"Oak Road, Leeds, UK"`},
		"missing field":          {sales + "Birch,1.50\n", "3:7 error too_few_fields", "comp_no seems to be missing"},
		"missing comma":          {"id,day,city\n1,2024-01-05,Rome\n2,2024-01-06Oslo\n", "3:3 error too_few_fields", "the comma between day and city"},
		"another delimiter":      {sales + "Birch;7;1.50\n", "3:6 error too_few_fields", "a semicolon where the others have a comma"},
		"spaces and quotes":      {sales + "Elm,1,1.00\nBirch \"7\" 1.50\n", "4:6 error too_few_fields", "a space where the others have a comma"},
		"cut short":              {sales + "Birch,7", "3:8 error too_few_fields", "may have been cut short"},
		"row in quotes":          {sales + "\"Birch,7,1.50\"\n", "3:1 error too_few_fields", "the whole row is in quotes"},
		"bare line break":        {"id,note,age\n1,fine,30\n2,first\nsecond,41\n3,fine,5\n", "3:8 error too_few_fields, 4:1 error too_few_fields", "more of the row in line 3"},
		"wide row in two lines":  {"id,note\n1,a\n2,b\n3,\"c\nd\",e\n4,f\n", "4:3 error unclosed_quote, 5:1 warning type_mismatch, 5:2 error stray_quote", "a quote in line 5 would close it, but the row then has 3 fields"},
		"one quote, one row":     {sales + "\"Birch,7,1.50\nElm,8,2.50\n\"Oak\",9,3.50\n", "3:1 error unclosed_quote", `close it: "Birch"`},
		"closed by a later one":  {sales + "\"Birch,7,\"1.50\"\n", "3:1 error unclosed_quote", "opens field 1"},
		"quotes in quotes":       {sales + "\"The \"Big\" Co\",7,1.50\n", "3:6 error stray_quote", `"The ""Big"" Co"`},
		"inch mark":              {sales + "5\" disks,7,1.50\n", "3:2 error stray_quote", `"5"" disks"`},
		"space before a quote":   {sales + "Elm,1,1.00\nBirch, \"7\",1.50\n", "4:8 error stray_quote", "remove that space"},
		"space after a quote":    {sales + "Elm,1,1.00\n\"Birch\" ,7,1.50\n", "4:8 error stray_quote", "a space follows the closing quote"},
		"quote in the header":    {"id,\"name\n1,a\n2,b\n", "1:4 error unclosed_quote", "opens field 2"},
		"short header":           {"a,b\n1,2,3\n4,5,6\n7,8,9\n", "1:4 error header_width, 2:5 error too_many_fields, 3:5 error too_many_fields, 4:5 error too_many_fields", "add the missing name"},
		"blank lines":            {sales + "\n  \nBirch,7,1.50\n\n\n", "3:1 error blank_line, 4:1 error blank_line", "remove it"},
		"second table":           {sales + "Birch,7,1.50\nElm,8,1.50\n\ncity,size\nRome,1\n", "5:1 error blank_line, 6:10 error too_few_fields, 7:7 error too_few_fields", "another table"},
		"no header":              {"1,Rome,2.5\n2,Oslo,3.5\n", "1:1 error no_header", "--no-header"},
		"empty":                  {"", "1:1 error no_header", "empty"},
		"windows-1252":           {sales + "Über Caf\xe9,7,1.50\n", "3:9 error invalid_text", "--encoding windows-1252"},
		"NUL":                    {sales + "Bir\x00ch,7,1.50\n", "3:4 error invalid_text", "NUL"},
		"UTF-16 without a mark":  {"a\x00,\x00b\x00\n\x00", "1:1 error not_csv", "--encoding utf-16le"},
		"login page":             {"<!DOCTYPE html>\n<p>Log in, please", "1:1 error not_csv", "HTML"},
		"too many columns":       {strings.Repeat("a,", 20_001) + "\n", "1:1 error over_limit", "20,000"},

		"clean":             {"\ufeffsep=;\r\na;b\r\n\"x\r\ny\";1,5\r\n\r\n", "", ""},
		"names":             {"id,,Name,name\n1,a,b,c\n", "1:4 warning blank_header, 1:10 warning duplicate_header", "name_2"},
		"mixed line ends":   {sales + "Birch,7,1.50\r\n", "3:13 warning mixed_line_ends", "CRLF here, but LF"},
		"title and totals":  {"Sales 2024\n\n" + sales + "Birch,7,1.50\n\nTotal,,501.50\nSource: the ledger\n", "1:1 warning title_row, 7:1 warning totals_row, 8:1 warning footer_row", "totals"},
		"bare totals":       {"item,n\nnails,3\nbolts,4\nTotal,7\n", "4:1 warning totals_row", "totals"},
		"a firm, no totals": {"firm,n\nShell,3\nEni,4\nTotal,2\n", "", ""},
		"joined files":      {sales + sales + ",,\n", "3:1 warning repeated_header, 5:1 warning empty_row", "joined"},
		"misfit":            {sales + "\"Birch\nand Elm\",tbd,1.50\nOak,8,2\n", "4:10 warning type_mismatch", `"tbd" does not fit the integer column comp_no`},
		"null marker":       {sales + "Elm,N/A,1.50\n", "3:5 warning type_mismatch", `"N/A" is read as null in the integer column comp_no`},
		"notation":          {sales + "Elm,7,(1.50)\n", "3:7 warning type_mismatch", `"(1.50)" is read as a number in the decimal column`},
		"no such day":       {"id,day\n1,2024-01-31\n2,2024-02-30\n3,2024-03-01\n", "3:3 warning type_mismatch", "a day that exists"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			report := check(t, c.text)
			var found, said []string
			for _, p := range report.Problems {
				found, said = append(found, summary(p)), append(said, p.Message, p.Hint)
			}
			if got := strings.Join(found, ", "); got != c.problems || report.Valid == strings.Contains(got, "error") {
				t.Errorf("got %q, valid %v; want %q", got, report.Valid, c.problems)
			}
			if all := strings.Join(said, "; "); !strings.Contains(all, c.says) {
				t.Errorf("%q is not in %q", c.says, all)
			}
		})
	}
}

func TestTypesComeFromAllRows(t *testing.T) {
	text := "Item-Name,Qty,Price,In stock,Day,Seen at,Zip,Late,Notes\n" +
		strings.Repeat("nail,1,2,true,2024-01-31,2024-01-31 10:00:00,00123,1,\n", 20_000) +
		"bolt,,2.5,false,2024-02-01,2024-02-01 10:00:00,00124,x," + strings.Repeat("long ", 300) + "\n"
	report := check(t, text)
	want := "VARCHAR (1024), BIGINT, DOUBLE PRECISION, BOOLEAN, DATE, TIMESTAMP, VARCHAR (1024), VARCHAR (1024), VARCHAR (2048)"
	if got := types(report); got != want || report.Rows != 20_001 || report.Columns[0].Name != "item_name" || report.Columns[1].Nulls != 1 {
		t.Errorf("got %s in %d rows: %+v", got, report.Rows, report.Columns)
	}
	if len(report.Problems) != 1 || summary(report.Problems[0]) != "20002:54 warning type_mismatch" {
		t.Errorf("got %+v", report.Problems)
	}
}

func TestRepeatsAreCounted(t *testing.T) {
	text := sales + strings.Repeat("Birch,7,1.50\nElm,8,2.50\nOak, Inc.,9,3.50\n", 30_000)
	report := check(t, text)
	if report.Errors != 30_000 || len(report.Problems) != 100 || report.Problems[99].Line != 302 || report.Problems[0].Count != 30_000 {
		t.Errorf("%d errors, %d listed", report.Errors, len(report.Problems))
	}
	if listed := len(check(t, text, "--repeats", "500").Problems); listed != 500 {
		t.Errorf("%d listed", listed)
	}
	out := clitest.Run(t, t.TempDir(), text, "validate").Stdout
	if strings.Count(out, "hint:") != 3 || !strings.Contains(out, "30,000 errors of this kind in all; the others are in lines 14, 17,") {
		t.Error(out)
	}
}

func TestLongLinesKeepTheirColumnAndCaret(t *testing.T) {
	out := clitest.Run(t, t.TempDir(), "a,b\nx,y\n"+strings.Repeat("é", 5000)+",it\"s\n", "validate").Stdout
	lines := strings.Split(out, "\n")
	if !strings.HasPrefix(out, "stdin:3:5004: error") || len(out) > 1000 || slices.Index([]rune(lines[1]), '"') != strings.Index(lines[2], "^") {
		t.Error(out)
	}
}

func TestSources(t *testing.T) {
	long := sales
	for i := range 200 {
		long += strings.Repeat(fmt.Sprintf("Birch,%d,1.50\n", i), 200)
	}
	packed := clitest.Gzip(long)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, packed) }))
	defer site.Close()
	run := clitest.Run(t, t.TempDir(), "", "validate", "--json", site.URL+"/sales.csv.gz?token=hunter2")
	if report := parse(t, run.Stdout); !report.Valid || report.Rows != 40_001 || strings.Contains(run.Stdout+run.Stderr, "hunter2") {
		t.Error(run)
	}
	if report := check(t, packed[:len(packed)-20]); report.Valid || !strings.Contains(report.Problems[0].Message, "cut short") {
		t.Errorf("a gzip file that is cut short: %+v", report.Problems)
	}
	if report := check(t, "caf\xe9\n\x80\n", "--encoding", "cp1252"); !report.Valid || report.Columns[0].Header != "café" || report.Data.Rules.Dialect.Encoding != "windows-1252" {
		t.Errorf("windows-1252: %+v", report)
	}
	if report := check(t, "\xff\xfea\x00\t\x00b\x00\n\x001\x00\t\x00x\x00"); !report.Valid || types(report) != "BIGINT, VARCHAR (1024)" {
		t.Errorf("UTF-16: %+v", report)
	}
}
