package script

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"go.starlark.net/starlark"
	"golang.org/x/text/transform"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/storage/charset"
	"datastash/internal/transform/pycompat"
	"datastash/internal/transform/script"
	"datastash/plugin"
	"datastash/plugin/role"
)

var kinds = map[string]plugin.Kind{
	"processor": role.KindProcessor, "extractor": role.KindExtractor, "input": role.KindInput, "output": role.KindOutput,
}

// customType is one registration.
type customType struct {
	kind            plugin.Kind
	name            string
	function, parse starlark.Callable
	options         declared
}

func newType(kind plugin.Kind, args script.Args) (t *customType, err error) {
	t = &customType{kind: kind}
	options := new(starlark.Dict)
	parameters := []any{"name", &t.name, "function", &t.function, "options?", &options}
	if kind == role.KindExtractor {
		parameters = append(parameters, "parse?", &t.parse)
	}
	if err = args.Unpack(parameters...); err == nil {
		t.options, err = declare(options)
	}
	return t, err
}

// definition takes the type's place among those of its file.
func (t *customType) definition(file *diag.File, place int) *plugin.Definition {
	return &plugin.Definition{
		Name: t.name, Kind: t.kind,
		Options: func() any { return reflect.New(t.options.structType()).Interface() },
		New: func(env *plugin.Env, given any) (any, error) {
			named, err := t.options.arguments(given)
			if err != nil {
				return nil, err
			}
			r := &recipe{file: file, place: place, named: named, id: env.ID}
			if t.kind == role.KindExtractor {
				return extractor{r}, nil
			}
			return r.build(t.kind)
		},
	}
}

// recipe is a type with its options.
type recipe struct {
	file  *diag.File
	place int
	named []starlark.Tuple
	id    string
}

// component is an instance of a recipe.
type component struct {
	*recipe
	*module
	*customType
	turn sync.Mutex // for an input that several threads read
}

func (r *recipe) start(maxSteps uint64) (*component, error) {
	m, err := load(r.file, maxSteps)
	if err != nil {
		return nil, err
	} else if r.place >= len(m.types) {
		return nil, errors.New("the script must register the same types each time it runs")
	}
	return &component{recipe: r, module: m, customType: m.types[r.place]}, nil
}

// startPure makes a component that keeps nothing between calls, so that results
// do not depend on which worker gets a document.
func (r *recipe) startPure() (*component, error) {
	c, err := r.start(script.DefaultMaxSteps)
	if err == nil {
		c.Globals.Freeze()
	}
	return c, err
}

func (r *recipe) build(kind plugin.Kind) (any, error) {
	if kind == role.KindProcessor {
		c, err := r.startPure()
		return role.Processor(c.process), err
	}
	// One call handles a whole batch.
	return r.start(1000 * script.DefaultMaxSteps)
}

func (c *component) call(args ...starlark.Value) (starlark.Value, error) {
	return c.Call(c.function, args, c.named...)
}

func (c *component) value(b *event.Batch, args ...starlark.Value) (event.Value, error) {
	result, err := c.call(args...)
	if err != nil {
		return event.Null(), err
	}
	return script.ToValue(b, result)
}

func (c *component) process(b *event.Batch, v event.Value) (event.Value, error) {
	return c.value(b, script.FromValue(v.Detach()))
}

// Read takes a list of payloads from the script. One that is not text becomes JSON.
func (c *component) Read(ctx context.Context, params role.Params, emit func(role.Payload) error) error {
	dict := new(starlark.Dict)
	for name, v := range params {
		_ = dict.SetKey(starlark.String(name), script.FromValue(v)) // a new dict takes any string
	}
	c.turn.Lock()
	c.ctx = ctx
	payloads, err := c.value(new(event.Batch), dict)
	c.turn.Unlock()
	if err == nil && !payloads.IsNull() && payloads.Kind() != event.KindArray {
		return fmt.Errorf("%s must return a list of payloads, not %s", c.function.Name(), payloads.Kind())
	}
	for i := 0; i < len(payloads.Array()) && err == nil; i++ {
		err = emit(role.Payload{Data: pycompat.Str(payloads.Array()[i]), Source: "inputs." + c.id, Line: int64(i + 1)})
	}
	return err
}

func (c *component) Write(ctx context.Context, t *role.Table) error {
	var columns, rows []starlark.Value
	for _, name := range t.Columns {
		columns = append(columns, starlark.String(name))
	}
	for _, row := range t.Rows {
		rows = append(rows, script.FromValue(event.Array(row)))
	}
	c.ctx = ctx
	_, err := c.call(starlark.NewList(columns), starlark.NewList(rows))
	return err
}

// extractor is also the format of its documents.
type extractor struct{ *recipe }

// parsed is a worker's instance, and the document as its script sees it.
type parsed struct {
	*component
	document starlark.Value
}

func (e extractor) Parse(doc *role.Document, p *parsed) (err error) {
	if p.component == nil {
		if p.component, err = e.startPure(); err != nil {
			return err
		}
	}
	text, _, err := transform.String(charset.NewDecoder(nil), doc.Data)
	if p.document = starlark.String(text); err == nil && p.parse != nil {
		p.document, err = p.Call(p.parse, starlark.Tuple{p.document}, p.named...)
	}
	if err == nil {
		p.document.Freeze()
	}
	return err
}

func (e extractor) Compile(path role.Path) (role.Query, error) {
	return func(doc *role.Document, args []event.Value) (event.Value, error) {
		p, err := role.Parsed[parsed](doc, e)
		if err != nil {
			return event.Null(), err
		}
		return p.value(&doc.Batch, p.document, starlark.String(path.Fill(args)))
	}, nil
}
