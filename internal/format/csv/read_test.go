package csv

import (
	stdcsv "encoding/csv"
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func records(c Cutter, text string, step int) (all []string) {
	for at, seen := 0, 0; at < len(text); {
		seen = min(seen+step, len(text))
		rest, start := text[at:seen], 0
		for _, end := range c.Cut(nil, rest, seen == len(text)) {
			all, start = append(all, rest[start:end]), int(end)
		}
		at += start
	}
	return all
}

func texts(cells []Cell) (all []string) {
	for _, c := range cells {
		all = append(all, c.Text)
	}
	return all
}

func TestCut(t *testing.T) {
	for _, want := range [][]string{
		{"a,b\n", "\"x\ny\",z\r\n", "1,\"2\"\"\n\"\n", "last,row"},
		{"a,5\" nail\n", "b,6\" nail\n"},
		{"a,\"open\n", "b,\"shut\"\n", "c,d\n"},
		{"a,\"open\n", "b,c\n"},
		{"\"too\n", "wide\",b,c\n"},
		{"\"too\n", "narrow\"\n"},
		{"\n", "\r\n", ",\n"},
	} {
		for _, step := range []int{1, 3, 100} {
			if got := records(Cutter{Dialect: Standard, Width: 2}, strings.Join(want, ""), step); !slices.Equal(got, want) {
				t.Errorf("step %d: got %q, want %q", step, got, want)
			}
		}
	}
}

func TestOpenQuoteIsGivenUpAfterLookAhead(t *testing.T) {
	text := "a,\"b\n" + strings.Repeat("c,d\n", LookAhead/4) + "e\"\n"
	if ends := (&Cutter{Dialect: Standard}).Cut(nil, text, false); len(ends) != LookAhead/4+2 {
		t.Errorf("got %d records", len(ends))
	}
}

func TestSplit(t *testing.T) {
	for _, c := range []struct {
		dialect Dialect
		record  string
		want    []string
		fault   Fault
	}{
		{Standard, `a,"b ""c""",,5" nail,`, []string{"a", `b "c"`, "", `5" nail`, ""}, 0},
		{Standard, `a,"b`, []string{"a"}, UnclosedQuote},
		{Standard, `a,"b"c`, []string{"a"}, TextAfterQuote},
		{Standard, strings.Repeat(",", MaxColumns), make([]string, MaxColumns), TooManyColumns},
		{Dialect{Separator: "||", Quote: "þ"}, `a|b||þc||þþþ`, []string{"a|b", "c||þ"}, 0},
		{Dialect{Separator: ",", Quote: `"`, Escape: `\`}, `"a\"b\\",c\,d,C:\x`, []string{`a"b\`, "c,d", `C:\x`}, 0},
		{Dialect{Separator: ",", Quote: `"`, Padded: true}, `a, "b,c" , d`, []string{"a", "b,c", " d"}, 0},
		{Dialect{Separator: ","}, `"a,b"`, []string{`"a`, `b"`}, 0},
	} {
		cells, err := (&Splitter{Dialect: c.dialect}).Split(c.record)
		var fault Fault
		if bad, ok := errors.AsType[*SyntaxError](err); ok {
			fault = bad.Fault
		}
		if !slices.Equal(texts(cells), c.want) || fault != c.fault {
			t.Errorf("%.40s: got %.80q, %v", c.record, texts(cells), err)
		}
	}
}

func TestLineEnd(t *testing.T) {
	for head, want := range map[string]string{
		"a\nb\n": "\n", "a\r\nb\r\n": "\n", "a\rb\r": "\r", "\"a\nb\",c\rd,e\r": "\r", "a\r": "\n", "a\r\r\nb\r\r\n": "\n", "a\rb\nc\nd\n": "\n",
	} {
		if got := LineEnd(head); got != want {
			t.Errorf("%q: got %q", head, got)
		}
	}
}

func TestReadsWhatTheStandardLibraryWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		width := rapid.IntRange(2, 9).Draw(t, "width")
		cell := rapid.StringOfN(rapid.RuneFrom([]rune("aaaaé ,\"\n")), 0, 40, -1)
		want := rapid.SliceOfN(rapid.SliceOfN(cell, width, width), 1, 8).Draw(t, "rows")
		var text strings.Builder
		if err := stdcsv.NewWriter(&text).WriteAll(want); err != nil {
			t.Fatal(err)
		}
		for _, row := range want {
			lines := strings.Split(strings.Join(row, ","), "\n")
			if len(lines) > 1 && strings.Count(lines[0], ",") == width-1 && strings.Count(lines[len(lines)-1], ",") == width-1 {
				t.Skip("the first and the last line of a record are whole rows, so its quotes may count as stray ones")
			}
		}
		var got [][]string
		splitter := Splitter{Dialect: Standard}
		for _, record := range records(Cutter{Dialect: Standard, Width: width}, text.String(), rapid.IntRange(1, 300).Draw(t, "step")) {
			cells, _ := splitter.Split(Trim(record))
			got = append(got, texts(cells))
		}
		if !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("got %q", got)
		}
	})
}

