package pipeline_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

// Many tests of one field are answered by a lookup, but only if the field is on
// the left. So a config must give what it gives with its operands swapped.
func TestLookupsAgreeWithPlainConditions(t *testing.T) {
	clitest.SkipIfShort(t, "starts a process for each random case")
	t.Parallel()
	random := rand.New(rand.NewPCG(7, 8))
	var rows strings.Builder
	for i := range 600 {
		fmt.Fprintf(&rows, `{"n":%d,"@timestamp":"2024-01-01T00:00:00Z",%s}`+"\n", i,
			[]string{`"k":"0"`, `"k":"1"`, `"k":"2"`, `"k":"3"`, `"k":"4"`, `"k":1`, `"k":["1"]`, `"k":null`, `"j":"1"`}[random.IntN(9)])
	}
	test := func() string {
		return fmt.Sprintf([]string{`[k] == "%[1]d"`, `[k] == "%d" or [k] == "%d"`, `[k] == "%d" and [n] > %d00`}[random.IntN(3)], random.IntN(5), random.IntN(5))
	}
	var ifs func(depth int) string
	body := func(depth int) string {
		bodies := []string{`drop {}`, `clone { clones => ["copy"] }`, `mutate { replace => { "k" => "%[1]d" } }`, `mutate { add_tag => ["%[1]d"] }`}
		if depth == 0 && random.IntN(5) == 0 {
			return "{ " + ifs(1) + " }"
		}
		return "{ " + strings.ReplaceAll(bodies[random.IntN(len(bodies))], "%[1]d", fmt.Sprint(random.IntN(5))) + " }"
	}
	ifs = func(depth int) (text string) {
		for range 8 {
			text += "\nif " + test() + body(depth)
			for range max(random.IntN(16)-9, 0) {
				text += " else if " + test() + body(1)
			}
			if random.IntN(12) == 0 {
				text += " else " + body(1)
			}
		}
		return text
	}
	for range 15 {
		config := "input { stdin { codec => json_lines } } filter { " + ifs(0) + " } output { stdout { codec => json_lines } }"
		got := clitest.Run(t, t.TempDir(), rows.String(), "-e", config)
		want := clitest.Run(t, t.TempDir(), rows.String(), "-e", regexp.MustCompile(`\[k\] == ("\d")`).ReplaceAllString(config, "$1 == [k]"))
		if got.Status != 0 || got.Stdout != want.Stdout {
			t.Fatalf("the rows differ for %s\n%s%s", config, got.Stderr, want.Stderr)
		}
	}
}
