package importer

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"datastash/internal/engine/pipeline"
)

// messyFile is a generated CSV text, with what is to become of its records.
type messyFile struct {
	text     strings.Builder
	rows     strings.Builder
	expected pipeline.Counts
	sum      int
}

func (f *messyFile) addRecord(count *int64, format string, args ...any) {
	fmt.Fprintf(&f.text, format+"\n", args...)
	f.expected.Read++
	*count++
}

func generateMessyFile(random *rand.Rand) *messyFile {
	f := new(messyFile)
	counts, isReordered := &f.expected, false
	if title := []string{"", "Deliveries, week 3\n", "# nightly export"}[random.IntN(3)]; title != "" {
		f.addRecord(&counts.Dropped, "%s", title)
	}
	f.text.WriteString("item,site,count\n")
	for i := range []int{12, 60, 20_000}[random.IntN(3)] {
		switch roll := random.IntN(60); {
		case i < 8:
		case roll == 0:
			f.addRecord(&counts.Dropped, "")
		case roll == 1:
			f.addRecord(&counts.Dropped, "# checked")
		case roll == 2:
			f.addRecord(&counts.SetAside, "part %d,0,0,9", i)
		case roll == 3:
			isReordered = random.IntN(2) == 0
			f.addRecord(&counts.Dropped, "%s", map[bool]string{false: "item,site,count", true: "item,count,site"}[isReordered])
		}
		count := 1 + random.IntN(900)
		if isReordered {
			f.addRecord(&counts.Written, "part %d,%d,Oslo", i, count)
		} else {
			f.addRecord(&counts.Written, "part %d,Oslo,%d", i, count)
		}
		fmt.Fprintf(&f.rows, `{"item":"part %d","site":"Oslo","count":%d}`+"\n", i, count)
		f.sum += count
	}
	if random.IntN(2) == 0 {
		f.addRecord(&counts.Dropped, map[bool]string{false: "Total,,%d", true: "Total,%d,"}[isReordered], f.sum)
	}
	switch random.IntN(3) {
	case 0:
		f.addRecord(&counts.Dropped, "")
		f.addRecord(&counts.Dropped, "Source: the warehouse")
	case 1:
		f.addRecord(&counts.SetAside, "day,low,high,rain,wind")
		for i := range 3 + random.IntN(9000) {
			f.addRecord(&counts.SetAside, "%d,1,2,3,4", i)
		}
	}
	return f
}

func TestEveryRecordIsAccountedFor(t *testing.T) {
	destination := filepath.Join(t.TempDir(), "out.jsonl")
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 2))
		file := generateMessyFile(random)
		_, counts, err := importText(t, file.text.String(), destination, 1+random.IntN(3))
		written, _ := os.ReadFile(destination)
		if err != nil || !reflect.DeepEqual(counts, file.expected) || string(written) != file.rows.String() {
			t.Errorf("seed %d: %v: counted %+v, expected %+v, in %.200q", seed, err, counts, file.expected, file.text.String())
		}
	}
}
