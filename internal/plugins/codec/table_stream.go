package codec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"datastash/internal/base/diag"
	"datastash/internal/engine/pipeline"
	"datastash/internal/format"
	"datastash/internal/format/csv/fieldmap"
	"datastash/internal/storage"
	"datastash/plugin"
)

// tableStream copies a source to disk, and at Close sends the rows of its table
// that follow config.From.
type tableStream struct {
	ctx     context.Context
	log     *slog.Logger
	options *format.Options
	sink    plugin.Sink
	config  plugin.StreamConfig

	// spool has all the bytes that were read, or is nil between Close and the next read.
	spool     *storage.Spooled
	byteCount int64
}

func (s *tableStream) ReadFrom(r io.Reader) (count int64, err error) {
	if s.spool == nil {
		if s.byteCount > 0 { // the source has grown, and its layout depends on its start
			seeker, ok := r.(io.Seeker)
			if !ok {
				return 0, errors.New("the table codec cannot read the source again")
			}
			if _, err := seeker.Seek(-s.byteCount, io.SeekCurrent); err != nil {
				return 0, err
			}
		}
		if s.spool, err = storage.NewSpool(); err != nil {
			return 0, err
		}
	}
	count, err = io.CopyBuffer(s.spool, r, make([]byte, 128<<10))
	s.byteCount = s.spool.Size
	return count, err
}

func (s *tableStream) Skip(r io.Reader) error {
	if _, err := s.ReadFrom(r); err != nil {
		return err
	}
	return s.readSource(func(s *tableStream, _ *storage.Object, _ *format.Format, _ format.Reader, summary *format.Summary) error {
		s.config.From = plugin.Mark{Offset: summary.To, Line: summary.Line}
		return nil
	})
}

func (s *tableStream) Mark() plugin.Mark { return s.config.From }

func (s *tableStream) Held() int {
	if s.spool == nil {
		return 0
	}
	return int(s.spool.Size)
}

func (s *tableStream) Abandon() {
	if s.spool != nil {
		s.spool.Close() // it is only a copy
		s.spool = nil
	}
}

func (s *tableStream) Close(done func(plugin.Outcome)) error {
	err := s.readSource((*tableStream).sendRows)
	if done != nil {
		done(plugin.Outcome{Err: cmp.Or(err, s.sink.Drain())})
	}
	return err
}

// readTable makes the first pass over the copy, calls use, and deletes the copy.
func (s *tableStream) readTable(use tableVisitor) error {
	if s.Held() == 0 {
		s.Abandon()
		return nil
	}
	object, err := storage.NewSpooledObject(s.ctx, s.config.Source.Name, s.options.Encoding, s.spool)
	s.spool = nil
	defer object.Close()
	if err != nil {
		return object.WrapError(err)
	}
	detected, reader, err := format.Open(s.ctx, object, s.options)
	if err != nil {
		return object.WrapError(err)
	}
	scan := format.ScanOptions{NewVisitor: func() format.Visitor { return s.logRepairs }}
	if s.options.Repair {
		scan.Workers = 1 // which logs them in order
	}
	summary, err := format.Scan(s.ctx, reader, object, scan)
	if err != nil {
		return object.WrapError(err)
	}
	return use(s, object, detected, reader, summary)
}

func (s *tableStream) logRepairs(b *format.Block, rows []format.Row) error {
	for i := 0; s.options.Repair && i < len(rows); i++ {
		if row := &rows[i]; row.Issue != nil && row.Issue.Action == format.Repaired && b.Offset+int64(row.Start) >= s.config.From.Offset {
			s.log.Info("repaired: "+row.Issue.Repair, "file", s.config.Source.Name, "line", row.Line)
		}
	}
	return nil
}

func (s *tableStream) sendRows(object *storage.Object, detected *format.Format, reader format.Reader, summary *format.Summary) (err error) {
	description, loader := reader.Describe(), s.sink.(pipeline.Loader)
	if description.HeaderError != "" {
		return &diag.Problem{
			Message: fmt.Sprintf("%s:%d: %s", object.Name, description.Header.Line+1, description.HeaderError),
			Hint:    fmt.Sprintf("correct the header, try repair => true, or number the columns with skip => %d header => false", description.Start.Line),
		}
	}
	for _, note := range summary.Notes { // without excerpts, which may hold hidden values
		s.log.Info(note.Text, "file", object.Name)
	}
	if description.IsEmpty {
		return nil
	}
	source := *s.config.Source
	source.Table, source.Columns = true, description.Keys()
	if err := fieldmap.CheckColumns(loader.FieldUsage(), source.Columns, object.Name); err != nil {
		return err
	}
	config := s.config
	config.Source, config.Codec, config.Delimiter, config.Table = &source, newRowCodec(detected.Name, reader), description.LineEnd, false
	if config.From.Offset < description.Start.Offset {
		config.From = description.Start
		loader.CountDropped(description.SkippedCount)
	}
	if config.From.Offset >= summary.To {
		return nil
	}
	s.sink.Expect(summary.To - config.From.Offset)
	s.config.From, err = loader.Load(s.ctx, config, format.NewBlockReader(reader, object, summary.To))
	return err
}
