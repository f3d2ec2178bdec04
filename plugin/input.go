package plugin

import (
	"context"
	"crypto/rand"
	"io"

	"datastash/event"
)

// MaxRecord is the size of the largest record, in bytes.
const MaxRecord = 64 << 20

// Input reads records and hands them to a Sink. One that is an Opener is
// opened before any input runs.
type Input interface {
	// Run returns at the end of the data, or soon after ctx ends; what it has
	// sent is then still delivered. An error ends the run.
	Run(ctx context.Context, sink Sink) error
}

// InputTraits tell the planner what it cannot see. An Input gives them with a
// method Traits.
type InputTraits struct {
	// Finite inputs end by themselves.
	Finite bool
	// Reads reports whether the input would read the file at an absolute path.
	Reads func(path string) bool
	// Paths are the globs behind Reads. They name the pipeline's lock.
	Paths []string
	// Volatile inputs cannot read a record again, so queue.type: persisted
	// puts their blocks on disk.
	Volatile bool
	// ReadsStdin is set by an input that cannot be started again, since it consumes standard input.
	ReadsStdin bool
	// ReadsWholeFiles is set by an input that starts its streams with OpenStream,
	// and closes each at the end of a file.
	ReadsWholeFiles bool
	// Address is set by an input that other pipelines send to.
	Address string
	// ResumeKey is set by an input that resumes from progress that its destination
	// stores. It is the same for each run of one load, whose rejects then appear once.
	ResumeKey string
}

// Sink is the runner as an input sees it. It is safe for concurrent use.
// Its errors mean that the run has failed: return them.
type Sink interface {
	// Send copies a block and queues it. It waits while the pipeline is full.
	Send(block Block) error
	// Stream starts a byte stream, which the runner decodes and cuts.
	Stream(config StreamConfig) (Stream, error)
	// Drain waits until all that was sent before is delivered.
	Drain() error
	// Expect adds to the bytes that the progress bar counts up to.
	Expect(bytes int64)
	// Advance adds to the bytes that the progress bar shows as read.
	Advance(bytes int64)
}

// Source is where records come from: a file, a connection, a queue. It must
// not change once it has been sent.
type Source struct {
	// File is set for a file, which has a header of its own.
	File bool
	// Table is set if the records are the rows of a table, which a failed filter rejects.
	Table bool
	// Name is how the user knows it, without secrets.
	Name string
	// ID and a record's offset identify the record for idempotency keys. An
	// input that can resume stores it with its position; any other takes NewID.
	ID string
	// Fields are set on each event that lacks them, such as host.
	Fields []SourceField
	// Columns, if set, are noted with each row that is set aside.
	Columns []string
	// Replay is set if the records come from a rejects file.
	Replay *Replay
}

// SourceField is a field that a Source gives its events.
type SourceField struct {
	Path  *event.Path
	Value event.Value
}

// Replay is what a rejects file remembers of its rows' first run.
type Replay struct {
	// Table is set for the rows of a CSV file, whose header is Source.Columns.
	// Width is the number of cells that a row had to have, if any.
	Table bool `json:"Table"`
	Width int  `json:"Width"`
	// Dialect is what the csv filter detected in that file, in the filter's own encoding.
	Dialect string `json:"Dialect,omitempty"`
	// Type and Tags are those of the first run's input.
	Type string   `json:"Type"`
	Tags []string `json:"Tags"`
	// Output is the id of the only output that is to get the rows, if any.
	Output string `json:"Output"`
	// Sibling, unless negative, is the only one of a record's events to get there.
	Sibling int `json:"Sibling"`
}

// NewID returns a random Source.ID.
func NewID() string { return rand.Text() }

// Block is some whole records of one source, in UTF-8. A record that is not
// valid UTF-8 is set aside.
type Block struct {
	Source *Source
	Codec  *Codec
	Data   []byte
	// Ends holds the offset after each record. Nil means that Data, unless it
	// is empty, is one record.
	Ends []int32
	// Delimiter is trimmed from each record that ends in it.
	Delimiter string
	// Offset is where Data starts in the source. Blocks of one Source.ID must
	// not overlap. Line is the number of lines before it.
	Offset, Line int64
	// Numbered says that Offset counts records, not bytes.
	Numbered bool
	// Position is saved once the block is delivered.
	Position Position
	// Done, if set, is called exactly once, in input order, unless Send fails.
	// It is where a sender gets its answer. It must not wait.
	Done func(Outcome)
}

// Outcome is what became of a block.
type Outcome struct {
	// Err is nil if each row was delivered, dropped or set aside. Otherwise the
	// run has failed, and the sender must keep the rows.
	Err error
	// SetAside holds the reason for each row that went to the rejects file.
	SetAside []string
}

// Position is where an input resumes. The zero Position saves nothing, and a
// nil Value deletes the key.
type Position struct {
	Store Positions
	Key   string
	Value []byte // JSON
}

// Positions is a store that survives a crash. It is safe for concurrent use.
type Positions interface {
	// All returns the saved values by key.
	All() map[string][]byte
	// Put saves a JSON value at once; nil deletes the key.
	Put(key string, value []byte) error
	// Durable is false if nothing is kept for the next run.
	Durable() bool
}

// StreamConfig describes a stream.
type StreamConfig struct {
	Source *Source
	Codec  *Codec
	// Delimiter, if set, overrides the codec's.
	Delimiter string
	// Table lets the stream be read as a CSV table; files and stdin set it.
	Table bool
	// MaxRecord, if set, lowers the size of the largest record.
	MaxRecord int
	// RowBytes, if set, is what even a short record takes once it is encoded.
	RowBytes int
	// From is where to resume. The stream must still be given the source from
	// its first byte; ReadFrom seeks ahead as soon as it can.
	From Mark
	// Again, if set, says that the run has been given this text before, and that
	// an output then rolled back so many rows. Only the rows that are written count anew.
	Again int64
	// Store, Key and Position, if set, save each block's end once it is delivered.
	Store    Positions
	Key      string
	Position func(Mark) []byte
}

// Mark is a place between two records.
type Mark struct {
	// Offset counts bytes of text: UTF-8, without a byte order mark.
	Offset int64 `json:"offset"`
	// Line is the number of lines before it.
	Line int64 `json:"line"`
	// Unended says that the record before it had no delimiter yet.
	Unended bool `json:"unended,omitempty"`
}

// Stream takes a source's bytes and sends them on as blocks. An error is
// final for the stream: a record is too long, the table cannot be read, or the
// run has failed.
type Stream interface {
	// ReadFrom reads until r ends or fails, and sends each record that is then
	// complete. It may be called again when there is more. It seeks only if r
	// is an io.Seeker.
	io.ReaderFrom
	// Skip is ReadFrom for records that are to be passed over.
	Skip(r io.Reader) error
	// Mark is the place after the last record that was sent or passed over.
	Mark() Mark
	// Held is the number of bytes that wait for the end of their record.
	Held() int
	// Close sends what is held, as the end of the source. done, unless nil, is
	// called as for a Block, with the outcome of the whole stream. Should the
	// source grow after all, ReadFrom may go on.
	Close(done func(Outcome)) error
	// Abandon forgets what is held, because it will be read again.
	Abandon()
}
