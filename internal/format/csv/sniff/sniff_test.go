package sniff

import (
	"slices"
	"strings"
	"testing"

	"datastash/internal/format/csv"
)

func TestDialect(t *testing.T) {
	for _, c := range []struct {
		text string
		want Dialect
	}{
		{"a,b\n1,2\n", Dialect{Dialect: csv.Standard}},
		{"title\nPlan A\nLunch at noon\n", Dialect{Dialect: csv.Standard}},
		{"at\n10:15:00\n11:20:30\n", Dialect{Dialect: csv.Standard}},
		{"full name\nAnn Lee\nBob Ray\n", Dialect{Dialect: csv.Standard}},
		{"a,b\n1;2;3,4;5;6\n7;8;9,1;2;3\n", Dialect{Dialect: csv.Standard}},
		{"id,text\n1,'Tis so\n2,'quoted'\n3,plain\n4,more\n", Dialect{Dialect: csv.Standard}},
		{"\"dir\",\"n\"\n\"C:\\in\\\",\"1\"\n", Dialect{Dialect: csv.Standard}},
		{"x;1,5;2,25\ny;3,5;4,75\n", Dialect{Separator: ";", Quote: `"`, DecimalComma: true}},
		{"price\n1,5\n2,25\n", Dialect{Separator: ";", Quote: `"`, DecimalComma: true}},
		{"a;b\nx;1,234\n", Dialect{Separator: ";", Quote: `"`}},
		{"sep=|\na,b|c\nd,e|f\n", Dialect{Separator: "|", Quote: `"`}},
		{"id;tags\n1;a|b|c\n2;d|e|f\n", Dialect{Separator: ";", Quote: `"`}},
		{"1.25 2.5\n3.75 4.5\n", Dialect{Separator: " ", Quote: `"`, DecimalPoint: true}},
		{"a,b\n1,'x, y'\n2,z\n", Dialect{Separator: ",", Quote: "'", QuotesCorrectly: true}},
		{"a,b\n1,\"say \\\"hi\\\"\"\n", Dialect{Separator: ",", Quote: `"`, Escape: `\`, QuotesCorrectly: true}},
		{"a, b\n1, \"x, y\"\n", Dialect{Separator: ",", Quote: `"`, Padded: true, Spaced: true, QuotesCorrectly: true}},
	} {
		c.want.LineEnd = "\n"
		if got := Sniff(c.text, true, Options{}).Dialect; got != c.want {
			t.Errorf("%q: got %+v, want %+v", c.text, got, c.want)
		}
	}
}

func TestLayout(t *testing.T) {
	const body = "1,Ann,2.5\n2,Bob,3.5\n3,Cy,4.5\n"
	for _, c := range []struct {
		above, data, names string
		fault              bool
	}{
		{"id,name,kg\n", body, "id|name|kg", false},
		{"", body, "", false},
		{"Report\nPeriod: 2024\n\nid,name,kg\n", body, "id|name|kg", false},
		{"Report,,\n,,\nid,name,kg\n", body, "id|name|kg", false},
		{"Exported:,2024-01-01\nBy:,Ann\n\nid,name,kg\n", body, "id|name|kg", false},
		{"# made by a, b, c\nid,name,kg\n", body, "id|name|kg", false},
		{"#,name,kg\n", body, "#|name|kg", false},
		{",name,kg\n", body, "|name|kg", false},
		{"Who,,Load\nid,name,kg\n", body, "Who id|Who name|Load kg", false},
		{"id,name,mass\n,,kg\n", body, "id|name|mass", false},
		{"id,mass,mass\n,kg,lb\n", "1,2,4.4\n2,3,6.6\n3,4,8.8\n", "id|mass kg|mass lb", false},
		{"id,name,kg\n--,----,--\n", body, "id|name|kg", false},
		{"name,size\n", "Ann,M\nBo,2\nCy,5\nDi,7\n", "name|size", false},
		{"id,name,kg\nid,name,kg\n", body, "id|name|kg", false},
		{"id,name,kg\n", "n/a,Di,n/a\n" + body, "id|name|kg", false},
		{"country,2019,2020\n", "FR,5,6\nDE,7,8\n", "country|2019|2020", false},
		{"a,b,c\n", "x,,\nd,e,f\ng,h,i\n", "a|b|c", false},
		{"a,b,c\n", "x,y\n", "a|b|c", false},
		{"id,name,kg\n", strings.ReplaceAll(body, "\n", ",\n"), "id|name|kg", false},
		{"id,namekg\n", body, "id|namekg", true},
		{"id name kg\n", body, "id name kg", true},
		{"id,\"name,kg\n", body, "", true},
		{"", "0,,Di,1.5\n" + body, "", false},
	} {
		l := Sniff(c.above+c.data, true, Options{}).Layout
		if names := strings.Join(l.Names, "|"); names != c.names || int(l.Offset) != len(c.above) ||
			int(l.Lines) != strings.Count(c.above, "\n") || (l.HeaderFault != "") != c.fault {
			t.Errorf("%q: got %+v", c.above+c.data, l)
		}
	}
}

func TestOverrides(t *testing.T) {
	got := Sniff("junk;1\n1;2,3\n4;5,6\n", true, Options{Delimiter: ",", Skip: new(1), Header: new(true)})
	if !slices.Equal(got.Layout.Names, []string{"1;2", "3"}) || got.Layout.Lines != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestEnding(t *testing.T) {
	const head = "name,day,amount\nAnn,2024-01-01,2\nBob,2024-01-02,3\n"
	table := Sniff(head, true, Options{})
	for rest, want := range map[string]End{
		"Total,,5\n":                           {RowKind: Totals},
		"Total,,5\n\nSource: our books\n":      {RowKind: Totals},
		"Total Cereal,,5\n":                    {RowKind: Totals, Unproven: true},
		"(2 rows)\n":                           {RowKind: Notes},
		"\x1a":                                 {RowKind: Notes},
		",,5\n":                                {RowKind: Totals, Unproven: true},
		"Total,,5\nCy,2024-01-03,4\n":          {},
		"Total,2024-01-03,5\n":                 {},
		"Cy\n":                                 {},
		"city,people\nOslo,7\nBern,1\n":        {RowKind: SecondTable, Second: true},
		"amount,name,day\n4,Cy,2024-01-03\n":   {},
		"Cy,x\nDi,4\nEd,2024-01-03,4\n":        {},
		"name,day,amount\nCy,2024-01-03,4\n":   {},
		"Total,,5\n\nCities\ncity,n\nOslo,7\n": {RowKind: Totals, Second: true, Gap: 3},
	} {
		if got := table.Ending(rest, true, false); got != want {
			t.Errorf("%q: got %+v, want %+v", rest, got, want)
		}
	}
}

// A blank line after each row must not make each row read all that follow.
func TestEndingStopsAtData(t *testing.T) {
	text := strings.Repeat("Ann,Oslo,red\n\n", 4000)
	table := Sniff("a,b,c\n"+text, true, Options{})
	if cells, _ := table.Splitter().Split("Ann,Oslo,red"); table.MayEnd(cells, true) {
		t.Error("an ordinary row may end the table")
	}
	if n := testing.AllocsPerRun(1, func() { table.Ending(text, false, true) }); n > 500 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzSniff(f *testing.F) {
	f.Add("sep=;\ntitle\n\na;b\n1;\"2\n\";3\nTotal;4\n", true)
	f.Add("# c\r'a',,b\rx,y,z\r1,2,3\r", false)
	f.Fuzz(func(t *testing.T, text string, complete bool) {
		table := Sniff(text, complete, Options{})
		if l := table.Layout; l.Offset > int64(len(text)) || len(l.Names) != 0 && len(l.Names) != l.Width {
			t.Fatalf("got %+v", l)
		}
		rest := text[table.Layout.Offset:]
		table.Ending(rest, complete, true)
		if cells, err := table.Splitter().Split(rest); err == nil {
			table.Classify(cells)
			table.MayEnd(cells, complete)
		}
	})
}
