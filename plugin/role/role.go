// Package role holds the contracts for the components of `datastash batch`.
//
// A custom build adds a type by calling one of the Register functions from an
// init function. Options are declared as package plugin describes, and a
// constructor only checks and prepares, because it also runs under -t. Of its
// Env, only Log and ID, the component's name in the config, are set.
package role

import (
	"context"

	"datastash/event"
	"datastash/plugin"
)

// The roles that can be extended, as kinds in the plugin registry.
const (
	KindInput     plugin.Kind = "batch input"
	KindExtractor plugin.Kind = "batch extractor"
	KindProcessor plugin.Kind = "batch processor"
	KindOutput    plugin.Kind = "batch output"
)

// RegisterInput adds a type of input.
func RegisterInput[O any](doc plugin.Doc, build func(*plugin.Env, O) (Input, error)) {
	plugin.Register(KindInput, doc, build)
}

// RegisterExtractor adds a type of extractor.
func RegisterExtractor[O any](doc plugin.Doc, build func(*plugin.Env, O) (Extractor, error)) {
	plugin.Register(KindExtractor, doc, build)
}

// RegisterProcessor adds a type of processor. build is called for each worker.
func RegisterProcessor[O any](doc plugin.Doc, build func(*plugin.Env, O) (Processor, error)) {
	plugin.Register(KindProcessor, doc, build)
}

// RegisterOutput adds a type of output.
func RegisterOutput[O any](doc plugin.Doc, build func(*plugin.Env, O) (Output, error)) {
	plugin.Register(KindOutput, doc, build)
}

// Input delivers raw documents. One that is an io.Closer is closed when the
// run ends.
type Input interface {
	// Read emits the payloads for one set of parameters. It may be called for
	// several sets at once. An error, emit's included, ends the run.
	Read(ctx context.Context, params Params, emit func(Payload) error) error
}

// Parameterized is an Input that cannot be read without certain parameters.
// They are checked against the columns of its reader's selector.
type Parameterized interface {
	Needs() []string
}

// Params is one row of a reader's selector, by column. It may be empty.
type Params map[string]event.Value

// Payload is one document, as it was read.
type Payload struct {
	Data string
	// Source names where it came from, without secrets. Line is where it starts
	// there, from 1, or 0 if the source has no lines.
	Source string
	Line   int64
	// Err, if set, sends the payload to the rejects file.
	Err error
}

// Processor changes a column's value before it is cast. The value is never
// null, and new text may be kept in b. An error makes the column NULL, and is
// recorded in the rejects file.
type Processor func(b *event.Batch, v event.Value) (event.Value, error)

// Output takes the rows of a selector. One that is an io.Closer is closed when
// the run ends.
type Output interface {
	// Write returns once each row is delivered or refused. It gets at least one
	// row, and must not change any. An error ends the run.
	Write(ctx context.Context, t *Table) error
}

// Table is the result of a selector.
type Table struct {
	Columns []string
	// Rows hold null, text, integers and floats. They are all of one length,
	// which is short of Columns if the query gives fewer.
	Rows [][]event.Value
	// Refuse sends a row to the rejects file.
	Refuse func(row int, reason string)
	// Dropped counts the rows that the output's options told it to leave out.
	Dropped int
	// EscapedFormulas counts the CSV cells that the output wrote with a leading apostrophe.
	EscapedFormulas int
}

// Fields returns a row's cells with their names. Pass the last result as
// earlier, and it is reused.
func (t *Table) Fields(earlier []event.Field, row int) []event.Field {
	for i, cell := range t.Rows[row] {
		if i == len(earlier) {
			earlier = append(earlier, event.Field{Key: event.KeyOf(t.Columns[i])})
		}
		earlier[i].Value = cell
	}
	return earlier
}
