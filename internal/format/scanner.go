package format

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"runtime"
	"slices"
	"strings"
	"sync"

	"datastash/internal/base/diag"
	"datastash/internal/base/mem"
	"datastash/internal/format/csv"
	"datastash/internal/format/schema"
	"datastash/plugin"
)

// Block is some whole records. Its text lives until the visitor returns.
type Block struct {
	Text string
	// Ends holds the offset after each record.
	Ends []int32
	// Line is the number of lines before the block, and Offset of bytes.
	Line, Offset int64
	// Last is set if no text follows.
	Last bool
	// Tidy is set if no bare cell holds a quote.
	Tidy bool
	// Numbers, if a RowScanner has set it, has an element for each cell of the block's rows, which are all
	// loaded and of one width. It goes by the decimal mark of the table's Description.
	Numbers []schema.Packed

	data    string // Text, and what was read after it
	ahead   int
	lineEnd string
	lines   int

	// index numbers the blocks of a pass, and entry is the block's state in order.
	index int
	entry entryState
	order *entryOrder
}

// skipLineEnd drops a first record that only ends the line before the block.
func (b *Block) skipLineEnd() {
	size := b.Ends[0]
	if strings.Trim(b.Text[:size], "\r\n") != "" {
		return
	}
	b.Text, b.data, b.Offset, b.Line, b.lines = b.Text[size:], b.data[size:], b.Offset+int64(size), b.Line+1, b.lines-1
	b.Ends = slices.Delete(b.Ends, 0, 1)
	for i := range b.Ends {
		b.Ends[i] -= size
	}
}

// Ahead returns Scanner.Ahead bytes from an offset of Text on, or less if that
// is the whole rest of the file.
func (b *Block) Ahead(offset int) (text string, whole bool) {
	if text = b.data[offset:]; len(text) >= b.ahead {
		return text[:b.ahead], false
	}
	return text, b.Last
}

// Start returns the mark before the block.
func (b *Block) Start() plugin.Mark { return plugin.Mark{Offset: b.Offset, Line: b.Line} }

// Bytes returns Text, which must not be changed.
func (b *Block) Bytes() []byte { return mem.Bytes(b.Text) }

// Records yields each record, with its line end, and the number of its first line.
func (b *Block) Records() iter.Seq2[int64, string] {
	return func(yield func(int64, string) bool) {
		line, start := b.Line+1, int32(0)
		// The last record of a file may have no line end.
		oneLineEach := b.lines == len(b.Ends) && strings.HasSuffix(b.Text, b.lineEnd)
		for _, end := range b.Ends {
			record := b.Text[start:end]
			if !yield(line, record) {
				return
			}
			if start = end; oneLineEach {
				line++
			} else {
				line += int64(strings.Count(record, b.lineEnd))
			}
		}
	}
}

// TooLongError is a record over plugin.MaxRecord.
type TooLongError struct{ Line int64 }

func (e *TooLongError) Error() string {
	return fmt.Sprintf("line %d is longer than %d MB, which is the limit", e.Line, plugin.MaxRecord>>20)
}

// Scanner makes one parallel pass over a text, for work whose parts can be
// merged afterwards, such as checking it or inferring its types.
type Scanner struct {
	Cutter plugin.Cutter
	// LineEnd is empty for LF.
	LineEnd string
	// Line is the number of lines before the text, and Offset of bytes.
	Line, Offset int64
	// BlockSize is about how much a visitor gets at a time. The default is 128 KB.
	BlockSize int
	// Ahead is how far visitors may look past a record. The records that end
	// closer than that to the file's end all come in the last block.
	Ahead int

	mu         sync.Mutex
	rest       []byte // read, but not yet a whole record
	err        error  // io.EOF after the last block
	blockCount int
	order      entryOrder
}

