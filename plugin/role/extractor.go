package role

import (
	"errors"
	"strings"

	"datastash/event"
)

// Extractor finds values in documents.
type Extractor interface {
	// Compile prepares a path for one worker. If it returns a query along with
	// an error, the error fails -t but only warns a run.
	Compile(path Path) (Query, error)
}

// Counter is an Extractor with its own way to number the members of a match.
// A for_list index over any other counts from 0.
type Counter interface {
	// CompilePositions is Compile for a query that returns an array of positions.
	CompilePositions(path Path) (Query, error)
}

// Query finds a path's value, or null. args holds an integer or a text for
// each placeholder. One worker owns the query, so it may keep scratch space.
// An error makes the value NULL, and is recorded in the rejects file.
type Query func(doc *Document, args []event.Value) (event.Value, error)

// Path is the text before, between and after the placeholders of a path.
type Path []string

// Fill pastes args into the path.
func (p Path) Fill(args []event.Value) string {
	var text strings.Builder
	for i, arg := range args {
		text.WriteString(p[i])
		text.WriteString(arg.String())
	}
	return text.String() + p[len(args)]
}

// Pasted makes a query of a compiler that knows no placeholders. Each distinct
// text is compiled once.
func (p Path) Pasted(compile func(text string) (Query, error)) (Query, error) {
	if len(p) == 1 {
		return compile(p[0])
	}
	const mostKept = 4096
	known := map[string]Query{}
	return func(doc *Document, args []event.Value) (_ event.Value, err error) {
		text := p.Fill(args)
		query := known[text]
		if query == nil {
			if query, err = compile(text); err != nil {
				return event.Null(), err
			}
			if len(known) == mostKept {
				clear(known)
			}
			known[text] = query
		}
		return query(doc, nil)
	}, nil
}

// ErrUnreadable is returned for a document that could not be parsed. The
// document is already among the faults, so its values are not recorded again.
var ErrUnreadable = errors.New("the document could not be parsed")

// Document is the payload that a worker is extracting from.
type Document struct {
	Payload
	// Batch is memory that lasts until the worker's next document.
	Batch event.Batch
	// Serial differs from one document of a worker to the next.
	Serial uint64
	// Faults go to the rejects file.
	Faults []Fault
	// Cells is set by a query whose value comes from a table. Its caller resets it.
	Cells Cells

	forms []*form
}

// Cells knows a table's cells. Its methods take the very strings that a query returned.
type Cells interface {
	// CountLinesBefore counts from the start of the payload to the cell's row.
	CountLinesBefore(cell string) int64
	// HasDecimalComma reports whether 1.200 may be a whole number.
	HasDecimalComma() bool
	// Normalize returns a number as plain text, such as -1200.5, and a null marker as null.
	Normalize(cell string) (event.Value, bool)
}

// Fault is a part of a document that could not be used.
type Fault struct {
	// LinesBefore counts from the start of the payload.
	LinesBefore int64
	Reason, Raw string
}

// Start moves on to the next payload.
func (d *Document) Start(p Payload) {
	d.Payload, d.Faults, d.Cells = p, d.Faults[:0], nil
	d.Batch.Reset()
	d.Serial++
}

// Format is a way to parse documents into a T. It must be comparable:
// extractors with equal formats share one parse.
type Format[T any] interface {
	// Parse fills in form, which still holds an earlier document, so that its
	// memory can be reused.
	Parse(doc *Document, form *T) error
}

type form struct {
	format, value any
	serial        uint64
	err           error
}

// Parsed returns a document in a format, parsing it only on the first call.
// The only error is ErrUnreadable.
func Parsed[T any](doc *Document, format Format[T]) (*T, error) {
	f := doc.form(format)
	if f.value == nil {
		f.value = new(T)
	}
	value := f.value.(*T)
	if f.serial != doc.Serial {
		f.serial, f.err = doc.Serial, nil
		if err := format.Parse(doc, value); err != nil {
			doc.Faults = append(doc.Faults, Fault{Reason: err.Error(), Raw: doc.Data})
			f.err = ErrUnreadable
		}
	}
	return value, f.err
}

func (d *Document) form(format any) *form {
	for _, f := range d.forms {
		if f.format == format {
			return f
		}
	}
	d.forms = append(d.forms, &form{format: format})
	return d.forms[len(d.forms)-1]
}
