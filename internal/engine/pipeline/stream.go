package pipeline

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"datastash/internal/base/mem"
	"datastash/internal/base/quota"
	"datastash/internal/config/headerfilter"
	"datastash/internal/storage/charset"
	"datastash/internal/storage/state"
	"datastash/plugin"
)

const (
	// sampleTimeout is how long a short prefix waits for more rows before a probe.
	sampleTimeout = 50 * time.Millisecond
	// quoteTimeout is how long an open quote may delay the valid rows after it.
	quoteTimeout = 3 * time.Second
	// maxProbeBytes is the maximum size of a header with line breaks.
	maxProbeBytes = 8<<20 + blockSize
	// shortPrefixLines is how many lines may be too few to show that a config does not fit.
	shortPrefixLines = 20
)

// stream cuts a source's bytes into blocks.
type stream struct {
	*runner
	config  plugin.StreamConfig
	decoder decoder
	// enqueueToDisk, if set, takes the blocks instead of the limiter, and rowSource is
	// their source if they are a table's.
	enqueueToDisk func(plugin.Block) error
	rowSource     *plugin.Source

	mu sync.Mutex // a timer may flush while the input waits in a read
	sourceContext
	cutter plugin.Cutter
	// buffer[start:] is the text from mark on, which is not yet sent.
	buffer []byte
	start  int
	mark   plugin.Mark
	ends   []int32
	// retryAt is how much text to wait for, after a long span without a record.
	retryAt int
	// lineReader is a header filter that the lines may reach.
	lineReader headerfilter.Spec
	// unprobed is how many more records may pass before the source is known to be no table.
	unprobed int
	// prefix is the text from prefixMark to mark, while the table is known from few rows.
	prefix          []byte
	prefixMark      plugin.Mark
	skipping        bool
	blockBoundaries []int64
	timer           *time.Timer
	outcome         *plugin.Outcome
	err             error
}

// flushMode says how much of the buffered text must be sent.
type flushMode int

const (
	flushFullBlocks      flushMode = iota // more is coming: whole blocks
	flushCompleteRecords                  // every complete record
	flushOnIdle                           // also a record that only waits for the line after it
	flushAll                              // everything
)

func (s *sink) Stream(config plugin.StreamConfig) (plugin.Stream, error) {
	st, err := s.newStream(config)
	if err != nil {
		return nil, err
	}
	s.progress.retractRows(config.Again)
	return st, nil
}

func (s *sink) newStream(config plugin.StreamConfig) (*stream, error) {
	enc, err := charset.Lookup(config.Codec.Charset)
	if err != nil {
		return nil, err
	}
	config.MaxRecord = min(cmp.Or(config.MaxRecord, plugin.MaxRecord), plugin.MaxRecord)
	st := &stream{
		runner: s.runner, config: config, outcome: new(plugin.Outcome),
		decoder:       decoder{Decoder: charset.NewDecoder(enc)},
		sourceContext: sourceContext{input: s.input, source: config.Source, codec: config.Codec, delimiter: cmp.Or(config.Delimiter, config.Codec.Delimiter, "\n")},
	}
	st.cutter, st.rowBytes = st.newCutter(), config.RowBytes
	st.isResent, st.lineReader = config.Again > 0, s.findLineReader(config)
	if st.lineReader != nil {
		st.unprobed = headerfilter.SampleRows
	}
	if config.Table || st.unprobed > 0 {
		st.headers = &headers{resumed: config.From.Offset > 0}
	}
	if store, ok := config.Store.(*state.Store); ok {
		_ = json.Unmarshal(store.Get(boundariesKey(config.Source)), &st.blockBoundaries) // there are none after a clean stop
	}
	return st, nil
}

func (s *stream) bufferedText() string { return mem.String(s.buffer[s.start:]) }

func (s *stream) ReadFrom(r io.Reader) (int64, error) { return s.read(r, false) }

func (s *stream) Skip(r io.Reader) error {
	s.mu.Lock()
	if s.skipping = true; s.headers != nil {
		s.headers.resumed = true
	}
	s.mu.Unlock()
	_, err := s.read(r, false)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.skipping = false
	return err
}

