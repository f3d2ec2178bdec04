package json

import (
	"errors"
	"fmt"
	"strings"

	"datastash/event"
)

var reasonKey = event.KeyOf("reason")

// parseRecord is ParseJSON, but reads the NaN that Python writes for a missing number as null.
func (r *reader) parseRecord(b *event.Batch, record string) (event.Value, error) {
	if r.isShallow {
		// IsReject and the errors need the whole value.
		if v, err := b.ParseShallowJSON(record); err == nil && v.Object() != nil && v.Object().Lookup(reasonKey) == nil {
			return v, nil
		}
	}
	v, err := b.ParseJSON(record)
	if err == nil {
		return v, nil
	}
	if replaced, count := replaceNaN(record); count > 0 {
		record = replaced
		if v, err = b.ParseJSON(record); err == nil {
			r.nanCount.Add(int64(count))
		}
	}
	if syntax, ok := errors.AsType[*event.JSONError](err); ok && strings.HasPrefix(strings.TrimPrefix(record[syntax.Offset:], "-"), "Infinity") {
		err = fmt.Errorf("%w; JSON has no Infinity, so write it as a string or as null", err)
	}
	return v, err
}

// replaceNaN writes null for each NaN outside a string.
func replaceNaN(text string) (replaced string, count int) {
	var out strings.Builder
	start, isQuoted := 0, false
	for i := 0; i < len(text); i++ {
		switch {
		case isQuoted && text[i] == '\\':
			i++
		case text[i] == '"':
			isQuoted = !isQuoted
		case !isQuoted && strings.HasPrefix(text[i:], "NaN"):
			out.WriteString(text[start:i])
			out.WriteString("null")
			start, count = i+len("NaN"), count+1
			i = start - 1
		}
	}
	return out.String() + text[start:], count
}
