package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/format/csv/sniff"
	"datastash/internal/format/schema"
)

// ColumnNote says why a column has its type, and how to get a better one.
type ColumnNote struct {
	// Text follows the column's name in a sentence, and names no flag.
	Text string `json:"text"`
	// Hint words the Fixes for the command line.
	Hint  string      `json:"-"`
	Fixes []ColumnFix `json:"fixes,omitempty"`
	// IsWarning is set if the source has lost data.
	IsWarning bool `json:"-"`
}

// ColumnFix is one set of options that settles a ColumnNote. Decimal applies to all columns.
type ColumnFix struct {
	Type       string `json:"type,omitempty"`
	DateFormat string `json:"date_format,omitempty"`
	Decimal    string `json:"decimal,omitempty"`
}

func (n ColumnNote) String() string {
	if n.Hint == "" {
		return n.Text
	}
	return n.Text + "; " + n.Hint
}

// GetColumnNote returns the note of c, whose Text is empty if there is none.
func (j *Job) GetColumnNote(c *Column) ColumnNote {
	if c.Stats.HasRoundedIDs() && c.Type.Kind == schema.Text {
		return ColumnNote{IsWarning: true, Text: fmt.Sprintf("stays text, since a spreadsheet seems to have rounded %s%s; export the column as text to get the lost digits",
			diag.Plural(c.Stats.Rounded, "long id"), j.describeExample(c.findMisfit()))}
	}
	description, sample := j.findSample(c)
	switch t := c.Type; {
	case c.Declared:
		return ColumnNote{}
	case t.Kind == schema.Decimal && t.Scale == 3 && t.Digits <= 3 && description.Delimiter == ";" && !description.DecimalComma:
		return ColumnNote{Text: "is read with a decimal point", Hint: "if the point in 1.234 parts the thousands, add --decimal ,", Fixes: []ColumnFix{{Decimal: ","}}}
	case t.Kind != schema.Text:
		return ColumnNote{}
	}
	stats, misfit := c.Stats.AsSettled(), c.findMisfit()
	likely, misfitCount := stats.Likely()
	example, decimalFlag := j.describeExample(misfit), fmt.Sprintf("--type %q", c.Field+"=decimal")
	cellFormat, _ := j.newCellFormat(description) // Inspect has tried it
	dateReason := cellFormat.ForColumn(c.Field).ExplainDate(misfit.text)
	exampleText := cmp.Or(misfit.text, sample.Example)
	isMostlyNotated := !stats.Notated.IsSettled && stats.Notated.Count() > 0 && 2*stats.Notated.Count() > stats.Counts[schema.Text]
	newNote := func(reason, hint string, fixes ...ColumnFix) ColumnNote {
		return ColumnNote{Text: "stays text" + reason + example, Hint: hint, Fixes: fixes}
	}
	asDecimal := ColumnFix{Type: "decimal"}
	switch {
	case dateReason != "":
		return ColumnNote{Text: fmt.Sprintf("stays text because of a date%s: %s", example, dateReason), Fixes: listDateFixes(exampleText)}
	case stats.HasAmbiguousDates():
		return newNote(", since its dates do not show whether the day or the month comes first",
			"give their --date-format, such as dd/MM/yyyy or MM/dd/yyyy", listDateFixes(exampleText)...)
	case isMostlyNotated && stats.Notated.HasMixedUnits():
		return newNote(", since its numbers have several currencies or units", "")
	case isMostlyNotated && stats.Notated.HasUnit():
		return newNote(", since its numbers have a currency or percent sign", decimalFlag+" converts them", asDecimal)
	case isMostlyNotated:
		return newNote(", since its values may be codes or mix notations", "if they are numbers, add "+decimalFlag, asDecimal)
	case likely.Kind != schema.Text && misfitCount > 0:
		note := newNote(" for the sake of "+diag.Plural(misfitCount, "value"), fmt.Sprintf("--type %q would set such rows aside", c.Field+"="+likely.Kind.String()))
		if !c.hasNumericCode(&cellFormat) {
			note.Fixes = []ColumnFix{{Type: likely.Kind.String()}}
		}
		return note
	case sample.Kind == sniff.KindDateTime && schema.ResemblesDate(sample.Example):
		return newNote("", "to read its values as dates, give their --date-format, for example dd/MM/yyyy", listDateFixes(exampleText)...)
	case sample.Kind != sniff.Number:
		return ColumnNote{}
	case strings.Contains(exampleText, ",") && (&schema.Format{DecimalPoint: true}).ReadNumber(new(schema.Cell), exampleText):
		return newNote("", "if the comma parts the thousands, add --decimal . "+decimalFlag, ColumnFix{Type: "decimal", Decimal: "."}, ColumnFix{Type: "decimal", Decimal: ","})
	case isNumber(sample.Example):
		return newNote(", since not all its values are plain numbers", decimalFlag+" would set aside the rows that hold none", asDecimal)
	}
	return newNote(", since as numbers its values would not keep all that is written", "")
}

// hasNumericCode reports whether the column has a text such as 007, which a number type would change.
func (c *Column) hasNumericCode(cellFormat *schema.Format) bool {
	return slices.ContainsFunc(c.examples, func(e example) bool {
		var cell schema.Cell
		cellFormat.Read(&cell, e.text)
		return cell.Kind == schema.Text && cellFormat.ReadAs(&cell, e.text, schema.Decimal)
	})
}

var numericDatePattern = regexp.MustCompile(`^\d\d?([-/. ]+)\d\d?([-/. ]+)(\d\d|\d{4})(?:$| \d\d?:\d\d(:\d\d)?( ?[AaPp][Mm])?$)`)

// listDateFixes returns the day-first and the month-first format of example, if it is a date in digits.
func listDateFixes(example string) []ColumnFix {
	match := numericDatePattern.FindStringSubmatch(strings.TrimSpace(example))
	if match == nil {
		return nil
	}
	rest := match[2] + strings.Repeat("y", len(match[3]))
	if halfDay := match[5]; halfDay != "" { // a format without a time also reads those of 24 hours
		rest += " h:mm" + ":ss"[:len(match[4])] + halfDay[:len(halfDay)-2] + "a"
	}
	return []ColumnFix{{DateFormat: "dd" + match[1] + "MM" + rest}, {DateFormat: "MM" + match[1] + "dd" + rest}}
}