func (s *stream) read(r io.Reader, last bool) (total int64, err error) {
	pooled := buffers.Get().(*[]byte)
	s.mu.Lock()
	defer func() {
		*pooled, s.buffer, s.start = s.buffer[:0], slices.Clone(s.buffer[s.start:]), 0
		s.mu.Unlock()
		if cap(*pooled) <= 4*blockSize {
			buffers.Put(pooled)
		}
	}()
	s.buffer, s.start = append(slices.Grow(*pooled, blockSize), s.bufferedText()...), 0
	lease, _ := r.(*quota.Lease)
	for s.err == nil {
		if err := s.seek(r); err != nil {
			return total, err
		}
		var freeSpace []byte
		if lease == nil {
			freeSpace = s.growBuffer()
		} else {
			freeSpace = s.growLeasedBuffer(lease)
		}
		n, err := s.readUnlocked(r, freeSpace, last)
		s.buffer, total = s.buffer[:len(s.buffer)+n], total+int64(n)
		switch {
		case err == io.EOF:
			return total, s.flush(flushCompleteRecords)
		case err == quota.ErrStalled:
			if s.flush(flushCompleteRecords) == nil && !s.fitsUncharged() {
				s.discardIncompleteLine()
				return total, err
			}
		case err != nil && s.Repeatable:
			return total, err
		case err != nil:
			return total, cmp.Or(s.flush(flushCompleteRecords), err)
		case lease != nil && lease.IsCharged() && s.completesLine(n):
			s.retryAt = 0
			_ = s.flush(flushFullBlocks) // kept in s.err
		default:
			_ = s.flush(flushFullBlocks) // kept in s.err
		}
	}
	return total, s.err
}

// readUnlocked releases mu during a read, and holds it again even after a panic.
func (s *stream) readUnlocked(r io.Reader, freeSpace []byte, last bool) (int, error) {
	s.mu.Unlock()
	defer s.mu.Lock()
	return s.decoder.read(r, freeSpace, last)
}

// growBuffer returns the free end of the buffer, which only the reader touches.
func (s *stream) growBuffer() []byte {
	s.compactBuffer()
	readSize := blockSize - len(s.buffer)
	if readSize < blockSize/8 {
		readSize = max(blockSize, len(s.buffer)/2)
	}
	s.buffer = slices.Grow(s.buffer, readSize)
	return s.buffer[len(s.buffer):][:readSize]
}

// seek jumps to where the stream resumes, once its prefix has been seen.
func (s *stream) seek(r io.Reader) error {
	seeker, ok := r.(io.Seeker)
	ahead := s.config.From.Offset - s.mark.Offset - int64(len(s.bufferedText()))
	if !ok || ahead <= 0 || !s.decoder.IsPassThrough() || s.unprobed > 0 {
		return nil
	}
	_, err := seeker.Seek(ahead, io.SeekCurrent)
	s.buffer, s.start, s.mark, s.prefix = s.buffer[:0], 0, s.config.From, nil
	return err
}

// flush sends what mode requires, and sets a timer if more may be due later.
func (s *stream) flush(mode flushMode) error {
	if s.err == nil && (mode > flushFullBlocks || len(s.bufferedText()) >= s.retryAt) {
		s.err = s.cut(mode)
	}
	if s.timer != nil {
		s.timer.Stop()
	}
	wait, next := sampleTimeout, flushCompleteRecords
	switch held := s.bufferedText(); {
	case s.err != nil || held == "" || mode >= flushOnIdle || s.Repeatable:
		return s.err
	case mode == flushFullBlocks && (s.unprobed > 0 || s.retryAt > 0 || s.batchRows > 1):
	case !strings.Contains(held, s.delimiter) && s.unprobed == 0:
		return nil
	case s.table != nil:
		wait, next = quoteTimeout, flushOnIdle
	case s.codec.FlushAfter > 0:
		wait, next = s.codec.FlushAfter, flushOnIdle
	default:
		return nil
	}
	var timer *time.Timer
	timer = time.AfterFunc(wait, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.timer == timer && s.callRecovering("a stream's timer", func() error { return s.flush(next) }) != nil && s.config.Table {
			s.fail(s.err) // the input may be waiting in a read for ever
		}
	})
	s.timer = timer
	return nil
}

func (s *stream) cut(mode flushMode) error {
	if s.unprobed > 0 {
		if mode == flushFullBlocks && len(s.bufferedText()) < blockSize && strings.Count(s.bufferedText(), s.delimiter) <= headerfilter.SampleRows {
			return nil
		}
		if wait, err := s.findTable(mode == flushAll); wait || err != nil {
			s.retryAt = 2 * len(s.bufferedText())
			return err
		}
	} else if s.prefix != nil && strings.Contains(s.bufferedText(), s.delimiter) {
		if err := s.probeAgain(mode == flushAll); err != nil {
			return err
		}
	}
	s.skipToCheckpoint()
	text := s.bufferedText()
	if mode == flushOnIdle {
		text = s.selectOverdueLines(text)
	}
	s.ends = s.cutter.Cut(s.ends[:0], text, mode >= flushOnIdle)
	if s.retryAt = 0; len(s.ends) == 0 && len(text) > blockSize {
		s.retryAt = min(len(text)*3/2, s.config.MaxRecord+1)
	}
	if err := s.send(mode); err != nil {
		return err
	}
	if len(s.ends) == 0 && len(text) > s.config.MaxRecord+len(s.delimiter) {
		return newTooLongError(s.source, s.mark.Line, s.config.MaxRecord)
	}
	return nil
}

