package extractor

import (
	"errors"
	"strings"
	"unicode/utf8"

	"datastash/event"
	"datastash/internal/base/regex"
	"datastash/internal/transform/pycompat"
	"datastash/plugin"
	"datastash/plugin/role"
)

type regexOptions struct {
	Group       string `opt:"group" default:"0" doc:"The group to take, by number or name; 0 is the whole match."`
	DecodeBytes bool   `opt:"decode_bytes" default:"true" doc:"Decode the payload first. Otherwise it may be binary, and classes such as \\w are ASCII."`
	pycompat.RegexpFlags
	matchStrategy
	charsetOption
}

func init() {
	role.RegisterExtractor(plugin.Doc{Name: "regex", Summary: "Finds values in text, with Python's regular expressions."},
		func(_ *plugin.Env, o regexOptions) (role.Extractor, error) { return regexExtractor(o), nil })
}

type regexExtractor regexOptions

// Compile quotes the values, so that C++ or 1.5 matches only itself.
func (e regexExtractor) Compile(path role.Path) (role.Query, error) {
	query, err := e.compile(strings.Join(path, "1"))
	if err != nil || len(path) == 1 {
		return query, err
	}
	pasted, err := path.Pasted(e.compile)
	quoted := make([]event.Value, len(path)-1)
	return func(doc *role.Document, args []event.Value) (event.Value, error) {
		for i, arg := range args {
			quoted[i] = event.String(regex.Quote(arg.String()))
		}
		return pasted(doc, quoted)
	}, err
}

func (e regexExtractor) compile(pattern string) (role.Query, error) {
	flags := e.Letters()
	if !e.DecodeBytes {
		flags += "a"
	}
	re, err := pycompat.CompileRegexp(pattern, flags)
	if err != nil {
		return nil, errors.New("invalid regular expression: " + err.Error())
	}
	group, err := re.Group(e.Group)
	if err != nil {
		return nil, err
	}
	mentionsCR := strings.Contains(pattern, `\r`) || strings.Contains(pattern, "\r") || strings.Contains(strings.ToLower(pattern), `\x0d`)
	var format role.Format[string] = textFormat{charset: e.Encoding, raw: !e.DecodeBytes, keepCR: mentionsCR}
	s := search{re: re.Regexp, group: group, firstOnly: e.Strategy == "take_first"}
	choose, match := strategy(e.Strategy), func(i int) event.Value { return s.found[i] }
	return func(doc *role.Document, _ []event.Value) (event.Value, error) {
		text, err := role.Parsed(doc, format)
		if err == nil {
			err = s.run(*text)
		}
		if err != nil {
			return event.Null(), err
		}
		return choose(&doc.Batch, len(s.found), match), nil
	}, nil
}

// search finds a group in each match, where matches do not overlap.
type search struct {
	re        *regex.Regexp
	group     int
	firstOnly bool
	offsets   []int
	found     []event.Value
}

func (s *search) run(text string) (err error) {
	s.found = s.found[:0]
	for from := 0; from <= len(text) && (len(s.found) == 0 || !s.firstOnly); {
		if s.offsets, err = s.re.Find(s.offsets, text, from); err != nil || len(s.offsets) == 0 {
			return err
		}
		v := event.Null()
		if start, end := s.offsets[2*s.group], s.offsets[2*s.group+1]; start >= 0 {
			if v = event.String(text[start:end]); !utf8.ValidString(text[start:end]) {
				return errors.New("the match is not valid UTF-8; set decode_bytes and encoding")
			}
		}
		s.found = append(s.found, v)
		if from = s.offsets[1]; from == s.offsets[0] {
			_, size := utf8.DecodeRuneInString(text[from:])
			from += max(size, 1)
		}
	}
	return nil
}

// textFormat reads CRLF as LF, so that $ and .* work on a file from Windows.
type textFormat struct {
	charset     payloadEncoding
	raw, keepCR bool
}

func (f textFormat) Parse(doc *role.Document, text *string) (err error) {
	if *text = doc.Data; f.raw {
		return nil
	}
	if *text, err = f.charset.decode(doc.Data); !f.keepCR {
		*text = strings.ReplaceAll(*text, "\r\n", "\n")
	}
	return err
}
