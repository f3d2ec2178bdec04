package pipeline_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

// newOrder returns a JSON line whose array has pieceCount elements.
func newOrder(id, pieceCount int) string {
	pieces := make([]string, pieceCount)
	for i := range pieces {
		pieces[i] = fmt.Sprintf(`{"n":%d}`, i)
	}
	return fmt.Sprintf(`{"id":%d,"items":[%s]}`, id, strings.Join(pieces, ",")) + "\n"
}

// A record whose output is delivered in fragments survives kills with each piece written once.
func TestLargeSplitIsDeliveredExactlyOnce(t *testing.T) {
	clitest.SkipIfShort(t, "processes a large input")
	const pieceCount = 2500
	dir := t.TempDir()
	clitest.Write(t, dir, "in.jsonl", newOrder(0, 3)+"{\n"+newOrder(1, pieceCount)+newOrder(2, 3))
	args := []string{"--once", "--rejects", "bad.jsonl", "-e", `input { file { path => "in.jsonl" } }
		filter { json { source => message } split { field => items } mutate { remove_field => [secret] } }
		output { file { path => "out.txt" codec => line { format => "%{id} %{[items][n]} %{message}" } } }`}
	getSize := func() int64 {
		info, err := os.Stat(filepath.Join(dir, "out.txt"))
		if err != nil {
			return 0
		}
		return info.Size()
	}
	for range 3 {
		before, process := getSize(), clitest.Start(t, dir, args...)
		clitest.Await(t, "more output", func() bool { return getSize() > before+5<<20 || len(process.Stderr.String()) > 0 && getSize() > 60<<20 })
		process.Stop(os.Kill)
	}
	clitest.Run(t, dir, "", args...)
	var got, expected strings.Builder
	for line := range strings.Lines(clitest.Read(t, dir, "out.txt")) {
		got.WriteString(line[:strings.Index(line, " {")] + ";")
	}
	for id, count := range []int{3, pieceCount, 3} {
		for n := range count {
			fmt.Fprintf(&expected, "%d %d;", id, n)
		}
	}
	if got.String() != expected.String() {
		t.Errorf("got %d pieces, expected %d in order", strings.Count(got.String(), ";"), pieceCount+6)
	}
	if rejects := clitest.Read(t, dir, "bad.jsonl"); strings.Count(rejects, "\n") != 1 {
		t.Errorf("expected one rejected row, got %s", rejects)
	}
}

func TestSplitPiecesDoNotShareEditedFields(t *testing.T) {
	const input = `{"items":[1,2],"kept":["a"],"edited":["a"],"nested":{"k":"a"}}` + "\n"
	runHiddenCases(t, []hiddenCase{{
		name: "edits", input: input, codec: "codec => json_lines", format: "%{item} %{kept} %{edited} %{nested} %{items}",
		filter: `split { field => items target => item } mutate { gsub => [edited, "a", "aa"] }
			if [item] == 1 { mutate { remove_field => ["[nested][k]"] } }`,
		expected: "1 a aa {} 1,2\n" + `2 a aa {"k":"a"} 1,2`,
	}})
}
