package transform

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/config/logstash"
	"datastash/internal/config/options"
	"datastash/internal/engine/pipeline"
	"datastash/internal/format/schema"
)

// where is the state of --where for one worker and source.
type where struct {
	*filter
	// err says why the last row has no answer.
	err error
}

// newWhere returns the step that drops the rows for which condition is false.
func (f *filter) newWhere(condition *logstash.Expr) step {
	w := &where{filter: f}
	test, _ := pipeline.CompileCondition(condition, w.bindOperands) // parseWhere has checked it
	return func(e *event.Event) bool {
		w.err = nil
		isKept, err := test(e)
		switch err = cmp.Or(w.err, err); {
		case err != nil:
			e.Reject(FailureTag, err)
		case !isKept:
			e.Drop()
		}
		return isKept && err == nil
	}
}

// findComparedKind returns what a comparison reads its fields as: the kind of its literal, or Null for each field's own.
func findComparedKind(comparison *logstash.Expr) schema.Kind {
	literal := comparison.Right
	switch op := comparison.Op; {
	case op == "" || op == "=~" || op == "!~":
		return schema.Text
	case (op == "in" || op == "not in") && (literal.Kind != logstash.Array || len(literal.Items) == 0):
		return schema.Text
	case literal.Kind == logstash.Field:
		literal = comparison.Left
	}
	if literal.Kind == logstash.Field {
		return schema.Null
	}
	items := literal.Items
	if literal.Kind != logstash.Array {
		items = []logstash.Value{literal}
	}
	isOrdering := comparison.Op[0] == '<' || comparison.Op[0] == '>'
	kinds := make([]schema.Kind, len(items))
	for i, item := range items {
		var cell schema.Cell
		new(schema.Format).Read(&cell, item.Text)
		switch kinds[i] = schema.Text; {
		case item.Kind == logstash.Number || isOrdering && cell.Kind.IsNumber():
			kinds[i] = schema.Decimal
		case cell.Kind.IsTime():
			kinds[i] = schema.Timestamp
		}
	}
	if kinds = slices.Compact(kinds); len(kinds) != 1 {
		return schema.Text
	}
	return kinds[0]
}

// NeedsDateOrders reports whether the condition may compare dates, and so needs Source.DateOrders.
func (o *Options) NeedsDateOrders() (isNeeded bool) {
	if condition, _ := o.parseWhere(); condition != nil {
		condition.Walk(func(comparison *logstash.Expr) {
			kind := findComparedKind(comparison)
			isNeeded = isNeeded || kind == schema.Timestamp || kind == schema.Null
		})
	}
	return isNeeded
}

func (w *where) bindOperands(comparison *logstash.Expr) (left, right pipeline.Operand) {
	kind := findComparedKind(comparison)
	return w.bindOperand(comparison, comparison.Left, kind), w.bindOperand(comparison, comparison.Right, kind)
}

func (w *where) bindOperand(comparison *logstash.Expr, operand logstash.Value, kind schema.Kind) pipeline.Operand {
	if operand.Kind != logstash.Field {
		literal := convertLiteral(options.Literal(operand), kind)
		return func(*event.Event) *event.Value { return &literal }
	}
	ref := w.newReference("--where", operand.Text)
	isOrdering := comparison.Op != "" && (comparison.Op[0] == '<' || comparison.Op[0] == '>')
	var (
		converted  event.Value
		formatKey  event.Key
		cellFormat *schema.Format
	)
	return func(e *event.Event) *event.Value {
		value := ref.findValue(e, w.source)
		if value != nil && w.caster != nil && ref.nested == nil {
			field := ref.find(e)
			var result castResult
			switch converted, result = w.caster.cast(e.Batch(), field); {
			case result == castMissing:
				return nil
			case result == castInvalid && kind != schema.Text:
				w.err = fmt.Errorf("--where: the column %s has a value that is not of its type in the schema", field.Key)
				return nil
			case result == castTyped && kind != schema.Text:
				if text, isText := converted.Str(); isText {
					converted, _ = convertText(text, schema.Null, &isoFormat) // NaN is null
				}
				return &converted
			}
		}
		if value == nil || comparison.Op == "" {
			return value
		}
		text, isText := value.Str()
		if !isText && kind == schema.Text && (value.IsNumber() || value.Kind() == event.KindBool) {
			converted = event.String(e.Batch().Text(*value))
			return &converted
		} else if !isText || kind == schema.Text {
			return value
		}
		if key := ref.find(e).Key; key != formatKey {
			formatKey, cellFormat = key, w.source.Format.ForColumn(key.String()).In(w.source.DateOrders[key.String()])
		}
		var isConverted bool
		switch converted, isConverted = convertText(text, kind, cellFormat); {
		case isConverted:
			return &converted
		case kind == schema.Null && (!isOrdering || !schema.ResemblesDate(text)):
			return value
		case strings.TrimSpace(text) == "" || schema.IsNullMarker(text):
		case kind != schema.Decimal && schema.ResemblesDate(text):
			w.err = fmt.Errorf("--where: the column %s has a date that cannot be read, or may be day-first or month-first; give its --date-format", formatKey)
		case isOrdering:
			w.err = fmt.Errorf("--where: %s needs %s, and the column %s has other text; name it with --null if it means no value",
				comparison.Span.Text(), map[schema.Kind]string{schema.Decimal: "a number", schema.Timestamp: "a date"}[kind], formatKey)
		}
		return nil
	}
}

func convertLiteral(literal event.Value, kind schema.Kind) event.Value {
	for items, i := literal.Array(), 0; i < len(items); i++ {
		items[i] = convertLiteral(items[i], kind)
	}
	if text, isText := literal.Str(); isText && kind != schema.Text {
		literal, _ = convertText(text, kind, new(schema.Format)) // findComparedKind has read it
	}
	return literal
}

// convertText reads text as a number for Decimal, as a time for Timestamp, and as either for Null.
func convertText(text string, kind schema.Kind, cellFormat *schema.Format) (value event.Value, isConverted bool) {
	var cell schema.Cell
	switch kind {
	case schema.Decimal:
		isConverted = cellFormat.ReadAs(&cell, text, kind) || cellFormat.ReadAmount(&cell, text)
	case schema.Timestamp:
		isConverted = cellFormat.ReadAs(&cell, text, kind)
	default:
		cellFormat.Read(&cell, text)
		isConverted = cell.Kind.IsNumber() || cellFormat.ReadAs(&cell, text, schema.Timestamp)
	}
	switch {
	case !isConverted || cell.Kind == schema.Null:
		return value, false
	case cell.Kind.IsTime():
		return event.Time(cell.Time()), true
	case cell.Exp == 0 && !cell.Big:
		return event.Int(cell.N), true
	}
	return event.Float(cell.Float()), true
}
