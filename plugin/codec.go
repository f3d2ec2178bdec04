package plugin

import (
	"context"
	"strings"
	"time"

	"datastash/event"
)

// Codec turns text into events, events into text, or both. An input or output
// gets one by declaring an option of type *Codec; one that cannot go the
// needed way is refused at load.
type Codec struct {
	// Name and Config, the codec as it was written, are filled in by the runner.
	Name, Config string
	// Wrapper, if set, is JSON that says what an input has added to that codec.
	// A rejects file keeps it for a replay.
	Wrapper string

	// Charset is what the bytes are in; empty means UTF-8.
	Charset string
	// Delimiter ends a record in a stream; empty means a newline.
	Delimiter string
	// Lines says that even a whole message, such as an HTTP body, is cut into
	// records at the delimiter.
	Lines bool
	// NewCutter, if set, cuts each stream instead of the delimiter alone.
	NewCutter func(delimiter string) Cutter
	// FlushAfter, if set, is how long a silent stream may hold back the lines
	// of a record that its Cutter has not ended.
	FlushAfter time.Duration

	// Decode makes events of one record with b.NewEvent. It runs on all
	// workers at once.
	Decode func(b *event.Batch, record string)
	// NewDecoder, if set, is used instead of Decode. It makes one worker's function
	// that fills an event from a record, which has its delimiter and may be invalid UTF-8.
	NewDecoder func() func(e *event.Event, record string)
	// NewStream, if set, is used instead of Sink.Stream. The stream sends nothing
	// before its Close, so only an input with the trait ReadsWholeFiles takes the codec.
	NewStream func(ctx context.Context, sink Sink, config StreamConfig) Stream
	// WholeEvents says that the records are complete events, which get no @timestamp or @version.
	WholeEvents bool
	// Text says that Decode only puts the record in message.
	Text bool
	// Parser is set if Decode keeps the raw text beside the fields that it reads.
	Parser *Parser
	// NewFilter, if set, makes a worker's filter that finishes the decoding.
	NewFilter func() Filter

	// Encode appends an event. It runs on all workers at once.
	Encode func(dst []byte, e *event.Event) []byte
	// Header, if set, gives what goes before the first event of a destination.
	Header func(dst []byte, first *event.Event) []byte
	// OwnNames says that Header names the fields of its event. An event with
	// other fields than the first is then set aside.
	OwnNames bool
}

// OpenStream starts a stream of config, whose Codec may have NewStream.
func OpenStream(ctx context.Context, sink Sink, config StreamConfig) (Stream, error) {
	if config.Codec.NewStream != nil {
		return config.Codec.NewStream(ctx, sink, config), nil
	}
	return sink.Stream(config)
}

// Cutter finds the records in a stream's text, which starts at a record.
type Cutter interface {
	// Cut appends the offset after each complete record, delimiter included.
	// What is left over comes again, with more. If final, no more is to be
	// waited for, and all the text must be used.
	Cut(ends []int32, text string, final bool) []int32
}

// LineCutter cuts at a delimiter.
type LineCutter string

// Cut implements Cutter.
func (delimiter LineCutter) Cut(ends []int32, text string, final bool) []int32 {
	at := 0
	for {
		n := strings.Index(text[at:], string(delimiter))
		if n < 0 {
			break
		}
		at += n + len(delimiter)
		ends = append(ends, int32(at))
	}
	if final && at < len(text) {
		ends = append(ends, int32(len(text)))
	}
	return ends
}
