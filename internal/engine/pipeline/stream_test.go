package pipeline

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"datastash/plugin"
)

// newTestStream returns a stream without workers, whose blocks stay in its limiter.
func newTestStream(t *testing.T, config plugin.StreamConfig) *stream {
	config.Source = &plugin.Source{Name: "test"}
	if config.Codec == nil {
		config.Codec = newLineCodec()
	}
	s := &sink{runner: &runner{Plan: new(Plan), limiter: newInFlightLimiter(16, 0, 0)}}
	stream, err := s.newStream(config)
	if err != nil {
		t.Fatal(err)
	}
	return stream
}

// takeRecords returns the records sent since the last call, as offset:line:text.
func takeRecords(s *stream) (records []string) {
	for len(s.limiter.order) > 0 {
		task := <-s.limiter.order
		for i := range task.ends {
			mark := task.markAt(i)
			records = append(records, fmt.Sprintf("%d:%d:%s", mark.Offset, mark.Line, task.record(i)))
		}
	}
	return records
}

// readSegments calls ReadFrom once for each segment, as for a growing file.
func readSegments(t *testing.T, s *stream, segments ...string) {
	t.Helper()
	for _, segment := range segments {
		if _, err := s.ReadFrom(strings.NewReader(segment)); err != nil {
			t.Fatal(err)
		}
	}
}

func closeStream(t *testing.T, s *stream) {
	t.Helper()
	if err := s.Close(nil); err != nil {
		t.Fatal(err)
	}
}

// continuationCutter joins each line that starts with a space to the line before it.
type continuationCutter struct{}

func (continuationCutter) Cut(ends []int32, text string, final bool) []int32 {
	for i := 1; i < len(text); i++ {
		if text[i-1] == '\n' && text[i] != ' ' {
			ends = append(ends, int32(i))
		}
	}
	if final && text != "" {
		ends = append(ends, int32(len(text)))
	}
	return ends
}

func newMultilineCodec() *plugin.Codec {
	return &plugin.Codec{FlushAfter: time.Second, NewCutter: func(string) plugin.Cutter { return continuationCutter{} }}
}

func TestStreamRecordsDoNotDependOnReadBoundaries(t *testing.T) {
	for _, test := range []struct {
		name, text string
		codec      *plugin.Codec
		expected   []string
	}{
		{"lines", "a\n\né\nlast", nil, []string{"0:0:a", "2:1:", "3:2:é", "6:3:last"}},
		{"delimiter", "a|b||c||d", &plugin.Codec{Delimiter: "||"}, []string{"0:0:a|b", "5:0:c", "8:0:d"}},
		{"byte order mark", "\ufeffa\nb\n", nil, []string{"0:0:a", "2:1:b"}},
		{"UTF-16", "\xe9\x00\n\x00b\x00", &plugin.Codec{Charset: "UTF-16LE"}, []string{"0:0:é", "3:1:b"}},
		{"multiline", "a\n b\nc\n d\n", newMultilineCodec(), []string{"0:0:a\n b", "5:2:c\n d"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				// Bit i of splits ends a segment after byte i.
				for splits := 0; splits < 1<<(len(test.text)-1) && !t.Failed(); splits++ {
					s, start := newTestStream(t, plugin.StreamConfig{Codec: test.codec}), 0
					for i := range len(test.text) {
						if splits>>i&1 == 1 || i == len(test.text)-1 {
							readSegments(t, s, test.text[start:i+1])
							start = i + 1
						}
					}
					closeStream(t, s)
					assertRows(t, takeRecords(s), test.expected...)
				}
			})
		})
	}
}

func TestStreamKeepsRecordsWholeAcrossBlocks(t *testing.T) {
	var text strings.Builder
	var expected []string
	for line, length := range []int{blockSize - 5, 0, 10, blockSize, 3 * blockSize, 7, blockSize / 2} {
		record := strings.Repeat(string(rune('a'+line)), length)
		expected = append(expected, fmt.Sprintf("%d:%d:%s", text.Len(), line, record))
		text.WriteString(record + "\n")
	}
	s := newTestStream(t, plugin.StreamConfig{})
	readSegments(t, s, text.String())
	if actual := takeRecords(s); strings.Join(actual, "\n") != strings.Join(expected, "\n") {
		t.Errorf("records = %.20q, expected %.20q", actual, expected)
	}
}

func TestStreamFlushesCompleteLinesWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestStream(t, plugin.StreamConfig{Codec: newMultilineCodec()})
		readSegments(t, s, "a\n")
		synctest.Sleep(time.Second - 1)
		readSegments(t, s, " b\n c") // restarts the timer
		synctest.Sleep(time.Second - 1)
		assertRows(t, takeRecords(s))
		synctest.Sleep(1)
		assertRows(t, takeRecords(s), "0:0:a\n b")
		if s.Held() != 2 {
			t.Errorf("Held() = %d, expected the 2 bytes of the incomplete line", s.Held())
		}
	})
}

func TestStreamFlushesIncompleteBatchDuringBlockedRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestStream(t, plugin.StreamConfig{})
		s.batchRows = 100
		reader, writer := io.Pipe()
		defer writer.Close()
		go s.ReadFrom(reader)
		fmt.Fprint(writer, "first\nsecond\nthi")
		synctest.Sleep(sampleTimeout - 1)
		assertRows(t, takeRecords(s))
		synctest.Sleep(1)
		assertRows(t, takeRecords(s), "0:0:first", "6:1:second")
	})
}

func TestStreamAbandonDiscardsBufferedText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestStream(t, plugin.StreamConfig{Codec: newMultilineCodec()})
		readSegments(t, s, "a\nb\n")
		s.Abandon()
		synctest.Sleep(time.Minute)
		closeStream(t, s)
		assertRows(t, takeRecords(s), "0:0:a")
		if expected := (plugin.Mark{Offset: 2, Line: 1}); s.Mark() != expected {
			t.Errorf("Mark() = %+v, expected %+v", s.Mark(), expected)
		}
	})
}

func TestStreamResumesFromMark(t *testing.T) {
	const text = "one\ntwo\nthree\n"
	readers := map[string]func() io.Reader{
		"seekable":   func() io.Reader { return strings.NewReader(text) },
		"sequential": func() io.Reader { return io.MultiReader(strings.NewReader(text[:5]), strings.NewReader(text[5:])) },
	}
	for name, newReader := range readers {
		for _, from := range []plugin.Mark{{Offset: 8, Line: 2}, {Offset: 7, Line: 1, Unended: true}} {
			t.Run(fmt.Sprint(name, from), func(t *testing.T) {
				s := newTestStream(t, plugin.StreamConfig{From: from})
				if s.Mark() != from {
					t.Errorf("Mark() = %+v before the first read, expected %+v", s.Mark(), from)
				}
				if _, err := s.ReadFrom(newReader()); err != nil {
					t.Fatal(err)
				}
				assertRows(t, takeRecords(s), "8:2:three")
			})
		}
	}
}

func TestStreamRejectsRecordOverMaxRecord(t *testing.T) {
	for _, text := range []string{"1234\n123456", "1234\n12345\n"} {
		s := newTestStream(t, plugin.StreamConfig{MaxRecord: 4})
		_, err := s.ReadFrom(strings.NewReader(text))
		if err == nil {
			err = s.Close(nil)
		}
		if err == nil || !strings.Contains(err.Error(), "test:2: the record is longer than 4 bytes") {
			t.Errorf("reading %q returned %v, expected an error for line 2", text, err)
		}
		assertRows(t, takeRecords(s), "0:0:1234")
	}
}
