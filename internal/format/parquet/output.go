package parquet

import (
	"context"

	"datastash/event"
	"datastash/internal/format/schema"
	"datastash/plugin"
)

// Output adapts a Writer to plugin.Output, so that blocks are encoded on all workers.
type Output struct {
	location  string
	overwrite bool
	schema    *Schema
	writer    *Writer
}

// New takes the parameters of Create and NewSchema. It touches no file until Open.
func New(location string, overwrite bool, columns []schema.Column, fields []string, format *schema.Format) *Output {
	return &Output{location: location, overwrite: overwrite, schema: NewSchema(columns, fields, format)}
}

// UseZstd makes the file compress with zstd instead of Snappy. Call it before Open.
func (o *Output) UseZstd() { o.schema.usesZstd = true }

// Open starts the file.
func (o *Output) Open(ctx context.Context) (err error) {
	o.writer, err = Create(ctx, o.location, o.overwrite, o.schema)
	return err
}

// Encoder returns an encoder for one worker. A chunk gets its data at Seal.
func (o *Output) Encoder() plugin.Encoder { return o.schema.newEncoder() }

func (e *blockEncoder) Encode(c *plugin.Chunk, row *event.Event) error {
	if len(c.Rows) == 0 {
		e.reset()
	}
	return e.addRow(row.Fields)
}

func (e *blockEncoder) Seal(c *plugin.Chunk) {
	if len(c.Rows) > 0 {
		c.Data = e.appendBlock(c.Data)
	}
}

// Write adds the chunks to the file.
func (o *Output) Write(_ context.Context, d *plugin.Delivery) error {
	for _, c := range d.Chunks {
		if err := o.writer.writeBlock(c.Data, len(c.Rows)); err != nil {
			return err
		}
	}
	return nil
}

// HasStagedRows is always true, since the file appears at Finish.
func (o *Output) HasStagedRows() bool { return true }

// Finish publishes the file.
func (o *Output) Finish(context.Context) error { return o.writer.Commit() }

// Close discards a file that was not finished.
func (o *Output) Close() error {
	if o.writer == nil {
		return nil
	}
	return o.writer.Close()
}
