package csv_test

import (
	stdcsv "encoding/csv"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"datastash/event"
	"datastash/internal/format/csv"
)

func TestWriterTexts(t *testing.T) {
	long := strings.Repeat("x", 70)
	for _, c := range []struct {
		w     csv.Writer
		cells []string
		want  string
	}{
		{csv.Writer{}, []string{"a", "", " b ", `c\d`, "e\tf"}, "a,, b ,c\\d,e\tf\n"},
		{csv.Writer{}, []string{"a,b", `say "hi"`, "a\nb", "a\rb"}, "\"a,b\",\"say \"\"hi\"\"\",\"a\nb\",\"a\rb\"\n"},
		{csv.Writer{}, []string{long, long + ","}, long + `,"` + long + ",\"\n"},
		{csv.Writer{}, []string{""}, "\"\"\n"},
		{csv.Writer{QuoteEmpty: true}, []string{"a", ""}, "a,\"\"\n"},
		{csv.Writer{ForceQuotes: true, Quote: "'"}, []string{"it's", `"`}, "'it''s','\"'\n"},
		{csv.Writer{Separator: "\t", LineEnd: "\r\n"}, []string{"a,b", "c\td"}, "a,b\t\"c\td\"\r\n"},
		{csv.Writer{Separator: "||"}, []string{"a|", "b"}, "\"a|\"||b\n"},
		{csv.Writer{Separator: "¦"}, []string{"£", "a¦b"}, "£¦\"a¦b\"\n"},
		{csv.Writer{LineEnd: "|"}, []string{"a|b", "c"}, `"a|b",c|`},
		{csv.Writer{Guard: true}, []string{"=1+1", "@a", "+a", "-1+A2", "\t=a", "=a,b"}, "'=1+1,'@a,'+a,'-1+A2,'\t=a,\"'=a,b\"\n"},
		{csv.Writer{Guard: true}, []string{"-4.5", "+3", "-.5", "-1e-5", "-4,5", "a=b", "\ta"}, "-4.5,+3,-.5,-1e-5,\"-4,5\",a=b,\ta\n"},
		{csv.Writer{Guard: true}, []string{"+1 (555) 010-99/2.", "-", "-1+2", "=1", "+1*2"}, "+1 (555) 010-99/2.,-,-1+2,'=1,'+1*2\n"},
		{csv.Writer{Guard: true}, []string{"-e1", "-1e", "-1e1+a"}, "'-e1,'-1e,'-1e1+a\n"},
		{csv.Writer{Guard: true, Quote: "'"}, []string{"=a"}, "'''=a'\n"},
	} {
		if got := string(c.w.AppendTexts(nil, c.cells)); got != c.want {
			t.Errorf("%+v %q:\n got %q\nwant %q", c.w, c.cells, got, c.want)
		}
	}
}

func TestWriterValues(t *testing.T) {
	cells := []event.Value{
		event.Null(), event.Int(-3), event.Float(1e20), event.Bool(true), event.Time(time.Unix(0, 0)),
		event.Array([]event.Value{event.String("a"), event.Int(1)}),
	}
	for want, w := range map[string]csv.Writer{
		`>,-3,1.0e+20,true,1970-01-01T00:00:00.000Z,"[""a"",1]"`:           {Guard: true, QuoteEmpty: true},
		`>"","-3","1.0e+20","true","1970-01-01T00:00:00.000Z","[""a"",1]"`: {ForceQuotes: true},
		`>:-3:1.0e+20:true:"1970-01-01T00:00:00.000Z":"[""a"",1]"`:         {Separator: ":"},
	} {
		if got := string(w.AppendRow([]byte(">"), cells)); got != want+"\n" {
			t.Errorf("got %swant %s", got, want)
		}
	}
}

func TestWrittenRowsReadBack(t *testing.T) {
	cell := rapid.StringOfN(rapid.RuneFrom([]rune("aaaaaaaaaaaa,;\t\"\n\\ é=")), 0, 150, -1)
	rapid.Check(t, func(t *rapid.T) {
		cells := rapid.SliceOfN(cell, 1, 5).Draw(t, "cells")
		separator := rapid.SampledFrom([]rune(",;\té")).Draw(t, "separator")
		w := csv.Writer{Separator: string(separator), ForceQuotes: rapid.Bool().Draw(t, "force")}
		r := stdcsv.NewReader(strings.NewReader(string(w.AppendTexts(nil, cells))))
		r.Comma = separator
		if rows, err := r.ReadAll(); err != nil || len(rows) != 1 || !slices.Equal(rows[0], cells) {
			t.Fatalf("read back %q, %v", rows, err)
		}
	})
}

func BenchmarkAppendRow(b *testing.B) {
	var cells []event.Value
	for s := range strings.SplitSeq("SKU-10442|Walnut desk lamp|lamp, desk, wood|Home|129.95|"+strings.Repeat("9f", 32)+"|Acme", "|") {
		cells = append(cells, event.String(s))
	}
	w := csv.Writer{QuoteEmpty: true, Guard: true}
	var dst []byte
	b.ReportAllocs()
	for b.Loop() {
		dst = w.AppendRow(dst[:0], cells)
	}
}
