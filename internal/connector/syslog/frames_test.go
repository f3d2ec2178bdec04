package syslog

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"datastash/internal/base/quota"
)

func split(r io.Reader) (messages []string, err error) {
	lease := quota.NewBudget(1<<20).NewAccount().NewLease(r, func() {})
	frames := NewFrameReader(lease, lease, 1000)
	for {
		message, err := frames.ReadMessage()
		if err == io.EOF {
			return messages, nil
		} else if err != nil {
			return messages, err
		}
		messages = append(messages, string(message))
	}
}

func TestCounted(t *testing.T) {
	for text, want := range map[string]bool{"12 <1>": true, "<1>a": false, "404 not found": false, " <1>": false, "12 ": false, "": false, "12345678901 <1>": false} {
		if Counted(bufio.NewReader(strings.NewReader(text))) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}

func FuzzSplitCounted(f *testing.F) {
	for _, seed := range []string{"", "3 <1>\r\n4 <2>\n", "3 <", "-1 x", "9999999999 x", "0 0 ", "12"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = text[:min(len(text), 1000)]
		whole, err := split(strings.NewReader(text))
		bitwise, sameErr := split(iotest.OneByteReader(strings.NewReader(text)))
		if !slices.Equal(whole, bitwise) || (err == nil) != (sameErr == nil) {
			t.Fatalf("at once %q, %v; byte by byte %q, %v", whole, err, bitwise, sameErr)
		}
		framed := strings.Repeat(fmt.Sprintf("%d %s\n", len(text), text), 2)
		if got, err := split(strings.NewReader(framed)); err != nil || !slices.Equal(got, []string{text, text}) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}
