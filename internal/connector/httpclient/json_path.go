package httpclient

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"datastash/event"
)

// JSONPath selects values in a response. It has keys with dots between them, [N] for an array's
// element, where -1 is the last, and at most one [] for each element. A key may hold dots itself,
// as @odata.nextLink does. Unlike JSONPath libraries, it keeps an element that lacks the key,
// since the index identifies the row.
type JSONPath string

// ParseJSONPath also accepts the spellings of jq and JSONPath, such as $.results[*].error.
func ParseJSONPath(text string) (JSONPath, error) {
	path := strings.ReplaceAll(text, "[*]", "[]")
	if strings.HasPrefix(path, "$.") || strings.HasPrefix(path, "$[") {
		path = path[1:]
	}
	path = strings.TrimPrefix(path, ".")
	const key, index = `[^.\[\]]+`, `\[(-?\d{1,9})?\]`
	if !regexp.MustCompile(`^(`+key+`|`+index+`)(\.`+key+`|`+index+`)*$`).MatchString(path) || strings.Count(path, "[]") > 1 {
		return "", fmt.Errorf("%q is not a path such as meta.next, data[-1].id or results[].error", text)
	}
	return JSONPath(path), nil
}

// CutElements splits p at its [] into the path of the array and the path within each element.
func (p JSONPath) CutElements() (array, within JSONPath, hasElements bool) {
	before, after, found := strings.Cut(string(p), "[]")
	if !found {
		return "", p, false
	}
	return JSONPath(before), JSONPath(after), true
}

// Find returns the value at a path without [], or null and false.
func (p JSONPath) Find(v event.Value) (event.Value, bool) {
	path := strings.TrimPrefix(string(p), ".")
	if path == "" {
		return v, true
	}
	if rest, isIndex := strings.CutPrefix(path, "["); isIndex && v.Kind() == event.KindArray {
		digits, rest, _ := strings.Cut(rest, "]")
		index, err := strconv.Atoi(digits)
		items := v.Array()
		if index < 0 {
			index += len(items)
		}
		if err != nil || index < 0 || index >= len(items) {
			return event.Null(), false
		}
		return JSONPath(rest).Find(items[index])
	}
	for _, field := range v.Fields() {
		key := field.Key.String()
		if rest, ok := strings.CutPrefix(path, key); ok && key != "" && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			if value, found := JSONPath(rest).Find(field.Value); found {
				return value, true
			}
		}
	}
	return event.Null(), false
}

// IsEmpty reports whether v is null, false, or an empty string, array or object.
func IsEmpty(v event.Value) bool {
	switch v.Kind() {
	case event.KindBool:
		return !v.Bool()
	case event.KindArray:
		return len(v.Array()) == 0
	case event.KindObject:
		return len(v.Fields()) == 0
	}
	return v.IsNull() || v.String() == ""
}
