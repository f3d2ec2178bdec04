package schema

import (
	"encoding/json"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"datastash/event"
)

func statsOf(f Format, cells ...string) *Stats {
	var s Stats
	for _, cell := range cells {
		s.Add(cell, &f)
	}
	return &s
}

func TestInference(t *testing.T) {
	for cells, want := range map[string]Kind{
		"|": Null, " ": Text, "1|-20|| 3 |  ": Integer, "9223372036854775807|-9223372036854775808": Integer,
		"9223372036854775808": Text, "12345678901234567890": Text, "1|007": Text, "+4930123": Text, "12E5": Text, "0e123": Text,
		"500|500.00|.5|-0.1|1e-05|2.5E10": Decimal, "0.1234567890123456789012": Decimal, "1.": Text, "1,5": Text, "-": Text, "NaN": Text,
		"1e999": Text, "1e300|0.1234567890123456789": Text, "1.2.3": Text,
		"true|FALSE| True ": Boolean, "true|1": Text, "yes": Text,
		"2024-02-29|2024/03/01": Date, "2023-02-29": Text, "01/02/2024": Text, "0000-00-00": Text,
		"2024-01-31|2024-01-31 10:00|2024-01-31T10:00:00.123456789": Timestamp, "2024-01-31T10:00:00Z|2024-01-31 10:00:00+05:30": Timestamp,
		"2024-01-31T10:00:00Z|2024-01-31T10:00:00": Text, "2024-01-31T24:00:00": Text, "2024-01-31T10:00:00.1234567891": Text,
	} {
		if got := statsOf(Format{}, strings.Split(cells, "|")...).Type().Kind; got != want {
			t.Errorf("%q is %v, want %v", cells, got, want)
		}
	}
}

func TestFormats(t *testing.T) {
	for _, c := range []struct{ format, cell, want string }{
		{"dd/MM/yyyy", "01/02/2024", `"2024-02-01"`}, {"DD.MM.YYYY", "01.02.2024", `"2024-02-01"`}, {"mm/dd/yyyy", "01/02/2024", `"2024-01-02"`},
		{"%d/%m/%Y", "01/02/2024 10:30", `"2024-02-01T10:30:00"`}, {"yyyyMMdd", "20240201", `"2024-02-01"`}, {"yyyyMMdd", "20241301", `20241301`},
		{"UNIX", "1700", `1700`}, {"dd/MM/yyyy", "01/02/24", `"01/02/24"`},
		{"", "1.234,50", `1234.50`}, {"", "-,5", `-0.5`}, {"", "1.234", `"1.234"`}, {"", "2024-01-31T10:00+01", `"2024-01-31T09:00:00.000Z"`},
		{"", "123.456.789.012.345.678.901,5", `123456789012345678901.5`},
	} {
		f, err := NewFormat(c.format, true)
		if err != nil {
			t.Fatal(err)
		}
		v, err := f.Coerce(new(event.Batch), c.cell, statsOf(f, c.cell).Type())
		if got := string(v.AppendJSON(nil)); err != nil || got != c.want {
			t.Errorf("%q as %q gave %s, %v; want %s", c.cell, c.format, got, err, c.want)
		}
	}
}

func TestCoerceNeverRounds(t *testing.T) {
	var f Format
	for _, cell := range []string{"1.5", "9223372036854775808", "1e-1", "x"} {
		if v, err := f.Coerce(new(event.Batch), cell, Type{Kind: Integer}); err == nil {
			t.Errorf("%q became %v", cell, v)
		}
	}
	if v, err := f.Coerce(new(event.Batch), "+007.0", Type{Kind: Integer}); err != nil || v.Int() != 7 {
		t.Errorf("got %v, %v", v, err)
	}
}

func TestLikelyAndRange(t *testing.T) {
	s := statsOf(Format{}, "1", "n/a", "-2.5", "30", "")
	likely, misfits := s.Likely()
	least, greatest, _ := s.Range()
	if likely.Kind != Decimal || misfits != 1 || least != "-2.5" || greatest != "30.0" {
		t.Errorf("got %v, %d misfits, from %s to %s", likely, misfits, least, greatest)
	}
}

var anyCell = rapid.OneOf(
	rapid.StringMatching(`-?[0-9]{0,22}(\.[0-9]{0,22})?([eE][-+]?[0-9]{1,2})?`),
	rapid.StringMatching(`[0-9]{4}-[01][0-9]-[0-3][0-9](T[0-2][0-9]:[0-5][0-9]:[0-5][0-9](\.[0-9]{1,9})?(Z|[-+]0[0-9]:30)?)?`),
	rapid.SampledFrom([]string{"", " ", "true", "x", " 1"}))