// Scan gives each block of r to one of the visitors. Each visitor runs on a
// goroutine of its own and gets its blocks in file order. The first error ends the pass.
// A panic in a visitor or in r is returned as a *diag.PanicError.
func (s *Scanner) Scan(ctx context.Context, r io.Reader, visitors ...func(*Block) error) error {
	var group sync.WaitGroup
	s.order.changed.L = &s.order.mu
	for i, visit := range visitors {
		start := group.Go
		if i == len(visitors)-1 {
			start = func(f func()) { f() }
		}
		start(func() {
			if err := diag.CatchPanic(func() error { return s.visitBlocks(ctx, r, visit) }); err != nil {
				s.fail(err)
			}
		})
	}
	group.Wait()
	if s.err == io.EOF {
		return nil
	}
	return s.err
}

// visitBlocks is one visitor's loop. Visitors take turns to read, so a block is
// still in the cache of the core that works on it.
func (s *Scanner) visitBlocks(ctx context.Context, r io.Reader, visit func(*Block) error) error {
	block := Block{order: &s.order, index: -1}
	buffer := buffers.Get().(*[]byte)
	defer func() {
		block.leave()
		*buffer = mem.Recycle(*buffer)
		buffers.Put(buffer)
	}()
	for s.next(r, &block, buffer) {
		if err := cmp.Or(ctx.Err(), visit(&block)); err != nil {
			return err
		}
		block.leave()
	}
	return nil
}

// buffers spares a run over many small files a new buffer for each.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

func (s *Scanner) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil || s.err == io.EOF {
		s.err = err
	}
}

// lock spins before it blocks. With long records, a visit takes less time than waking
// a thread does, so a visitor that blocks would leave all the work to another.
func (s *Scanner) lock() {
	for range 1000 {
		if s.mu.TryLock() {
			return
		}
		runtime.Gosched()
	}
	s.mu.Lock()
}

// next fills a visitor's block, whose text is in buffer.
func (s *Scanner) next(r io.Reader, b *Block, buffer *[]byte) bool {
	s.lock()
	defer s.mu.Unlock()
	size, most := cmp.Or(s.BlockSize, 128<<10), plugin.MaxRecord+csv.LookAhead+s.Ahead
	if cap(*buffer) > 8*size {
		*buffer = nil // it grew for one long record
	}
	data := append(mem.Recycle(*buffer), s.rest...)
	defer func() { *buffer = data }()
	for b.Ends = b.Ends[:0]; len(b.Ends) == 0; {
		if len(data) > most {
			s.err = &TooLongError{s.Line + 1}
		}
		if s.err != nil {
			return false
		}
		// Doubling keeps the time for a long record in step with its length.
		data, s.err = fill(r, data, min(max(size, len(data)), most+1-len(data)))
		b.data, b.Last, b.ahead = mem.String(data), s.err == io.EOF, s.Ahead
		usable := len(data)
		if s.err == nil {
			usable = max(usable-s.Ahead, 0)
		}
		if cutter, isCSV := s.Cutter.(*csv.Cutter); isCSV {
			b.Ends, b.Tidy = cutter.CutTidy(b.Ends, b.data[:usable], b.Last)
		} else {
			b.Ends = s.Cutter.Cut(b.Ends, b.data[:usable], b.Last)
		}
	}
	if b.Ends[0] > plugin.MaxRecord {
		s.err = &TooLongError{s.Line + 1}
		return false
	}
	end := b.Ends[len(b.Ends)-1]
	s.rest = append(s.rest[:0], data[end:]...)
	b.Text, b.Line, b.Offset, b.lineEnd = b.data[:end], s.Line, s.Offset, cmp.Or(s.LineEnd, "\n")
	b.lines = strings.Count(b.Text, b.lineEnd)
	s.Line += int64(b.lines)
	s.Offset += int64(end)
	b.index = s.blockCount
	s.blockCount++
	return true
}

// fill appends n bytes to data. Unlike io.ReadFull, it keeps the end of r
// apart from an r that is cut short.
func fill(r io.Reader, data []byte, n int) (_ []byte, err error) {
	data = slices.Grow(data, n)
	for want := len(data) + n; len(data) < want && err == nil; {
		n, err = r.Read(data[len(data):want])
		data = data[:len(data)+n]
	}
	return data, err
}