// findTable probes the buffered text. wait says that no record of it has
// shown what the source is, so one may yet be the start of the header.
func (s *stream) findTable(final bool) (wait bool, err error) {
	text := s.bufferedText()
	if s.mark.Offset == 0 && s.delimiter == "\n" {
		s.delimiter = s.lineReader.DetectLineEnd(text)
	}
	var passed int
	if s.table, passed, err = s.probe(s.sourceContext, text, s.mark, final); s.table != nil {
		s.cutter, s.unprobed = s.table.dialect.NewCutter(s.delimiter, s.table.width), 0
		if s.isShort(text) {
			s.prefix, s.prefixMark = []byte{}, s.mark
		}
		return false, nil
	}
	s.delimiter, s.unprobed = string(s.cutter.(plugin.LineCutter)), max(s.unprobed-passed, 0)
	return passed == 0 && !final && len(text) < maxProbeBytes, err
}

func (s *stream) isShort(text string) bool {
	return len(text) < blockSize && strings.Count(text, s.delimiter) <= shortPrefixLines
}

// probeAgain repeats the probe on a prefix that arrives incrementally.
func (s *stream) probeAgain(final bool) error {
	text := string(s.prefix) + s.bufferedText()
	t, _, err := s.probe(s.sourceContext, text, s.prefixMark, final)
	if t != nil {
		s.table, s.cutter = t, t.dialect.NewCutter(s.delimiter, t.width)
		s.rowSource = nil // it holds the previous header
	}
	if !s.isShort(text) {
		s.prefix = nil
	}
	return err
}

// consume skips n bytes of the buffered text.
func (s *stream) consume(n int) {
	if s.prefix != nil {
		s.prefix = append(s.prefix, s.bufferedText()[:n]...)
	}
	s.start += n
}

// skipToCheckpoint drops the text that an earlier run delivered.
func (s *stream) skipToCheckpoint() {
	from := s.config.From
	if ahead := from.Offset - s.mark.Offset; ahead > 0 && ahead <= int64(len(s.bufferedText())) {
		s.consume(int(ahead))
		s.mark = from
	}
	if s.mark.Unended {
		for _, end := range []string{"\r" + s.delimiter, s.delimiter} {
			if s.mark.Unended && strings.HasPrefix(s.bufferedText(), end) {
				s.advance(len(end))
			}
		}
	}
}

func (s *stream) advance(n int) {
	text := s.bufferedText()[:n]
	s.mark = plugin.Mark{Offset: s.mark.Offset + int64(n), Line: s.mark.Line + s.countLines(text), Unended: !strings.HasSuffix(text, s.delimiter)}
	s.consume(n)
}

// selectOverdueLines returns the whole lines of an idle stream that should wait no longer.
func (s *stream) selectOverdueLines(text string) string {
	end := strings.LastIndex(text, s.delimiter)
	if end < 0 {
		return ""
	}
	if s.table != nil {
		// The quote is a stray one only if whole rows follow it.
		lines := strings.Split(text[:end], s.delimiter)
		if len(lines) < 2 || !s.table.dialect.IsWholeRow(lines[len(lines)-1], max(s.table.width, 2)) {
			return ""
		}
	}
	return text[:end+len(s.delimiter)]
}

func (s *stream) Mark() plugin.Mark {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mark.Offset < s.config.From.Offset {
		return s.config.From
	}
	return s.mark
}

func (s *stream) Held() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.bufferedText()) + len(s.decoder.raw)
}

func (s *stream) Close(done func(plugin.Outcome)) error {
	if len(s.decoder.raw) > 0 {
		if _, err := s.read(strings.NewReader(""), true); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.flush(flushAll); err != nil || done == nil {
		return err
	}
	if s.enqueueToDisk != nil {
		return s.enqueueToDisk(plugin.Block{Done: done})
	}
	task, err := s.newFilledTask(s.sourceContext, nil, nil, 0)
	if err != nil {
		return err
	}
	if s.mark.Offset < s.config.From.Offset {
		s.mark = s.config.From
	}
	return s.submit(task, done)
}

func (s *stream) Abandon() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buffer, s.start, s.timer = nil, 0, nil
}
