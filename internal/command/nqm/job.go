package nqm

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"golang.org/x/text/transform"

	"datastash/internal/command/importer"
	"datastash/internal/command/importer/destination"
	"datastash/internal/format/schema"
	"datastash/internal/format/xlsx"
	"datastash/internal/storage"
	"datastash/internal/storage/charset"
)

// Job is a config with its source open and its columns bound.
type Job struct {
	*Config
	// Name is the source's, without secrets.
	Name string

	file *storage.Source
	// version is the source's; a download no longer has it.
	version string
	// The source's text is what head holds, and then rest.
	head    *storage.Spooled
	rest    io.Reader
	closers []io.Closer

	lineEnd string
	table
}

// Open reads as much of the source as it takes to bind the columns. Close the
// job when it is done.
func (c *Config) Open(ctx context.Context) (_ *Job, err error) {
	j := &Job{Config: c, Name: storage.DisplayName(c.source)}
	defer func() {
		if err != nil {
			j.Close()
		}
	}()
	if err := j.openSource(ctx); err != nil {
		return nil, err
	}
	if j.head, err = storage.NewSpool(); err != nil {
		return nil, err
	}
	j.closers = append(j.closers, j.head)
	sample, err := j.takeSample(c.records(io.TeeReader(j.rest, j.head)))
	if err != nil {
		return nil, j.fault(err)
	}
	return j, j.bind(sample)
}

// openSource downloads a URL first, unless it is to be streamed.
func (j *Job) openSource(ctx context.Context) (err error) {
	throttled, download := storage.Options{BytesPerSecond: j.throttle}, storage.IsURL(j.source) && j.mode != remoteStream
	options := throttled
	if download {
		options = storage.Options{}
	}
	if j.file, err = storage.Open(ctx, j.source, options); err != nil {
		return err
	}
	j.version, j.closers = j.file.Version, append(j.closers, j.file)
	if download {
		local, err := storage.Spool(j.file)
		if err != nil {
			return j.fault(err)
		}
		j.closers = append(j.closers, local)
		if j.file, err = local.Open(ctx, j.Name, throttled); err != nil {
			return err
		}
		j.closers = append(j.closers, j.file)
	}
	raw := bufio.NewReader(j.file)
	if magic, err := raw.Peek(4); err != nil && err != io.EOF {
		return j.fault(err)
	} else if xlsx.MayBe(string(magic)) {
		return j.fault(errors.New("it is a workbook or a zip archive, and a config reads only CSV; `datastash import FILE --to out.csv` converts a workbook"))
	}
	enc, err := charset.Lookup(j.encoding)
	j.rest = transform.NewReader(raw, charset.NewDecoder(enc))
	return err
}

// Close releases the source, and deletes the copies of it.
func (j *Job) Close() {
	for _, closer := range j.closers {
		closer.Close() // nothing was written that matters
	}
}

func (j *Job) fault(err error) error { return fmt.Errorf("%s: %w", j.Name, err) }

// checkUnchanged notices a file that was written to while it was read.
func (j *Job) checkUnchanged(ctx context.Context) error {
	if !j.file.Regular {
		return nil
	}
	object := storage.Object{Location: j.source, Version: j.version}
	return object.CheckUnchanged(ctx)
}

// Inspect returns the job as one of the importer's, with a column for each mapped
// cell. It reads the source as far as endLine, and lives no longer than j.
func (j *Job) Inspect(ctx context.Context, d destination.Options, o importer.Options) (*importer.Job, error) {
	// The importer infers types from all rows.
	j.inferAgain()
	r := j.records(io.MultiReader(j.head.Reader(), io.TeeReader(j.rest, j.head)))
	r.skip(j.start)
	from := r.to
	r.skip(j.end)
	if err := cmp.Or(r.err, j.checkUnchanged(ctx)); err != nil {
		return nil, j.fault(err)
	}
	source := &importer.SourceRange{Location: j.source, Name: j.Name, Version: j.version, Encoding: j.encoding, To: r.to.Offset, Reader: &mappedReader{j, from}}
	source.ReplaceText(j.head)
	if j.start != 1 || j.end < math.MaxInt64 {
		source.RowSelection = fmt.Sprintf("records %d-%d", j.start, j.end)
	}
	job, err := importer.InspectRange(ctx, source, o)
	if err != nil {
		return nil, err
	}
	job.Destination = d
	for i, mapped := range j.columns {
		c := &job.Columns[i]
		if mapped.kind == textField || o.Untyped {
			c.Type, c.Declared = c.Stats.As(schema.Text), true
		}
		if mapped.key && d.Lookup().HasTables && len(d.Key) == 0 {
			job.Destination.Key = append(job.Destination.Key, c.Field)
		}
	}
	return job, nil
}
