package file

import (
	"bufio"
	"context"
	"io"
	"os"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"datastash/internal/command/importer/destination"
	"datastash/internal/storage"
	"datastash/plugin"
)

// compressors has the writer for each extension of a compressed file.
var compressors = map[string]func(io.Writer) (io.WriteCloser, error){
	".gz":  func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil },
	".zst": func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w) },
}

// textOutput writes lines to standard output, or to a file that appears whole
// or not at all.
type textOutput struct {
	options *destination.Options
	header  []byte
	footer  string
	// skippedBytes is how much of the first row is left out.
	skippedBytes int
	encode       plugin.EncoderFunc

	// file is nil for standard output.
	file       storage.AtomicWriter
	compressor io.WriteCloser
	out        *bufio.Writer
}

func (o *textOutput) Open(ctx context.Context) error {
	o.out = bufio.NewWriter(os.Stdout)
	if o.options.To != stdoutName {
		file, err := storage.Create(ctx, o.options.To, o.options.Force)
		if err != nil {
			return err
		}
		o.file = file
		o.out.Reset(file)
	}
	if newCompressor := compressors[strings.ToLower(path.Ext(o.options.To))]; newCompressor != nil {
		var err error
		if o.compressor, err = newCompressor(o.file); err != nil {
			return err
		}
		o.out.Reset(o.compressor)
	}
	o.out.Write(o.header) // an error stays for Flush
	return o.out.Flush()
}

func (o *textOutput) Encoder() plugin.Encoder { return o.encode }

func (o *textOutput) Write(_ context.Context, d *plugin.Delivery) error {
	for _, c := range d.Chunks {
		o.out.Write(c.Data[o.skippedBytes:]) // an error stays for Flush
		o.skippedBytes = 0
	}
	return o.out.Flush()
}

func (o *textOutput) HasStagedRows() bool { return o.file != nil }

func (o *textOutput) Finish(context.Context) error {
	if o.file == nil {
		return nil
	}
	o.out.WriteString(o.footer) // an error stays for Flush
	err := o.out.Flush()
	if o.compressor != nil && err == nil {
		err = o.compressor.Close()
	}
	if err != nil {
		return err
	}
	return o.file.Commit()
}

func (o *textOutput) Close() error {
	if o.file == nil {
		return nil
	}
	return o.file.Close()
}
