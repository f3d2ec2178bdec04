package plugin

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"io/fs"
	"sync/atomic"

	"datastash/event"
)

// Output delivers events in two halves: its encoders turn them into bytes on
// all workers at once, and Write takes the bytes in input order.
//
// An Output that is an Opener is opened before any input runs. One that is an
// io.Closer is closed at the end, even if it was never opened.
type Output interface {
	// Encoder returns an encoder for one worker.
	Encoder() Encoder
	// Write returns once each row is delivered or refused with Chunk.Refuse.
	// An error ends the run, and no position advances. Calls never overlap.
	// ctx ends only if the run is given up.
	Write(ctx context.Context, d *Delivery) error
}

// Opener is an Input or Output that has something to do before the first row.
type Opener interface {
	Open(ctx context.Context) error
}

// Finisher is an Output with something to do only after a run without error,
// such as giving a finished file its name.
type Finisher interface {
	Finish(ctx context.Context) error
}

// Stager is an Output whose Write may return before the rows are in the
// destination. If the run fails, its staged rows do not count as written.
type Stager interface {
	// HasStagedRows is called after Write. False means that all rows so far are
	// in the destination.
	HasStagedRows() bool
}

// Flusher is an Output whose Write may return before the rows are committed, for
// an input that can read them again.
type Flusher interface {
	// Flush commits the rows so far. It, and Write, may return a *RewindError.
	Flush(ctx context.Context) error
}

// RewindError says that a Flusher has rolled rows back. Until Flush, each Write
// discards its rows and returns another RewindError for them.
type RewindError struct {
	// From is the mark before the first of the rows.
	From     Mark
	RowCount int64
	// Err, if set, is why they must not be sent again.
	Err error
}

func (e *RewindError) Error() string { return "the destination rolled back uncommitted rows" }

// OutputTraits tell the planner what it cannot see. An Output gives them with
// a method Traits.
type OutputTraits struct {
	// BatchRows is set by an output that waits for a peer: the most rows in one
	// request. Blocks then hold a multiple of it, and no more than can be
	// delivered in about a second. After a crash, a block that was under way is
	// cut the same again, so a batch cut from one chunk has the same rows.
	BatchRows int
	// Parallel is how many such requests may be under way.
	Parallel int
	// Blocks is the least number of blocks that may be under way, for an output
	// whose every Write has a fixed cost. A delivery holds up to half of them.
	Blocks int
	// Fields, if set, are the only ones that it writes.
	Fields []*event.Path
	// Path is the absolute path of the file that it writes, with * for each
	// placeholder, so that a config that would read its own output is refused.
	Path string
	// WritesStdout is set by an output that writes to standard output.
	WritesStdout bool
	// SendTo holds the addresses of the pipelines that it sends to.
	SendTo []string
}

// Encoder is the parallel half of an output.
type Encoder interface {
	// Encode appends one event to c.Data. It must not change the event. An
	// error sets the row aside, and takes back what was appended.
	Encode(c *Chunk, e *event.Event) error
}

// Sealer is an Encoder that works on a whole chunk after its last event, still
// on the worker; for example to compress it.
type Sealer interface {
	Seal(c *Chunk)
}

// EncoderFunc is an Encoder.
type EncoderFunc func(c *Chunk, e *event.Event) error

// Encode calls f.
func (f EncoderFunc) Encode(c *Chunk, e *event.Event) error { return f(c, e) }

// Delivery is the chunks that are ready, in input order. None is empty. Their
// memory is recycled after the rows are committed.
type Delivery struct {
	Chunks []*Chunk
	// Append adds data, which must stay as it is, to a file. It happens together
	// with saving the inputs' positions, so that after a crash the file holds
	// each row exactly once.
	Append func(file File, data []byte)
	// SaveRefusals puts the rows refused so far in the rejects file. An output
	// that stores its own progress calls it before it commits, since after a
	// crash those rows would not come again.
	SaveRefusals func() error
	// AfterRejects says that rows among the chunks' are in the rejects file.
	// An output that stores its own progress must then commit before Write returns.
	AfterRejects bool
	// Later returns the chunks that are ready for the next Writes, in order.
	// Their rows may be sent or refused ahead of time, and will still come.
	Later func() []*Chunk
	// LaterThan is Later from a chunk of this delivery or of Later on. If it has
	// none, the inputs may read one more block.
	LaterThan func(last *Chunk) []*Chunk
}

// File is a file that rows are appended to. Missing folders are created.
type File struct {
	Path string
	// Mode and DirMode are for a new file and new folders; 0 is the default.
	Mode, DirMode fs.FileMode
	// Header is written first if the file is new or empty.
	Header string
	// Mixed lets the rows go under another Header, which otherwise stops the run.
	Mixed bool
}

// Chunk is the events of one block, encoded for one output.
type Chunk struct {
	Data []byte
	Rows []Row
	// Route is where the current row goes: a URL, a path, a key. See SetRoute.
	Route string

	Source *Source
	// Position is the block's; End is the Mark after it. A transactional output
	// stores End.Offset under Source.ID with the rows, and after a crash skips
	// the rows before it.
	Position Position
	End      Mark
	// Output is the output's Env.ID.
	Output string
	// Lines, if set, serves FindLine.
	Lines interface{ FindLine(record int) int64 }

	refused uint32 // not an atomic.Bool, since chunks are copied
}

// Row is one encoded event.
type Row struct {
	// Offset and Record place the event's record in its source and its block.
	Offset int64
	Record int32
	// Sibling numbers the events of one record from 0.
	Sibling int32
	// End is the offset in Chunk.Data after the row.
	End   int
	Route string
	// Refusal is why the destination did not take the row.
	Refusal string
	// EscapedFormulas is the row's number of CSV cells with a leading apostrophe added.
	EscapedFormulas int
}

// SetRoute sets Route to a copy of route, without allocating if it is the
// same as for the row before.
func (c *Chunk) SetRoute(route []byte) {
	if c.Route != string(route) {
		c.Route = string(route)
	}
}

// Bytes returns the data of the rows from first up to end.
func (c *Chunk) Bytes(first, end int) []byte {
	if first == 0 {
		return c.Data[:c.Rows[end-1].End]
	}
	return c.Data[c.Rows[first-1].End:c.Rows[end-1].End]
}

// FindLine returns the line, from 1, on which a row's record starts in its source, or 0
// if that is not known. Call it during Write.
func (c *Chunk) FindLine(row int) int64 {
	if c.Lines == nil {
		return 0
	}
	return c.Lines.FindLine(int(c.Rows[row].Record))
}

// Refuse sets a row aside. Different rows may be refused at once.
func (c *Chunk) Refuse(row int, reason string) {
	c.Rows[row].Refusal = reason
	atomic.StoreUint32(&c.refused, 1)
}

// Refused reports whether any row was refused.
func (c *Chunk) Refused() bool { return atomic.LoadUint32(&c.refused) != 0 }

// AppendKey writes an idempotency key, 32 hex digits, for the rows from first
// up to end. It is the same whenever those rows are sent again to this output,
// and differs for any other rows, equal ones too.
func (c *Chunk) AppendKey(dst []byte, first, end int) []byte {
	text := append(append(append(make([]byte, 0, 128), c.Source.ID...), 0), c.Output...)
	for _, row := range c.Rows[first:end] {
		text = binary.BigEndian.AppendUint64(text, uint64(row.Offset))
		text = binary.BigEndian.AppendUint32(text, uint32(row.Sibling))
	}
	sum := sha256.Sum256(text)
	return hex.AppendEncode(dst, sum[:16])
}
