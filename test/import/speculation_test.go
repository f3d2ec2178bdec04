package import_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

// A file that the first pass writes equals what two passes write to standard output, whatever comes late in the source.
func TestSpeculationGivesTheRowsOfTwoPasses(t *testing.T) {
	const rowCount = 9000
	lateRows := []string{
		"", "\n", "# a comment\n", "id,amount,day,note,blank\n", "amount,id,day,note,blank\n", "id,amount,day,note,blank,more\n1,1.25,,x,,y\n",
		"1,2.125,2024-01-01,x,\n", "1.5,2.25,2024-01-01,x,\n", "007,2.25,2024-01-01,x,\n", "NA,(2.25),-,x,\n", "1,2.25,2024-01-01T10:00:00,x,\n",
		"1,2.25,2024-01-01,x,7\n", "1,2.25\n", "1,2.25,2024-01-01,\"\",\n", "1,123456789012345678901.25,31/01/2024,=1+1,\n",
	}
	random := rand.New(rand.NewPCG(23, 0))
	for i, late := range lateRows {
		rows := make([]string, rowCount)
		for id := range rows {
			rows[id] = fmt.Sprintf("%d,%d.25,2024-01-%02d,\" a \"\"%d\"\"\",\n", id, id%500, 1+id%28, id)
		}
		rows = slices.Insert(rows, rowCount-random.IntN(rowCount/2), late)
		if i%2 == 1 {
			rows[0], rows[1] = "Total,,,,\n", "1,1.25,,\"\",\n"
		}
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			directory := t.TempDir()
			clitest.Write(t, directory, "in.csv", "A title\n\nid,amount,day,note,blank\n"+strings.Join(rows, ""))
			compareWithTwoPasses(t, directory, "in.csv")
			compareWithTwoPasses(t, directory, "in.csv", "--trim", "--where", "[amount] > 1", "--select", "note,amount,id", "--rename", "id=key")
		})
	}
	for _, late := range []string{"", `{"id":1.5}`, `{"new":[1, 2]}`, `{"tags":"x"}`, `{"id"`} {
		directory := t.TempDir()
		clitest.Write(t, directory, "in.jsonl", strings.Repeat(`{"id":1,"tags":[ "a", {"b": 1.50} ],"day":"2024-01-01"}`+"\n", rowCount)+late)
		compareWithTwoPasses(t, directory, "in.jsonl")
	}
}

func compareWithTwoPasses(t *testing.T, directory string, args ...string) {
	t.Helper()
	run := func(to string, more ...string) clitest.Result {
		return clitest.Run(t, directory, "", slices.Concat([]string{"import", "--force", "--rejects", "rejects.jsonl", "--to", to}, args, more)...)
	}
	expected, actual := run("-"), run("out.jsonl")
	if actual.Stdout = clitest.Read(t, directory, "out.jsonl"); actual != expected {
		t.Errorf("%v: the rows are equal: %v; the report is\n%s\nexpected\n%s", args, actual.Stdout == expected.Stdout, actual.Stderr, expected.Stderr)
	}
	// A second source, which has no rows, rules out speculation.
	clitest.Write(t, directory, "empty.jsonl", "")
	run("once.parquet")
	run("twice.parquet", "empty.jsonl")
	once, twice := runImport(t, directory, 0, "once.parquet", "--to", "-"), runImport(t, directory, 0, "twice.parquet", "--to", "-")
	if once.Stdout != twice.Stdout || strings.ReplaceAll(once.Stderr, "once", "twice") != twice.Stderr {
		t.Errorf("%v: the Parquet files differ:\n%s\n%s", args, once.Stderr, twice.Stderr)
	}
}
