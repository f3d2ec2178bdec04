package validate

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"datastash/internal/base/mem"
	"datastash/internal/format/schema"
)

func check(t testing.TB, text string, o Options) *Report {
	t.Helper()
	report, err := Check(t.Context(), "in.csv", strings.NewReader(text), o)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

const header = "sku,name,keywords,section,price,id,brand\n"

func soundRow(random *rand.Rand, id int) string {
	names := []string{"Steel Kettle", " Café Lamp  ", `"Smart Speaker 12"""`, "Kids Travel Pillow"}
	keywords := []string{"Mug Drill Organic", "Compact Blender", `"Vintage, Jacket, Outdoor"`}
	return fmt.Sprintf("SK-%07d,%s,%s,Garden,%.2f,%d,DeluxeLamp Ltd\n", random.IntN(1e7),
		names[random.IntN(len(names))], keywords[random.IntN(len(keywords))], 500*random.Float64(), id)
}

func TestEveryFaultyLineIsNamedWhateverTheBlocks(t *testing.T) {
	mem.Poison = true
	defer func() { mem.Poison = false }()
	faults := []string{"\n", "SK-1,a,b,c,1.5,2\n", "SK-1,a,b,c,1.5,2,d,e\n", "SK-1,a\"b,b,c,1.5,2,d\n", "SK-1,\"a\"b,b,c,1.5,2,d\n", "SK-1,\xe9,b,c,1.5,2,d\n"}
	oddities := []string{",,,,,,\n", "SK-1,\"two\nlines\",b,c,1.5,2,d\n", "SK-1,a,b,c, 1.5,n/a,d\r\n", header}
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		text, line := []byte(header), int64(2)
		var want []int64
		for id := range 1500 {
			row := soundRow(random, id)
			switch roll := random.IntN(40); {
			case id < 5 || id > 1495:
			case roll == 0:
				row, want = faults[random.IntN(len(faults))], append(want, line)
			case roll == 1:
				row = oddities[random.IntN(len(oddities))]
			}
			text, line = append(text, row...), line+int64(strings.Count(row, "\n"))
		}
		text = append(text, "\nSource: the ledger\n\n\n"...)
		var got []int64
		for _, p := range check(t, string(text), Options{}).Problems {
			if p.Severity == Error {
				got = append(got, p.Line)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: errors in lines %v, want %v", seed, got, want)
		}
		plain := check(t, string(text), Options{Repeats: 3}).JSON()
		if parallel := check(t, string(text), Options{Repeats: 3, workers: 4, blockSize: 1 + random.IntN(9000)}).JSON(); !bytes.Equal(plain, parallel) {
			t.Fatalf("seed %d: reports differ:\n%s\n%s", seed, plain, parallel)
		}
	}
}

func FuzzCheck(f *testing.F) {
	for _, seed := range []string{
		"a,b,c\nx,1,2.0\nx,y,“1,2.0\n\"a,\"b\",c\n", "sep=;\nTitle\n\na;b\n1;2,5\n\nTotal;9\n", "a\tb\r1\t\"x\r\n",
		"'a', 'b'\n'x\\'y', 2\n'z, 3\n", "\xff\xfea\x00,\x00\n\x00", "a||b\n1||\"2\"x\n||||\n", "\"a\n1,2\n",
	} {
		f.Add(seed)
	}
	wanted := []schema.Column{{Name: "b", Kind: schema.Integer}, {Name: "a", Kind: schema.Text, Length: 2}}
	f.Fuzz(func(t *testing.T, text string) {
		for _, o := range []Options{{}, {Schema: Contract{Columns: wanted}}} {
			report := check(t, text, o)
			for _, p := range report.Problems {
				if p.Line < 1 || p.Column < 1 || p.Count < 1 || p.Hint == "" {
					t.Errorf("incomplete problem: %+v", p)
				}
			}
			if report.Valid == slices.ContainsFunc(report.Problems, func(p Problem) bool { return p.Severity == Error }) {
				t.Errorf("the verdict disagrees with the problems: %s", report.JSON())
			}
			report.Print(&strings.Builder{}, true)
			if o.workers, o.blockSize = 2, 3; !bytes.Equal(check(t, text, o).JSON(), report.JSON()) {
				t.Error("the report depends on the blocks")
			}
		}
	})
}

func BenchmarkCheck(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 1))
	text := []byte(header)
	for id := range 400_000 {
		text = append(text, soundRow(random, id)...)
	}
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		check(b, mem.String(text), Options{})
	}
}
