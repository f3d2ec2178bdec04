package lumberjack

import (
	"bytes"
	"compress/zlib"
	"context"
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"datastash/internal/base/quota"
)

func frame(kind string, n int, rest ...byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte(kind), uint32(n)), rest...)
}

func jsonFrame(sequence int, text string) []byte {
	return frame("2J", sequence, frame("", len(text), []byte(text)...)...)
}

func packed(frames []byte) []byte {
	var out bytes.Buffer
	w := zlib.NewWriter(&out)
	w.Write(frames)
	w.Close()
	return frame("2C", out.Len(), out.Bytes()...)
}

func readAll(r io.Reader, limit int) (events []string, acks []byte, err error) {
	reader := NewReader(context.Background(), quota.NewBudget(1<<20).NewAccount().NewLease(r, func() {}), limit)
	for err = reader.Open(); err == nil; err = reader.Open() {
		ack, err := reader.Events(func(json []byte) error {
			events = append(events, string(json))
			return nil
		})
		if err != nil {
			return events, acks, err
		}
		acks = append(acks, ack...)
	}
	return events, acks, err
}

func TestOnlyWholeWindowsAreAcknowledged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sizes := rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 100, 32 << 10, 40_000}), 1, 5).Draw(t, "sizes")
		stream := frame("2W", len(sizes))
		var want []string
		for i, size := range sizes {
			want = append(want, strings.Repeat(string(rune('a'+i)), size))
			next := jsonFrame(i+1, want[i])
			if rapid.Bool().Draw(t, "compressed") {
				next = packed(next)
			}
			stream = append(stream, next...)
		}
		got, acks, err := readAll(iotest.HalfReader(bytes.NewReader(stream)), 1<<20)
		if err != io.EOF || !slices.Equal(got, want) || !bytes.Equal(acks, frame("2A", len(sizes))) {
			t.Fatalf("%d events, %q, %v", len(got), acks, err)
		}
		cut := rapid.IntRange(1, len(stream)-1).Draw(t, "cut")
		if _, acks, err := readAll(bytes.NewReader(stream[:cut]), 1<<20); err == io.EOF || acks != nil {
			t.Fatalf("a window that was cut short gave %q, %v", acks, err)
		}
	})
}

func TestFaults(t *testing.T) {
	one := jsonFrame(1, "{}")
	for want, frames := range map[string][]byte{
		"longer than 10 bytes":      frame("2J", 1, 0xFF, 0xFF, 0xFF, 0xFF),
		"more events than":          packed(slices.Concat(one, one)),
		"'C' came where an event":   packed(packed(one)),
		"set ssl_enabled":           {0x16, 3, 1},
		"bytes, which is the limit": frame("1D", 1, append(frame("", 1000), make([]byte, 8000)...)...),
	} {
		if _, acks, err := readAll(bytes.NewReader(append(frame("2W", 1), frames...)), 10); acks != nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %q, %v", want, acks, err)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add(slices.Concat(frame("2W", 2), jsonFrame(1, "{}"), packed(jsonFrame(2, "[]"))))
	f.Add(slices.Concat(frame("1W", 1), frame("1D", 1), frame("", 1), frame("", 1, 'k'), frame("", 1, 'v')))
	f.Fuzz(func(t *testing.T, data []byte) {
		whole, acks, _ := readAll(bytes.NewReader(data), 1000)
		bitwise, sameAcks, _ := readAll(iotest.OneByteReader(bytes.NewReader(data)), 1000)
		if !slices.Equal(whole, bitwise) || !bytes.Equal(acks, sameAcks) {
			t.Fatal("the result depends on how the bytes arrive")
		}
	})
}
