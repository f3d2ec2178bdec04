package hub

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/command/importer"
)

// Notice is a message for the page, with the changes that would settle it. Its text names no flag.
type Notice struct {
	Text  string `json:"text"`
	Fixes []Fix  `json:"fixes,omitempty"`
}

func (n *Notice) Error() string { return n.Text }

// Fix is a change to the ImportOptions. The page merges it without interpreting it.
type Fix struct {
	Label string `json:"label"`
	// Options and Reading have the JSON keys of ImportOptions and ReadOptions.
	Options map[string]any `json:"options,omitempty"`
	Reading map[string]any `json:"reading,omitempty"`
	Columns []columnPatch  `json:"columns,omitempty"`
}

// columnPatch has JSON keys of a ColumnChoice, among them field. Unlike that, it can clear a choice.
type columnPatch map[string]any

// DescribeError words err for the page.
func DescribeError(err error) Notice {
	if notice, isNotice := errors.AsType[*Notice](err); isNotice {
		return *notice
	}
	return newNotice(diag.Redact(err.Error()))
}

var skipHintPattern = regexp.MustCompile(`--skip (\d+)( --no-header)?`)

// newNotice words a message of the command line, and offers the flags that it names as fixes.
func newNotice(message string) Notice {
	n := Notice{Text: Reword(message)}
	offer := func(flag string, fix Fix) {
		if strings.Contains(message, flag) {
			n.Fixes = append(n.Fixes, fix)
		}
	}
	for _, encoding := range []string{"Windows-1252", "UTF-16LE", "UTF-16BE"} {
		name := strings.ToLower(encoding)
		offer("--encoding "+name, Fix{Label: "Read as " + encoding, Reading: map[string]any{"encoding": name}})
	}
	offer("try --repair", Fix{Label: "Repair damaged rows", Reading: map[string]any{"repair": true}})
	offer("add --header", Fix{Label: "Use it as the header", Reading: map[string]any{"header": true}})
	if match := skipHintPattern.FindStringSubmatch(message); match != nil {
		lineCount, _ := strconv.Atoi(match[1]) // the pattern has only digits
		fix := Fix{Label: "Read that table", Reading: map[string]any{"skip": lineCount}}
		if match[2] != "" {
			fix.Label, fix.Reading["header"] = "Number the columns", false
		}
		n.Fixes = append(n.Fixes, fix)
	}
	offer("--key COLUMNS to update", Fix{Label: "Update by key", Options: map[string]any{"mode": "upsert"}})
	offer("--mode replace to replace", Fix{Label: "Replace the table's rows", Options: map[string]any{"mode": "replace"}})
	offer("--again to add", Fix{Label: "Add all rows again", Options: map[string]any{"again": true}})
	return n
}

// describeColumnNote words the note of the column called field.
func describeColumnNote(field string, note importer.ColumnNote) Notice {
	n := Notice{Text: Reword("it " + note.Text)}
	for _, fix := range note.Fixes {
		worded, patch := Fix{Label: "Make it " + fix.Type}, columnPatch{"field": field}
		if fix.Type != "" {
			patch["type"] = fix.Type
		}
		if fix.Decimal != "" {
			worded.Label = map[string]string{".": "Numbers with a decimal point", ",": "Numbers with a decimal comma"}[fix.Decimal]
			worded.Reading = map[string]any{"decimal": fix.Decimal}
		}
		if fix.DateFormat != "" {
			worded.Label = map[byte]string{'d': "Day first", 'M': "Month first"}[fix.DateFormat[0]]
			patch["date_format"] = fix.DateFormat
		}
		worded.Columns = []columnPatch{patch}
		n.Fixes = append(n.Fixes, worded)
	}
	return n
}

// rewordings apply in order. The first group words drivers' errors, and the second the hints that name a flag.
var rewordings = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`(?m)^\s*\d* \|.*\n?|(^|: )error: `), "$1"},
	{regexp.MustCompile(`\n\s*hint: `), "; "},
	{regexp.MustCompile(`(?s)^.*(postgres(ql)?|mysql|mariadb)://.*(dial tcp|connection re|stopped responding|failed to connect|broken pipe|EOF|timeout|conn closed|(bad|invalid) connection|SQLSTATE (08|57P)).*$`), "the connection to the database was lost"},
	{regexp.MustCompile(`(?s)^.*?(\S+ is not a public address);.*$`), "$1, so the server fetches from it only if its operator allows that"},
	{regexp.MustCompile(`(?s)^(https?://\S+): .*(dial tcp|no such host|i/o timeout).*$`), "$1 cannot be reached"},
	{regexp.MustCompile(`(?s)^(https?://\S+): .*x509: .*$`), "$1 has a certificate that the server does not trust"},
	{regexp.MustCompile(`(?is)(refused the row): .*(unique constraint|duplicate entry).*`), "$1: another row has the same value, which must be unique"},
	{regexp.MustCompile(`(?is)(refused the row): .*(not.null constraint|cannot be null|have a default value).*`), "$1: a required value is missing"},
	{regexp.MustCompile(`(?is)(refused the row): .*foreign key.*`), "$1: a value has no match in the table that it refers to"},
	{regexp.MustCompile("(?is)(refused the row): .*?(?:check constraint failed: ([^\n]+?)(?: \\(\\d+\\))?$|constraint [\"'`](.+?)[\"'`].*)"), "$1: it breaks the table's rule “$2$3”"},
	{regexp.MustCompile(`\b(postgres(ql)?|mysql|mariadb)://\S+: |(^|\s)/\S+\.(db|sqlite3?): |\b(ERROR|FATAL): | \(SQLSTATE \w+\)|\bError \d+ \(\w+\): `), ""},

	{regexp.MustCompile(`; name (its|the) encoding, for example --encoding \S+`), "; choose its encoding"},
	{regexp.MustCompile(`give their --date-format`), "give their date format"},
	{regexp.MustCompile(`try --repair, correct the header, or number.*`), "correct the header in the file"},
	{regexp.MustCompile(`--mode replace( would|;)`), "replacing the rows$1"},
	{regexp.MustCompile(`name the texts that mean null with --null, (.*) --table`), "give its null markers, $1 table"},
	{regexp.MustCompile(`--sheet chooses among`), "the file has"},
	{regexp.MustCompile(`; [^;\n]+--records\b[^;\n]*`), "; give the path of the rows under Options"},
	{regexp.MustCompile(`, so --repair and the flags for CSV`), ", so the options for CSV"},
	{regexp.MustCompile(`(^|\n|: )--[a-z-]+: `), "$1"},
	{regexp.MustCompile(`; [^;\n]*\B--[a-z][^;\n]*`), ""},
	{regexp.MustCompile(`(^|\s)--([a-z][a-z-]+)( |$)`), "${1}the option “$2”$3"},
}

// Reword returns a message of the command line without its flags and drivers' details.
func Reword(message string) string {
	for _, r := range rewordings {
		message = r.pattern.ReplaceAllString(message, r.replacement)
	}
	return strings.TrimSpace(message)
}
