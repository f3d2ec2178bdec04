//go:build unix

package files_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"datastash/internal/testutil/clitest"
)

// sales has quoted line breaks, and a row too wide in every 5,000.
func sales(first, end int) string {
	var text strings.Builder
	text.WriteString("id,name,note\n")
	for i := first; i < end; i++ {
		switch {
		case i%5000 == 17:
			fmt.Fprintf(&text, "%d,Smith, Jo,wide\n", i)
		case i%11 == 0:
			fmt.Fprintf(&text, "%d,Zoë,\"two\nlines\"\n", i)
		default:
			fmt.Fprintf(&text, "%d,Name %d,x\n", i, i%977)
		}
	}
	return text.String()
}

const salesInput = `input { file { path => "in/*.csv" file_sort_by => "path" } }
	filter { csv { autodetect_column_names => true remove_field => ["message", "host", "path", "@timestamp"] } }`

const salesOutputs = `output { file { path => "out.txt" } csv { path => "out.csv" fields => ["id", "note"] } }`

// killOften compares an unbroken run with one that is killed at random points
// of its output.
func killOften(t *testing.T, rows, kills int, prepare func(folder), args ...string) {
	t.Parallel()
	whole, broken := folder{T: t, dir: t.TempDir()}, folder{T: t, dir: t.TempDir()}
	for _, f := range []folder{whole, broken} {
		f.must(os.Mkdir(f.path("in"), 0o777))
		f.write("in/a.csv", sales(0, rows/2))
		f.write("in/b.csv", sales(rows/2, rows))
		prepare(f)
	}
	args = append(args, "--once", "--rejects", "rejects.jsonl")
	if r := clitest.Run(t, whole.dir, "", args...); r.Status != 3 {
		t.Fatalf("status %d: %s", r.Status, r.Stderr)
	}
	size := func(f folder) int64 {
		if info, err := os.Stat(f.path("out.txt")); err == nil {
			return info.Size()
		}
		return 0
	}
	random, killed := rand.New(rand.NewPCG(3, 4)), 0
	for ; killed < kills; killed++ {
		at := size(broken) + random.Int64N(max((size(whole)-size(broken))/int64(kills-killed+8), 1))
		p := clitest.Start(t, broken.dir, args...)
		if killed%5 == 0 {
			at = -1
			time.Sleep(time.Duration(random.IntN(12_000)) * time.Microsecond)
		}
		for size(broken) <= at && size(broken) < size(whole) {
			select {
			case <-p.Done:
				t.Fatalf("the run ended early: %s", p.Stderr.String())
			case <-time.After(50 * time.Microsecond):
			}
		}
		p.Stop(os.Kill)
	}
	if r := clitest.Run(t, broken.dir, "", args...); r.Status != 0 && r.Status != 3 {
		t.Fatalf("status %d: %s", r.Status, r.Stderr)
	}
	for _, name := range []string{"out.txt", "out.csv", "rejects.jsonl"} {
		steady := func(f folder) string {
			text := strings.ReplaceAll(f.read(name), f.dir, "")
			if name == "rejects.jsonl" {
				text = regexp.MustCompile(`"time":"[^"]*"`).ReplaceAllString(text, "")
			}
			return text
		}
		if want, got := steady(whole), steady(broken); got != want || want == "" {
			t.Errorf("%s has %d bytes after the kills, and %d without", name, len(got), len(want))
		}
	}
}

func TestKillsLoseAndRepeatNothing(t *testing.T) {
	clitest.SkipIfShort(t, "kills and restarts the process")
	killOften(t, 1_000_000, 50, func(folder) {}, "-e", salesInput+salesOutputs)
}

func TestKillsAcrossTwoPipelines(t *testing.T) {
	clitest.SkipIfShort(t, "kills and restarts the process")
	killOften(t, 150_000, 15, func(f folder) {
		f.write("first.conf", salesInput+`output { pipeline { send_to => "second" } }`)
		f.write("second.conf", `input { pipeline { address => "second" } } filter { mutate { remove_field => "@metadata" } }`+salesOutputs)
		f.write("pipelines.yml", "- {pipeline.id: a, path.config: first.conf}\n- {pipeline.id: b, path.config: second.conf}\n")
	}, "--path.settings", ".")
}

func TestAnotherProgramsBytesAreKept(t *testing.T) {
	f := newFolder(t, `path => "in/a.log"`+fromStart)
	f.write("in/a.log", "one\n")
	p := f.follow("caught up")
	p.Stop(os.Kill)
	f.append("out.txt", "theirs\n")
	f.append("in/a.log", "two\n")
	f.once()
	f.expect("one\ntheirs\ntwo\n")
}
