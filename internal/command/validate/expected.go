package validate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/format/csv"
	"datastash/internal/format/schema"
)

// readSavedReplies reads the columns of a saved reply, without the audit columns.
// Several replies give the columns that hold all their files.
func readSavedReplies(r io.Reader) (columns []schema.Column, err error) {
	var read bytes.Buffer
	for decoder := json.NewDecoder(io.TeeReader(r, &read)); ; {
		var reply struct{ Data struct{ Rules Rules } }
		if err := decoder.Decode(&reply); err == io.EOF {
			break
		} else if err != nil {
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				err = fmt.Errorf("line %d: %w", 1+bytes.Count(read.Bytes()[:min(int(syntax.Offset), read.Len())], []byte("\n")), err)
			} else if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
				err = fmt.Errorf("%s cannot be a JSON %s", cmp.Or(wrong.Field, "a reply"), wrong.Value)
			}
			return nil, fmt.Errorf("it is not a saved reply of `validate --json`: %w", err)
		}
		var these []schema.Column
		for i, field := range reply.Data.Rules.Configuration.Load.Schema.Fields {
			if field.Name == "" {
				return nil, fmt.Errorf("column %d has no name", i+1)
			}
			t, err := schema.ParseType(field.Type)
			if err != nil {
				return nil, fmt.Errorf("column %q: %w", field.Name, err)
			}
			if !slices.Contains(schema.AuditNames(), field.Name) {
				these = append(these, schema.Column{Name: cmp.Or(schema.Normalize(field.Name), field.Name), Type: t})
			}
		}
		columns = schema.Union(columns, these)
	}
	if len(columns) == 0 {
		return nil, errors.New("it has no columns under data.rules.configuration.load.schema.fields; save one with `validate --json`")
	}
	return columns, nil
}

// expectedTypes finds each column's type in wanted.
func expectedTypes(columns []Column, wanted []schema.Column) []*schema.Type {
	if wanted == nil {
		return nil
	}
	byName := map[string]*schema.Type{}
	for i := range wanted {
		byName[strings.ToLower(wanted[i].Name)] = &wanted[i].Type
	}
	types := make([]*schema.Type, len(columns))
	for i, c := range columns {
		types[i] = byName[c.Name]
	}
	return types
}

// violationKind is what keeps a value out of a column.
type violationKind int

const (
	loads violationKind = iota
	tooLong
	spacesForValue
	otherKind
	wouldRound
)

func findViolation(text string, want *schema.Type, format *schema.Format) violationKind {
	if want.Kind == schema.Text || want.Kind == schema.Null {
		if want.Length > 0 && len(text) > want.Length {
			return tooLong
		}
		return loads
	}
	kind := want.Kind
	if kind == schema.Integer {
		kind = schema.Decimal // to see the fraction of 500.00, which loaders refuse
	}
	var c schema.Cell
	switch {
	case !format.ReadAs(&c, text, kind) && !(kind.IsTime() && format.In(schema.DayFirst).ReadAs(&c, text, kind)):
		return otherKind
	case c.Kind == schema.Null && c.Padded:
		return spacesForValue
	case want.Kind == schema.Integer && (c.Scale > 0 || !c.As(schema.Integer)):
		return otherKind
	case want.Kind != schema.Decimal || c.Kind == schema.Null:
	case want.Digits+want.Scale == 0 && c.Precise, want.Digits+want.Scale > 0 && (c.Decimals() > want.Scale || c.Digits > max(want.Digits, 1)):
		return wouldRound
	}
	return loads
}

// checkLoad holds a row's values to a saved reply.
func (w *worker) checkLoad(cells []csv.Cell) {
	for i, expected := range w.expected {
		if expected != nil {
			cell := expectedCell{text: cells[i].Text, column: w.columns[i].Name, expected: expected, format: w.tallies[i].format}
			cell.check(w.found, w.perColumn(), func() Position { return w.locateCell(cells, i) })
		}
	}
}

// expectedCell is a value of a column whose type a saved reply gives.
type expectedCell struct {
	text, column string
	expected     *schema.Type
	format       *schema.Format
}

func (e *expectedCell) check(found *findings, maxListed int, locate func() Position) {
	switch why := findViolation(e.text, e.expected, e.format); {
	case why == loads:
	case why == otherKind && findViolation(e.text, e.expected, e.format.WithNotations()) == loads:
		found.add(groupKey{TypeMismatch, Warning, e.column}, maxListed, func() Problem {
			return describeNotation(locate(), e.text, declared(*e.expected), e.column)
		})
	default:
		found.add(groupKey{WillNotLoad, Error, e.column}, maxListed, func() Problem { return e.diagnose(why, locate()) })
	}
}

func (e *expectedCell) diagnose(why violationKind, at Position) Problem {
	text, column, want := e.text, e.column, *e.expected
	if why == spacesForValue {
		return onlySpaces(at, declared(want), column)
	}
	var c schema.Cell
	e.format.Read(&c, text)
	c.Length = len(text)
	common := schema.Common(want, c.Type)
	p := problem(at, "%s will not load into the %s column %s", schema.Excerpt(text), declared(want), column)
	switch {
	case why == tooLong:
		return problem(at, "a value of %s will not load into the %s column %s", diag.Plural(len(text), "byte"), declared(want), column).
			withHint("shorten it, or widen the column to %s", common.APIName())
	case why == wouldRound:
		return p.withHint("it has more digits than the column keeps; round it, or widen the column")
	case common.Kind != schema.Text:
		return p.withHint("change the column to the common type, %s, or write %s", common.APIName(), want.Kind.WithArticle())
	}
	return p.withHint("%s; or change the column to %s", adviseOnMisfit(text, want, e.format), common.APIName())
}

// declared names a schema's type with the sizes that it was given.
func declared(t schema.Type) string {
	switch {
	case t.Kind == schema.Text && t.Length > 0:
		return fmt.Sprintf("VARCHAR (%d)", t.Length)
	case t.Kind == schema.Decimal && t.Digits+t.Scale > 0:
		return fmt.Sprintf("DECIMAL (%d,%d)", t.Digits+t.Scale, t.Scale)
	}
	return t.APIName()
}
