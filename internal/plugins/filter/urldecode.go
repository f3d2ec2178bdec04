package filter

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"datastash/event"
	"datastash/internal/storage/charset"
	"datastash/plugin"
)

type urldecodeOptions struct {
	Field       *event.Path `opt:"field" default:"message" doc:"Field to decode, with all text in its arrays and hashes."`
	AllFields   bool        `opt:"all_fields" doc:"Decode every field."`
	Charset     string      `opt:"charset" default:"UTF-8" doc:"Encoding of the escaped bytes."`
	FailureTags []string    `opt:"tag_on_failure" default:"_urldecodefailure" doc:"Tags for an event with bytes that the charset cannot read."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "urldecode",
		Summary: "Decodes %XX escapes.",
		Details: "`+` and malformed escapes stay. A byte that is not UTF-8 becomes text such as `\\xE9`. " +
			"With another charset, text that cannot be read stays escaped and the event is tagged.",
		Example: `urldecode { field => "request" }`,
	}, newURLDecode)
}

type urldecoder struct {
	charset *encoding.Decoder // nil for UTF-8
	bytes   []byte
	failed  bool
}

func newURLDecode(_ *plugin.Env, o urldecodeOptions) (plugin.Filter, error) {
	enc, err := charset.Lookup(o.Charset)
	if err != nil {
		return nil, plugin.BadOption("charset", "%v", err)
	}
	d := new(urldecoder)
	if enc != encoding.Nop {
		d.charset = enc.NewDecoder()
	}
	edit := stringEdit(d.decode)
	return plugin.WithTraits(plugin.FilterFunc(func(e *event.Event) {
		d.failed = false
		if o.AllFields {
			edit.applyToFields(e.Batch(), &e.Object)
		} else if v := e.Find(o.Field); v != nil {
			edit.applyDeeply(e.Batch(), v)
		}
		if d.failed {
			e.Fail(o.FailureTags...)
		}
	}), plugin.FilterTraits{EditsAll: o.AllFields}), nil
}

func (d *urldecoder) decode(b *event.Batch, s string) string {
	switch {
	case !strings.Contains(s, "%"):
		return s
	case d.charset != nil:
		return d.decodeCharset(b, s)
	}
	decoded := b.Keep(urldecodeAppend(b.Buffer(len(s)), s))
	if utf8.ValidString(decoded) {
		return decoded
	}
	out := b.Buffer(len(s))
	for decoded != "" {
		r, size := utf8.DecodeRuneInString(decoded)
		if r == utf8.RuneError && size == 1 {
			out = fmt.Appendf(out, `\x%02X`, decoded[0])
		} else {
			out = append(out, decoded[:size]...)
		}
		decoded = decoded[size:]
	}
	return b.Keep(out)
}

// decodeCharset decodes each stretch of ASCII. What lies between is text already.
func (d *urldecoder) decodeCharset(b *event.Batch, s string) string {
	out := b.Buffer(2 * len(s))
	for rest := s; rest != ""; {
		end := strings.IndexFunc(rest, func(r rune) bool { return r >= utf8.RuneSelf })
		switch end {
		case 0:
			_, end = utf8.DecodeRuneInString(rest)
			out, rest = append(out, rest[:end]...), rest[end:]
			continue
		case -1:
			end = len(rest)
		}
		d.bytes = urldecodeAppend(d.bytes[:0], rest[:end])
		longer, _, err := transform.Append(d.charset, out, d.bytes)
		if err != nil || bytes.ContainsRune(longer[len(out):], utf8.RuneError) {
			d.failed = true
			return s
		}
		out, rest = longer, rest[end:]
	}
	return b.Keep(out)
}

func urldecodeAppend(dst []byte, s string) []byte {
	for {
		plain, rest, found := strings.Cut(s, "%")
		if dst = append(dst, plain...); !found {
			return dst
		}
		var c [1]byte
		if n, _ := hex.Decode(c[:], []byte(rest[:min(2, len(rest))])); n == 1 {
			dst, s = append(dst, c[0]), rest[2:]
		} else {
			dst, s = append(dst, '%'), rest
		}
	}
}
