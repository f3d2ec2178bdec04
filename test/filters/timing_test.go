package filters_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"datastash/internal/testutil/clitest"
)

func TestSleepKeepsItsPaceWithManyWorkers(t *testing.T) {
	t.Parallel()
	start := time.Now()
	r := clitest.Run(t, t.TempDir(), strings.Repeat("row\n", 2000), "-w", "8", "-e",
		`input { stdin {} } filter { sleep { time => 0.02 every => 100 } } output { stdout { codec => json_lines } }`)
	if rows := strings.Count(r.Stdout, "\n"); rows != 2000 || time.Since(start) < 400*time.Millisecond {
		t.Errorf("%d rows in %v", rows, time.Since(start))
	}
}

func TestDictionaryFollowsItsFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	save := func(text string) {
		clitest.Write(t, dir, "next", text)
		if err := os.Rename(filepath.Join(dir, "next"), filepath.Join(dir, "words.yml")); err != nil {
			t.Fatal(err)
		}
	}
	save("a: one\nb: two\n")
	const file = `source => "message" dictionary_path => "words.yml" refresh_interval => "10ms" exact => false fallback => "none"`
	cmd := clitest.Command(dir, "-e", `input { stdin {} } filter {
		translate { `+file+` target => "merged" }
		translate { `+file+` target => "replaced" refresh_behaviour => "replace" }
	} output { stdout { codec => line { format => "%{merged} | %{replaced}" } } }`)
	var stdout, stderr clitest.Output
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	stdin, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("cannot start", err)
	}
	defer cmd.Wait()
	defer stdin.Close()
	await := func(row string, in *clitest.Output, want string) {
		clitest.Await(t, want, func() bool {
			_, _ = io.WriteString(stdin, row+"\n")
			return strings.Contains(in.String(), want)
		})
	}

	await("a b", &stdout, "one two | one two")
	save("a: first\n")
	await("a b", &stdout, "first two | first b")
	save("a: [unclosed\n")
	await("a b", &stderr, "keeps its old dictionary")
	await("b a", &stdout, "two first | b first")
}
