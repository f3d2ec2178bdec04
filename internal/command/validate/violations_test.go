package validate

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"datastash/internal/base/diag"
	"datastash/internal/base/mem"
)

func TestRepeatedKeysDoNotDependOnTheBlocks(t *testing.T) {
	mem.Poison = true
	defer func() { mem.Poison = false }()
	contract, err := ParseContract(&diag.File{Text: "fields: [{name: id, type: number}, {name: note}]\nprimaryKey: id"})
	if err != nil {
		t.Fatal(err)
	}
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		rowFormat, text, line, name := "%d.0,x\n", "id,note\n", int64(2), "csv"
		if seed%2 == 1 {
			rowFormat, text, line, name = `{"note":"x","id":%d}`+"\n", "", 1, "jsonl"
		}
		isSeen := map[int]bool{}
		var expected, actual []int64
		for range 800 {
			id := random.IntN(2000)
			if isSeen[id] {
				expected = append(expected, line)
			}
			isSeen[id] = true
			text, line = text+fmt.Sprintf(rowFormat, id), line+1
		}
		o := Options{Format: name, Schema: contract, Repeats: 20}
		report := check(t, text, o)
		for _, p := range report.Problems {
			actual = append(actual, p.Line)
		}
		if !slices.Equal(actual, expected[:o.Repeats]) || report.Errors != int64(len(expected)) {
			t.Errorf("seed %d: %d errors in lines %v, expected %d in %v", seed, report.Errors, actual, len(expected), expected)
		}
		o.workers, o.blockSize = 4, 1+random.IntN(900)
		if parallel := check(t, text, o); !bytes.Equal(parallel.JSON(), report.JSON()) {
			t.Errorf("seed %d: the reports differ:\n%s\n%s", seed, report.JSON(), parallel.JSON())
		}
	}
}
