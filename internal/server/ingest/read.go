package ingest

import (
	"errors"
	"strings"
	"unicode/utf8"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/storage/charset"
)

// Reader finds a document's table and rows, in the memory of b. Its errors and
// those of rows are Invalid.
type Reader func(b *event.Batch, document []byte) (table string, rows Rows, err error)

// Rows gives each row to add, which must copy what it keeps.
type Rows func(add func([]event.Field)) error

// Into reads JSON objects and arrays of objects, one after another. Line breaks
// between them are optional, since curl -d @file takes them out.
func Into(table string) Reader {
	return func(b *event.Batch, document []byte) (string, Rows, error) {
		text, err := textOf(document)
		return table, func(add func([]event.Field)) error {
			for at := 0; at < len(text); {
				b.Reset()
				v, length, err := b.ParseFirstJSON(text[at:])
				if err != nil {
					return placed(err, text, at)
				}
				if err := addObjects(b, v, add); err != nil {
					start := len(text) - len(strings.TrimLeft(text[at:], " \t\r\n"))
					return invalidf("line %d: %v", 1+strings.Count(text[:start], "\n"), err)
				}
				at += length
			}
			return nil
		}, err
	}
}

// Command reads a command for an nqm hub, whose datasetId names the table. The
// other members are the row or, if many is set, payload holds the rows.
func Command(many bool) Reader {
	return func(b *event.Batch, document []byte) (string, Rows, error) {
		text, err := textOf(document)
		if err != nil {
			return "", nil, err
		}
		rows, err := b.ParseJSON(text)
		if err != nil {
			return "", nil, placed(err, text, 0)
		}
		table, _ := member(rows, b.Key("datasetId")).Str()
		if table == "" {
			return "", nil, invalidf(`the body must be a JSON object whose "datasetId" is the table's name`)
		}
		if many {
			rows = member(rows, b.Key("payload"))
		} else {
			rows.Object().Delete(b.Key("datasetId"))
		}
		if many && rows.Kind() != event.KindArray {
			return "", nil, invalidf(`"payload" must be an array of rows`)
		}
		return table, func(add func([]event.Field)) error { return addObjects(b, rows, add) }, nil
	}
}

// member is null unless v is an object that has the key.
func member(v event.Value, key event.Key) event.Value {
	if o := v.Object(); o != nil {
		if found := o.Lookup(key); found != nil {
			return *found
		}
	}
	return event.Null()
}

func textOf(document []byte) (string, error) {
	text := charset.TrimBOM(mem.String(document))
	switch {
	case strings.HasPrefix(text, "\x1f\x8b"):
		return "", invalidf("the body is packed; add the header Content-Encoding: gzip")
	case !utf8.ValidString(text):
		return "", invalidf("the body is not valid UTF-8")
	case strings.TrimSpace(text) == "":
		return "", invalidf("the body is empty; send a JSON object, an array of objects, or one object on each line")
	}
	return text, nil
}

func addObjects(b *event.Batch, v event.Value, add func([]event.Field)) error {
	if v.Kind() != event.KindArray && v.Object() == nil {
		return invalidf(`a row must be a JSON object, such as {"id": 1}`)
	}
	for i, item := range b.Items(v) {
		if item.Object() == nil {
			return invalidf("item %d of the array is not a JSON object", i+1)
		}
		add(item.Object().Fields)
	}
	return nil
}

// placed gives an error of ParseJSON its line and column. Parsing began at the
// given offset.
func placed(err error, text string, from int) error {
	bad, ok := errors.AsType[*event.JSONError](err)
	if !ok {
		return Invalid{err}
	}
	before := text[:from+bad.Offset]
	column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
	return invalidf("invalid JSON at line %d, column %d: expected %s", 1+strings.Count(before, "\n"), column, bad.Want)
}
