package pipeline

import (
	"context"
	"strings"

	"datastash/internal/base/quota"
	"datastash/plugin"
)

// growLeasedBuffer returns the buffer's free space for one read from a network
// sender. It charges the buffer's capacity to lease, and waits if the budget is exhausted.
func (s *stream) growLeasedBuffer(lease *quota.Lease) []byte {
	s.compactBuffer()
	if !s.fitsUncharged() && (cap(s.buffer) < len(s.buffer)+blockSize || !lease.IsCharged()) {
		s.growChargedBuffer(lease)
	}
	readSize := blockSize - len(s.buffer)
	if readSize < blockSize/8 {
		readSize = blockSize
	}
	if s.fitsUncharged() {
		requiredSize := len(s.buffer) + readSize
		if cap(s.buffer) < requiredSize || cap(s.buffer) > quota.UnchargedBytes {
			s.reallocateBuffer((requiredSize + blockSize - 1) / blockSize * blockSize)
		}
		lease.Release()
	}
	return s.buffer[len(s.buffer):][:readSize]
}

// fitsUncharged reports whether the held text and one more read need no budget.
func (s *stream) fitsUncharged() bool { return len(s.bufferedText())+blockSize <= quota.UnchargedBytes }

// growChargedBuffer doubles the buffer. Only an incomplete record waits for that.
func (s *stream) growChargedBuffer(lease *quota.Lease) {
	maxSize := s.config.MaxRecord + 2*blockSize
	capacity := max(len(s.buffer)+blockSize, min(2*len(s.buffer), maxSize))
	if !lease.TryGrow(int64(capacity)) {
		_ = s.flush(flushCompleteRecords) // kept in s.err
		if s.fitsUncharged() {
			s.compactBuffer()
			return
		}
		// The wait needs no cancellation: the leases that it waits for end when the run stops.
		s.mu.Unlock()
		_ = lease.Grow(context.Background(), int64(capacity), int64(maxSize))
		s.mu.Lock()
	}
	s.reallocateBuffer(capacity)
}

func (s *stream) compactBuffer() {
	if s.start > 0 {
		s.buffer = s.buffer[:copy(s.buffer, s.bufferedText())]
		s.start = 0
	}
}

func (s *stream) reallocateBuffer(capacity int) {
	s.buffer = append(make([]byte, 0, capacity), s.bufferedText()...)
	s.start = 0
}

// completesLine reports whether records are lines and the last byteCount bytes end one.
func (s *stream) completesLine(byteCount int) bool {
	_, isLineCutter := s.cutter.(plugin.LineCutter)
	text := s.bufferedText()
	return isLineCutter && strings.Contains(text[max(len(text)-byteCount-len(s.delimiter)+1, 0):], s.delimiter)
}

// discardIncompleteLine drops the text after the last delimiter.
func (s *stream) discardIncompleteLine() {
	end := s.start
	index := strings.LastIndex(s.bufferedText(), s.delimiter)
	if index >= 0 {
		end += index + len(s.delimiter)
	}
	s.buffer = s.buffer[:end]
	s.decoder.raw = nil
}