// The fast paths must agree with the plain ones on any text, however it arrives.
func agree(t interface{ Fatalf(string, ...any) }, text string, width, step int) {
	cutter := Cutter{Dialect: Standard, Width: width}
	var want []string
	for rest := text; rest != ""; {
		n := cutter.record(rest, true)
		want, rest = append(want, rest[:n]), rest[n:]
	}
	if got := records(cutter, text, step); !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
	fast, plain := Splitter{Dialect: Standard}, Splitter{Dialect: Standard}
	escaped := Splitter{Separator: ",", Quote: `"`, Escape: `\`, Padded: true}
	for _, record := range want {
		a, errA := fast.Split(Trim(record))
		b, errB := plain.splitAny(Trim(record))
		if !slices.Equal(a, b) || (errA == nil) != (errB == nil) {
			t.Fatalf("%q: got %v, %v; want %v, %v", record, a, errA, b, errB)
		}
		if c, errC := fast.splitSimple(Trim(record)); !slices.Equal(c, b) || (errC == nil) != (errB == nil) {
			t.Fatalf("%q: got %v, %v without vectors; want %v, %v", record, c, errC, b, errB)
		}
		_, _ = escaped.Split(record) // must not panic
	}
}

func TestFastAgreesWithPlain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOfN(rapid.RuneFrom([]rune("aaa,,\"\"\n\r\\ ")), 0, 300, -1).Draw(t, "text")
		agree(t, text, rapid.IntRange(0, 3).Draw(t, "width"), rapid.IntRange(1, 100).Draw(t, "step"))
	})
}

// Random text is rarely quoted well enough to stay on the vector path.
func TestFastAgreesOnNearlySoundText(t *testing.T) {
	cell := rapid.StringMatching(`[a ]{0,70}|"([a,]|""){0,70}"`)
	rapid.Check(t, func(t *rapid.T) {
		var text string
		for _, row := range rapid.SliceOfN(rapid.SliceOfN(cell, 1, 40), 1, 20).Draw(t, "rows") {
			text += strings.Join(row, ",") + "\n"
		}
		at := rapid.IntRange(0, len(text)).Draw(t, "at")
		slip := rapid.SampledFrom([]string{"", `"`, "\n", "a"}).Draw(t, "slip")
		agree(t, text[:at]+slip+text[at:], 0, rapid.IntRange(1, 2000).Draw(t, "step"))
	})
}

func FuzzRead(f *testing.F) {
	f.Add("a,\"b\nc\"\"\"\r\n\"d\"e,\\\"\n", uint8(2), uint8(3))
	f.Fuzz(func(t *testing.T, text string, width, step uint8) { agree(t, text, int(width%4), int(step)+1) })
}
