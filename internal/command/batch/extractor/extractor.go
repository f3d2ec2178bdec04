// Package extractor holds the built-in extractors: jsonpath, xpath, regex and csv.
package extractor

import (
	"errors"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"datastash/event"
	"datastash/internal/storage/charset"
	"datastash/internal/transform/placeholder"
	"datastash/plugin/role"
)

// payloadEncoding is the option encoding. It holds nil if the option is unset.
type payloadEncoding struct{ encoding encoding.Encoding }

type charsetOption struct {
	Encoding payloadEncoding `opt:"encoding" doc:"What the payloads are written in, such as latin-1. The default is UTF-8, and a byte order mark overrides it."`
}

func (c *payloadEncoding) UnmarshalText(name []byte) (err error) {
	c.encoding, err = charset.Lookup(string(name))
	return err
}

// decode turns a payload into UTF-8.
func (c payloadEncoding) decode(data string) (string, error) {
	text, _, err := transform.String(charset.NewDecoder(c.encoding), data)
	if err != nil || !utf8.ValidString(text) {
		return "", errors.New("the text is not valid UTF-8; set the extractor's encoding, for example to windows-1252")
	}
	return text, nil
}

// choose applies a strategy to n matches, of which only those that it needs
// are made into values.
type choose func(b *event.Batch, n int, match func(i int) event.Value) event.Value

func strategy(name string) choose {
	if name == "take_all" {
		return func(b *event.Batch, n int, match func(int) event.Value) event.Value {
			if n == 0 {
				return event.Null()
			}
			all := b.Values(n)
			for i := range n {
				all = append(all, match(i))
			}
			return event.Array(all)
		}
	}
	last, skipsNull := strings.HasPrefix(name, "take_last"), strings.HasSuffix(name, "not_null")
	return func(_ *event.Batch, n int, match func(int) event.Value) event.Value {
		for i := range n {
			if last {
				i = n - 1 - i
			}
			if v := match(i); !v.IsNull() || !skipsNull {
				return v
			}
		}
		return event.Null()
	}
}

// compiler reads a path in which each slot.Mark is a placeholder.
type compiler func(text string) (role.Query, error)

var errMark = errors.New("the path holds a NUL character")

// bound compiles a path once, with its placeholders as variables. Where the
// grammar has no room for a variable, the values are pasted in instead.
func (compile compiler) bound(path role.Path) (role.Query, error) {
	if strings.Contains(strings.Join(path, ""), placeholder.Mark) {
		return nil, errMark
	}
	query, err := compile(strings.Join(path, placeholder.Mark))
	if err == nil || len(path) == 1 {
		return query, err
	}
	for _, sample := range []string{"1", "a"} {
		if _, invalid := compile(strings.Join(path, sample)); invalid == nil {
			return compile.pasted(path), nil
		}
	}
	return nil, err
}

// pasted compiles a path, which has placeholders, for each set of values.
func (compile compiler) pasted(path role.Path) role.Query {
	query, _ := path.Pasted(func(text string) (role.Query, error) {
		if strings.Contains(text, placeholder.Mark) {
			return nil, errMark
		}
		return compile(text)
	})
	return query
}
