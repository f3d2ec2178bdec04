package importer

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"datastash/internal/command/importer/destination"

	"datastash/internal/engine/pipeline"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// importText imports a text into a file, and returns the job and the run's counts.
func importText(t testing.TB, text, to string, workers int) (*Job, pipeline.Counts, error) {
	d, o := destination.Options{To: to, Force: true, KeepFormulas: true}, Options{Stdin: strings.NewReader(text)}
	o.ConfigureFor(&d)
	job, err := Inspect(t.Context(), []string{"-"}, o)
	if err != nil {
		return nil, pipeline.Counts{}, err
	}
	defer job.Close()
	job.Destination = d
	plan, err := job.Plan(pipeline.Settings{DataDir: filepath.Dir(to), Workers: workers})
	if err != nil {
		return nil, pipeline.Counts{}, err
	}
	err = plan.Run(t.Context())
	return job, plan.Progress().Counts, err
}

func randomTable(r *rand.Rand, rows int) [][]string {
	pieces := []string{"Ann", "Zoë", " ", ",", ";", "\t", "|", `"`, "'", `\`, "\n", "#", "12", "007", "Total", "kg", "-", "1,5"}
	table := [][]string{{"id"}}
	for c := range 1 + r.IntN(5) {
		table[0] = append(table[0], fmt.Sprint("name ", string(rune('a'+c))))
	}
	for i := range rows {
		row := []string{fmt.Sprint(i + 1)}
		for range table[0][1:] {
			var cell strings.Builder
			for range r.IntN(4) {
				cell.WriteString(pieces[r.IntN(len(pieces))])
			}
			row = append(row, cell.String())
		}
		table = append(table, row)
	}
	return table
}

func TestSoundTablesComeOutUnchanged(t *testing.T) {
	out := filepath.Join(t.TempDir(), "out.csv")
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 1))
		table := randomTable(r, []int{2, 5, 5, 20, 20, 300, 300, 9000}[r.IntN(8)])
		var text strings.Builder
		w := csv.NewWriter(&text)
		w.Comma, w.UseCRLF = rune(",;\t|"[r.IntN(4)]), false
		must(t, w.WriteAll(table))
		_, _, err := importText(t, text.String(), out, 1+r.IntN(4))
		written, _ := os.ReadFile(out)
		if got, _ := csv.NewReader(strings.NewReader(string(written))).ReadAll(); err != nil || !reflect.DeepEqual(got, table) {
			t.Errorf("seed %d: %v: %.300q became %.300q", seed, err, text.String(), written)
		}
	}
}

// Whatever the text, loading does what inspecting has announced.
func FuzzLoad(f *testing.F) {
	f.Add("title\n\na;b\n1;\"x\n\"\n\n2\na;b\n3;y\nTotal;4\n")
	f.Add(`[{"a":1},2,{"a":"]\"","b":[{}]}]`)
	f.Add("A;A;\"\n\"0\n;00")
	f.Add("{\"a\":1}\n{\n\xff\n")
	f.Fuzz(func(t *testing.T, text string) {
		job, counts, err := importText(t, text, filepath.Join(t.TempDir(), "out.jsonl"), 1)
		if err == nil && (counts.Written != job.Parts[0].Rows || counts.SetAside != job.Parts[0].Malformed) {
			t.Fatalf("inspected %s, but loaded %+v", job.Parts[0].Describe(), counts)
		}
	})
}

func BenchmarkInspect(b *testing.B) {
	path := filepath.Join(b.TempDir(), "in.csv")
	text := "Sku,Name,Keywords,Price,ID\n" + strings.Repeat("SK-0012345,Steel Kettle Mug,\"Travel, Lamp\",123.45,1234567\n", 200_000)
	must(b, os.WriteFile(path, []byte(text), 0o644))
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		_, err := Inspect(b.Context(), []string{path}, Options{})
		must(b, err)
	}
}
