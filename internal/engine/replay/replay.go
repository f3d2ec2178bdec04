// Package replay turns the lines of a rejects file back into the rows they hold.
package replay

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"datastash/event"
	"datastash/internal/storage/charset"
	"datastash/internal/storage/rejects"
	"datastash/plugin"
)

// Sink is a plugin.Sink whose streams are rejects files.
type Sink struct {
	plugin.Sink
	// Codec, if set, replaces the one that each row was first read with.
	Codec    *plugin.Codec
	NewCodec func(config string) (*plugin.Codec, error)
	// Wrap adds to a codec what the row's input had added.
	Wrap func(codec *plugin.Codec, wrapper []byte) (*plugin.Codec, error)
	// Since, if set, passes over the rows that were set aside before it.
	Since time.Time

	codecs map[[2]string]*plugin.Codec
}

// Stream starts a rejects file.
func (s *Sink) Stream(config plugin.StreamConfig) (plugin.Stream, error) {
	return &stream{sink: s, config: config}, nil
}

func (s *Sink) codec(r rejects.Record) (codec *plugin.Codec, err error) {
	key := [2]string{r.Codec, string(r.Wrapper)}
	if codec = s.codecs[key]; codec != nil {
		return codec, nil
	}
	if codec = s.Codec; codec == nil {
		codec, err = s.NewCodec(cmp.Or(r.Codec, "plain"))
	}
	if err == nil && r.Wrapper != nil {
		codec, err = s.Wrap(codec, r.Wrapper)
	}
	if err != nil {
		return nil, err
	}
	if codec.NewStream != nil {
		return nil, fmt.Errorf("the row's file %s changes its column order, so the row cannot be read alone; correct the file and read it again", r.File)
	}
	if s.codecs == nil {
		s.codecs = map[[2]string]*plugin.Codec{}
	}
	s.codecs[key] = codec
	return codec, nil
}

type stream struct {
	sink    *Sink
	config  plugin.StreamConfig
	mark    plugin.Mark
	held    []byte
	scratch event.Batch
}

func (s *stream) ReadFrom(r io.Reader) (total int64, err error) {
	for lines := bufio.NewReaderSize(r, 64<<10); err == nil; {
		var line []byte
		line, err = lines.ReadBytes('\n')
		if s.held, total = append(s.held, line...), total+int64(len(line)); err == nil {
			err = s.send()
		}
	}
	if err == io.EOF {
		err = nil
	}
	return total, err
}

func (s *stream) Skip(io.Reader) error { panic("rejects files are read from their start") }
func (s *stream) Held() int            { return len(s.held) }
func (s *stream) Abandon()             { s.held = nil }

func (s *stream) Mark() plugin.Mark {
	if s.mark.Offset < s.config.From.Offset {
		return s.config.From
	}
	return s.mark
}

func (s *stream) Close(func(plugin.Outcome)) error { return s.send() }

// send replays the line that is held.
func (s *stream) send() error {
	line, start := s.held, s.mark
	s.held = s.held[:0]
	s.mark = plugin.Mark{Offset: start.Offset + int64(len(line)), Line: start.Line + int64(bytes.Count(line, []byte{'\n'}))}
	if line = bytes.TrimSpace(charset.TrimBOM(line)); len(line) == 0 || start.Offset < s.config.From.Offset {
		return nil
	}
	reject, err := rejects.Parse(line)
	if err == nil && reject.Time.Before(s.sink.Since) {
		return nil
	}
	block := plugin.Block{Offset: start.Offset, Numbered: true, Line: reject.Line - 1}
	if err == nil {
		err = s.fill(&block, reject)
	}
	if err != nil {
		return fmt.Errorf("%s:%d: %w", s.config.Source.Name, start.Line+1, err)
	}
	if s.config.Store != nil {
		block.Position = plugin.Position{Store: s.config.Store, Key: s.config.Key, Value: s.config.Position(s.mark)}
	}
	return s.sink.Send(block)
}

func (s *stream) fill(block *plugin.Block, r rejects.Record) (err error) {
	if block.Codec, err = s.sink.codec(r); err != nil {
		return err
	}
	// A row that was no valid text may be so in the charset of a mended codec.
	if block.Data = []byte(r.Raw); !utf8.Valid(block.Data) {
		if block.Data, err = charset.Decode(block.Data, block.Codec.Charset); err != nil {
			return err
		}
	}
	block.Ends = []int32{int32(len(block.Data))}
	block.Source = &plugin.Source{
		Name: r.File, ID: s.config.Source.ID, Columns: r.Columns,
		Replay: &plugin.Replay{Table: r.Table, Width: r.Width, Dialect: r.Dialect, Type: r.Type, Tags: r.Tags, Output: r.Output, Sibling: r.Sibling},
	}
	add := func(path string, v event.Value) {
		block.Source.Fields = append(block.Source.Fields, plugin.SourceField{Path: s.scratch.Path(path), Value: v})
	}
	s.scratch.Reset()
	for _, name := range slices.Sorted(maps.Keys(r.Fields)) {
		v, err := s.scratch.ParseJSON(string(r.Fields[name]))
		if err != nil {
			return err
		}
		add(name, v.Detach())
	}
	add("[@metadata][dead_letter_queue][reason]", event.String(r.Reason))
	add("[@metadata][dead_letter_queue][plugin_id]", event.String(r.Output))
	add("[@metadata][dead_letter_queue][entry_time]", event.Time(r.Time))
	return nil
}
