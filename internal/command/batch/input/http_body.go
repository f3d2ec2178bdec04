package input

import (
	"html"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"datastash/internal/connector/httpclient"

	"datastash/event"
	"datastash/internal/transform/pycompat"
	"datastash/plugin/role"
)

// bodyWriter fills in a request's body. A value stays one value in it.
type bodyWriter func(values role.Params) ([]byte, error)

// newBodyWriter also sets Content-Type, if the body is JSON and none is given.
func newBodyWriter(body event.Value, names []string, header http.Header) bodyWriter {
	text, isText := body.Str()
	if header.Get("Content-Type") == "" && (!isText || looksLikeJSON(text, names)) {
		header.Set("Content-Type", "application/json")
	}
	contentType := strings.ToLower(header.Get("Content-Type"))
	if isText {
		template := bodyTemplate(text, names)
		escape := bodyEscape(template, contentType)
		return func(values role.Params) ([]byte, error) {
			text, err := template.Fill(values, escape)
			return []byte(text), err
		}
	}
	return func(values role.Params) ([]byte, error) {
		filled, err := fillValue(body, names, values)
		if filled.Object() == nil || !strings.Contains(contentType, "urlencoded") {
			return filled.AppendJSON(nil), err
		}
		return httpclient.AppendForm([]byte{}, filled.Fields()), err
	}
}

func looksLikeJSON(text string, names []string) bool {
	sample := strings.Join(bodyTemplate(text, names).Text, "1")
	v, err := new(event.Batch).ParseJSON(sample)
	return err == nil && (v.Kind() == event.KindObject || v.Kind() == event.KindArray)
}

// bodyTemplate reads a format string. If text is none, as JSON with single
// braces is not, only the declared placeholders are special in it.
func bodyTemplate(text string, names []string) pycompat.Template {
	t, err := pycompat.ParseTemplate(text)
	if err != nil || slices.ContainsFunc(t.Names(), func(name string) bool { return !slices.Contains(names, name) }) {
		return pycompat.ParseLoosely(text, names)
	}
	return t
}

func bodyEscape(t pycompat.Template, contentType string) func(field int, text string) string {
	switch {
	case strings.Contains(contentType, "json"):
		return func(field int, text string) string {
			quoted := string(event.AppendJSONString(nil, text))
			before := strings.NewReplacer(`\\`, "", `\"`, "").Replace(strings.Join(t.Text[:field+1], ""))
			if strings.Count(before, `"`)%2 == 1 {
				return quoted[1 : len(quoted)-1]
			}
			if v, err := new(event.Batch).ParseJSON(strings.ToLower(text)); err == nil && (v.IsNumber() || v.Kind() == event.KindBool) {
				return strings.ToLower(text)
			}
			return quoted
		}
	case strings.Contains(contentType, "xml"), contentType == "" && strings.HasPrefix(t.Text[0], "<"):
		return func(_ int, text string) string { return html.EscapeString(text) }
	case strings.Contains(contentType, "urlencoded"):
		return func(_ int, text string) string { return url.QueryEscape(text) }
	}
	return nil
}

// fillValue fills in each text. One that is only a placeholder takes the
// value's type.
func fillValue(v event.Value, names []string, values role.Params) (_ event.Value, err error) {
	switch v.Kind() {
	case event.KindString:
		t := bodyTemplate(v.String(), names)
		if len(t.Fields) == 1 && t.Fields[0].Plain() && t.Text[0]+t.Text[1] == "" {
			return values[t.Fields[0].Name], nil
		}
		text, err := t.Fill(values, nil)
		return event.String(text), err
	case event.KindArray:
		items := slices.Clone(v.Array())
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = fillValue(items[i], names, values)
		}
		return event.Array(items), err
	case event.KindObject:
		fields := slices.Clone(v.Object().Fields)
		for i := 0; i < len(fields) && err == nil; i++ {
			fields[i].Value, err = fillValue(fields[i].Value, names, values)
		}
		return event.Hash(&event.Object{Fields: fields}), err
	}
	return v, nil
}
