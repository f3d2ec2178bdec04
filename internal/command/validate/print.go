package validate

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"datastash/internal/base/diag"
	"datastash/internal/format/csv/repair"
	"datastash/internal/format/schema"
)

// A group of repeats shows so many in full, and then only line numbers.
const shownInFull = 3

// Print writes the report for people: the problems, the columns of a valid
// file if they are wanted, and the verdict.
func (r *Report) Print(out io.Writer, columns bool) error {
	var text strings.Builder
	r.printProblems(&text)
	if r.Valid && columns {
		r.printColumns(&text)
	}
	text.WriteString(r.verdict() + "\n")
	_, err := io.WriteString(out, text.String())
	return err
}

func (r *Report) printProblems(out *strings.Builder) {
	groups := map[groupKey][]Problem{}
	key := func(p Problem) groupKey { return groupKey{p.Kind, p.Severity, p.Field} }
	for _, p := range r.Problems {
		groups[key(p)] = append(groups[key(p)], p)
	}
	seen := map[groupKey]int{}
	for _, p := range r.Problems {
		group := groups[key(p)]
		seen[key(p)]++
		// A few problems are all shown: a line that counts them would save nothing.
		shown := len(group)
		if p.Count > 2*shownInFull {
			shown = min(shown, shownInFull)
		}
		if seen[key(p)] > shown {
			continue
		}
		out.WriteString(p.render(r.File) + "\n")
		if more := p.Count - int64(shown); seen[key(p)] == shown && more > 0 {
			fmt.Fprintf(out, "   note: %s of this kind in all%s\n", diag.Plural(p.Count, string(p.Severity)), otherLines(group[shown:], more))
		}
		out.WriteString("\n")
	}
}

// otherLines lists the lines of some of count problems, with runs as ranges.
func otherLines(problems []Problem, count int64) string {
	if len(problems) == 0 {
		return ""
	}
	var runs []string
	for i := 0; i < len(problems); i++ {
		first := problems[i].Line
		for i+1 < len(problems) && problems[i+1].Line <= problems[i].Line+1 {
			i++
		}
		run := strconv.FormatInt(first, 10)
		if last := problems[i].Line; last > first {
			run += "-" + strconv.FormatInt(last, 10)
		}
		runs = append(runs, run)
	}
	if int64(len(problems)) < count {
		runs = append(runs, "... (--repeats lists more)")
	}
	return "; the others are in lines " + strings.Join(runs, ", ")
}

// render prints a problem as every other diagnostic of datastash is printed.
func (p Problem) render(file string) string {
	d := diag.Problem{Warning: p.Severity == Warning, Message: p.Message, Hint: p.Hint}
	place := fmt.Sprintf("%s:%d:%d", file, p.Line, p.Column)
	if p.ExcerptColumn == 0 {
		return place + ": " + d.Error()
	}
	excerpt := []rune(strings.ReplaceAll(p.Excerpt, "\n", "\ufffd"))
	from := min(max(p.Column-p.ExcerptColumn, 0), len(excerpt))
	to := min(from+max(p.Length, 0), len(excerpt))
	d.Span = diag.Span{
		File:  &diag.File{Text: string(excerpt), LinesBefore: p.Line - 1},
		Start: len(string(excerpt[:from])), End: len(string(excerpt[:to])),
	}
	// The span's own column counts from the excerpt's start, not the line's.
	return place + strings.TrimPrefix(d.Error(), d.Span.String())
}

func (r *Report) printColumns(out *strings.Builder) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, c := range r.Columns {
		detail := c.Kind.String()
		if c.Kind == schema.Text {
			detail += ", up to " + diag.Plural(c.Length, "byte")
		}
		if c.Nulls > 0 {
			detail += ", " + diag.Plural(c.Nulls, "null")
		}
		if c.Note != "" {
			detail += " (" + c.Note + ")"
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\n", c.Name, c.APIName(), detail)
	}
	table.Flush()
}

// verdict is the report in one line.
func (r *Report) verdict() string {
	verdict := "valid"
	if !r.Valid {
		verdict = "invalid"
	}
	if r.Errors > 0 {
		verdict += ", " + diag.Plural(r.Errors, "error")
	}
	if r.Warnings > 0 {
		verdict += ", " + diag.Plural(r.Warnings, "warning")
	}
	if len(r.Columns) == 0 {
		return r.File + ": " + verdict
	}
	d := r.Data.Rules.Dialect
	facts := []string{diag.Plural(r.Rows, "row"), diag.Plural(len(r.Columns), "column"), repair.NameDelimiter(d.Delimiter) + "-separated", d.Encoding}
	if r.Layout.Format != "" {
		facts[2] = r.Layout.Format
	}
	if d.QuoteChar != `"` && d.QuoteChar != "" {
		facts = append(facts, "quoted with "+d.QuoteChar)
	}
	if d.EscapeChar != "" {
		facts = append(facts, "escaped with "+d.EscapeChar)
	}
	if r.Layout.DecimalComma {
		facts = append(facts, "decimal comma")
	}
	if r.Layout.HeaderLine > 1 {
		facts = append(facts, fmt.Sprintf("header in line %d", r.Layout.HeaderLine))
	}
	return fmt.Sprintf("%s: %s (%s)", r.File, verdict, strings.Join(facts, ", "))
}