// checkCell compares a reading with the standard library's.
func checkCell(t interface{ Fatalf(string, ...any) }, text string) {
	var c Cell
	new(Format).Read(&c, text)
	written := string(c.AppendText(nil))
	switch c.Kind {
	case Integer, Decimal:
		want, _ := new(big.Rat).SetString(strings.ReplaceAll(c.Text, ",", ""))
		got, _ := new(big.Rat).SetString(written)
		if f, _ := want.Float64(); got.Cmp(want) != 0 || !json.Valid([]byte(written)) || c.Float() != f {
			t.Fatalf("%q became %s and %v", text, written, c.Float())
		}
		if back, _ := new(big.Rat).SetString(event.Float(c.Float()).String()); !c.Precise && back.Cmp(want) != 0 {
			t.Fatalf("%q does not survive a float", text)
		}
	case Timestamp:
		if want, err := time.Parse(time.RFC3339Nano, text); err == nil && !want.Equal(c.Time()) {
			t.Fatalf("%q became %v", text, c.Time())
		}
	case Date:
		if written != strings.ReplaceAll(c.Text, "/", "-") {
			t.Fatalf("%q became %s", text, written)
		}
	}
	if got := new(Stats).Add(text, new(Format)); got != c.Kind {
		t.Fatalf("%q is counted as %v and read as %v", text, got, c.Kind)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("-12.50e3")
	f.Add("1,000.0")
	f.Add("2024-01-31T10:00:00.5+01:00")
	f.Fuzz(func(t *testing.T, text string) { checkCell(t, text) })
}

func TestTypesHoldTheirCells(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cells := rapid.SliceOfN(anyCell, 1, 4).Draw(t, "cells")
		whole := statsOf(Format{}, cells...)
		merged := statsOf(Format{}, cells[len(cells)/2:]...)
		merged.Merge(statsOf(Format{}, cells[:len(cells)/2]...))
		if *merged != *whole {
			t.Fatalf("merged %+v, whole %+v", merged, whole)
		}
		for _, cell := range cells {
			checkCell(t, cell)
			if _, err := new(Format).Coerce(new(event.Batch), cell, whole.Type()); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestValues(t *testing.T) {
	for want, values := range map[Kind][]event.Value{
		Text:      {event.String("1"), event.Number("12345678901234567890"), event.Array(nil)},
		Decimal:   {event.Float(0.1 + 0.2), event.Float(1e-7), event.Number("1.50")},
		Timestamp: {event.Now(), event.String("2024-01-31T10:00:00Z")},
	} {
		for _, v := range values {
			if got := new(Stats).AddValue(v); got != want {
				t.Errorf("%v is %v, want %v", v, got, want)
			}
		}
	}
}

func TestNames(t *testing.T) {
	got := Names([]string{"Unit Price (€)", "a", "A", "a_2", "", "2024 Größe", "名前", "ob_file_name", "_id", "Łódź"}, AuditNames()...)
	want := []string{"unit_price", "a", "a_3", "a_2", "column5", "_2024_grosse", "名前", "ob_file_name_2", "_id", "lodz"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestCompare(t *testing.T) {
	column := func(name, cell string) Column { return statsOf(Format{}, cell).Column(name) }
	was := []Column{column("a", "x"), column("amount", "500.00"), column("gone", "1")}
	now := []Column{column("Amount", "500"), column("a", ""), column("new", "1")}
	d := Compare(was, now)
	if !d.Reordered || d.Missing[0] != "gone" || d.Added[0] != "new" || len(d.Changed) != 1 || d.Changed[0].Common.APIName() != "DOUBLE PRECISION" {
		t.Errorf("got %+v", d)
	}
	all := Union(was, now)
	text, _ := json.Marshal(all)
	var back []Column
	if err := json.Unmarshal(text, &back); err != nil || len(all) != 4 || !reflect.DeepEqual(all, back) {
		t.Errorf("%s came back as %+v, %v", text, back, err)
	}
}

func TestCreateTable(t *testing.T) {
	var columns []Column
	for _, cell := range []string{"1", "1.50", "2024-01-31T10:00:00Z", "x"} {
		columns = append(columns, statsOf(Format{}, cell).Column(`c"`))
	}
	for d, want := range map[Dialect]string{
		Postgres:  `"c""" BIGINT, "c""" NUMERIC, "c""" TIMESTAMPTZ, "c""" TEXT`,
		Redshift:  `"c""" BIGINT, "c""" DECIMAL(38,2), "c""" TIMESTAMPTZ, "c""" VARCHAR(1024)`,
		MySQL:     "`c\"` BIGINT, `c\"` DECIMAL(21,2), `c\"` DATETIME(6), `c\"` TEXT",
		SQLite:    `"c""" INTEGER, "c""" REAL, "c""" TIMESTAMP, "c""" TEXT`,
		BigQuery:  "`c\"` INT64, `c\"` NUMERIC, `c\"` TIMESTAMP, `c\"` STRING",
		Snowflake: `"C""" BIGINT, "C""" DECIMAL(38,2), "C""" TIMESTAMP_TZ, "C""" VARCHAR`,
	} {
		if got := strings.Join(strings.Fields(d.CreateTable("t", columns)), " "); !strings.Contains(got, want) {
			t.Errorf("%s: %s", d, got)
		}
	}
}

func BenchmarkAdd(b *testing.B) {
	for _, cell := range []string{"Steel Kettle", "1234567", "123.45", "2024-01-31", "2024-01-31T10:00:00Z"} {
		b.Run(cell, func(b *testing.B) {
			var s Stats
			var f Format
			b.ReportAllocs()
			for b.Loop() {
				s.Add(cell, &f)
			}
		})
	}
}
