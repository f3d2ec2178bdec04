package fieldmap

import (
	"strings"
	"time"

	"datastash/event"
	"datastash/internal/base/datetime"
	"datastash/internal/format/schema"
)

// converter reads a cell's text, which is trimmed and not empty.
type converter struct {
	kind  schema.Kind
	parse func(text string) (event.Value, bool)
}

var converters = map[string]*converter{
	"integer": {schema.Integer, event.ParseInt},
	"float": {schema.Decimal, func(text string) (event.Value, bool) {
		f, ok := event.ParseFloat(text)
		return event.Float(f), ok
	}},
	"boolean": {schema.Boolean, func(text string) (event.Value, bool) {
		yes := strings.EqualFold(text, "true")
		return event.Bool(yes), yes || strings.EqualFold(text, "false")
	}},
	"date":      {schema.Date, timeFrom(datetime.ParseDate)},
	"date_time": {schema.Timestamp, timeFrom(datetime.ParseDateTime)},
}

// cellFormats has the format of a table for each value of syntax.DecimalMark.
var cellFormats = map[string]*schema.Format{
	"":  schema.Format{}.WithNotations(),
	".": schema.Format{DecimalPoint: true}.WithNotations(),
	",": schema.Format{DecimalComma: true}.WithNotations(),
}

func timeFrom(parse func(string) (time.Time, bool)) func(string) (event.Value, bool) {
	return func(text string) (event.Value, bool) {
		t, ok := parse(text)
		return event.Time(t), ok
	}
}

// apply converts a cell of l. Text that does not convert stays as it is.
func (c *converter) apply(text string, l *Layout) (event.Value, bool) {
	trimmed := strings.TrimSpace(text)
	if trimmed == "" {
		return event.Null(), true
	}
	v, ok := c.parse(trimmed)
	// Beside a decimal comma, 1.250 has a digit group.
	if l.readsNotations && (!ok || l.DecimalMark == ",") {
		if notated, isNotated := c.readNotated(trimmed, cellFormats[l.DecimalMark]); isNotated {
			return notated, true
		}
	}
	if !ok {
		return event.String(text), false
	}
	return v, true
}

// readNotated reads a null marker or a number as an import does.
func (c *converter) readNotated(text string, format *schema.Format) (event.Value, bool) {
	var cell schema.Cell
	switch {
	case schema.IsNullMarker(text):
		return event.Null(), true
	case !c.kind.IsNumber() || !format.ReadAs(&cell, text, c.kind):
		return event.Null(), false
	case c.kind == schema.Integer:
		return event.Int(cell.N), true
	}
	return event.Float(cell.Float()), true
}
