//go:build linux

package files_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"datastash/internal/testutil/clitest"
)

const lineOutput = `codec => line { format => "%{message}" }`

// simulateReboot gives the positions file the boot ID of an earlier boot.
func (f folder) simulateReboot(positions string) {
	text := regexp.MustCompile(`"boot":"[^"]+"`).ReplaceAllStringFunc(positions, func(field string) string {
		return `"boot":"x` + field[len(`"boot":"x`):] // checkpoints hold offsets, so the length must stay
	})
	if text == positions {
		f.Fatalf("the positions have no boot ID: %s", positions)
	}
	f.write("positions", text)
}

// removeCheckpoints returns positions as a power failure before any flush leaves them.
func removeCheckpoints(positions string) string {
	return regexp.MustCompile(`(?m)^\{"flushed":\d+\}\n`).ReplaceAllString(positions, "")
}

func TestPowerFailureLosesNoRow(t *testing.T) {
	f := newFolder(t, `path => "in/a.log" sincedb_path => "positions"`)
	f.write("in/a.log", lines(0, 1000))
	f.once()
	flushed := f.read("positions")
	f.append("in/a.log", lines(1000, 3000))
	f.once()

	// The second run's positions reached the disk, but only one more page of its rows.
	f.simulateReboot(flushed + removeCheckpoints(strings.TrimPrefix(f.read("positions"), flushed)))
	f.must(os.Truncate(f.path("out.txt"), 4*4096))
	f.once()
	f.expect(lines(0, 3000))

	// A reboot after a clean exit repeats nothing.
	f.simulateReboot(f.read("positions"))
	f.once()
	f.expect(lines(0, 3000))
}

func TestRebootKeepsStartPosition(t *testing.T) {
	f := newFolder(t, `path => "in/a.log" sincedb_path => "positions" start_position => "end"`)
	f.write("in/a.log", "before\n")
	f.once()
	f.append("in/a.log", "after\n")
	f.once()
	f.simulateReboot(removeCheckpoints(f.read("positions")))
	f.must(os.Truncate(f.path("out.txt"), 0))
	f.once()
	f.expect("after\n")
}

func TestTornGzipOutputIsRepairedWithoutPositions(t *testing.T) {
	f := newFolder(t, "")
	run := func(text string) int64 {
		result := clitest.Run(f, f.dir, text, "-e", `input { stdin {} } output { file { path => "out.gz" gzip => true `+lineOutput+` } }`)
		if result.Status != 0 {
			t.Fatal(result.Stderr)
		}
		return int64(len(f.read("out.gz")))
	}
	run("one\n")
	f.must(os.Truncate(f.path("out.gz"), run("torn\n")-12))
	run("two\n")
	reader, err := gzip.NewReader(strings.NewReader(f.read("out.gz")))
	f.must(err)
	text, err := io.ReadAll(reader)
	if err != nil || string(text) != "one\ntwo\n" {
		t.Errorf("the output is %q, with the error %v", text, err)
	}
}

func TestTornOutputIsRepairedWithoutPositions(t *testing.T) {
	f := newFolder(t, `path => "in/a.log" sincedb_path => "/dev/null"`+fromStart)
	f.write("out.txt", "old\n")
	f.write("in/a.log", strings.Repeat("x", 10_000)+"\n")
	f.follow("caught up").Stop(os.Kill)
	f.must(os.Truncate(f.path("out.txt"), 8192))
	f.write("in/a.log", "new\n")
	f.once()
	f.expect("old\nnew\n")
}

func TestOutputsAreFlushedBeforeSourceIsDeleted(t *testing.T) {
	strace := clitest.RequireExecutable(t, "strace")
	const (
		fileCount = 100
		input     = `input { file { path => "in/a.log" mode => read file_completed_action => delete } }`
		output    = `output { file { path => "out/%{message}" } }`
	)
	for name, pipelines := range map[string][]string{
		"direct":  {input + output},
		"relayed": {input + `output { pipeline { send_to => "next" } }`, `input { pipeline { address => "next" } }` + output},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t, "")
			f.write("in/a.log", lines(0, fileCount))
			for i, config := range pipelines {
				f.write(fmt.Sprint(i, ".conf"), config)
				f.append("pipelines.yml", fmt.Sprintf("- {pipeline.id: p%d, path.config: %[1]d.conf}\n", i))
			}
			datastash := clitest.Command(f.dir, "--once", "--path.settings", ".")
			traced := exec.Command(strace, append([]string{"-f", "-y", "-e", "trace=fsync,unlinkat", "-o", "trace"}, datastash.Args...)...)
			traced.Dir, traced.Env = datastash.Dir, datastash.Env
			if log, err := traced.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, log)
			}
			beforeDeletion, _, deleted := strings.Cut(f.read("trace"), `in/a.log"`)
			flushed := map[string]bool{}
			for _, path := range regexp.MustCompile(`/out(/line \d+)?>`).FindAllString(beforeDeletion, -1) {
				flushed[path] = true
			}
			if !deleted || len(flushed) != fileCount+1 {
				t.Errorf("deleted=%v after %d flushes, expected %d files and their directory", deleted, len(flushed), fileCount)
			}
		})
	}
}

func TestOnceHoldsBackLineOfOpenFile(t *testing.T) {
	clitest.SkipIfShort(t, "waits for timeouts")
	f := newFolder(t, `path => "in/a.log"`)
	writer := f.open("in/a.log")
	defer writer.Close()
	f.append("in/a.log", "one\ntw")
	for range 2 {
		if log := f.once().Stderr; !strings.Contains(log, "a.log:2: the last line is unterminated") {
			t.Errorf("the held line is not reported: %s", log)
		}
		f.expect("one\n")
	}
	f.append("in/a.log", "o\nthree")
	f.must(writer.Close())
	for range 2 {
		f.once()
		f.expect("one\ntwo\nthree\n")
	}
}

func TestOnceHoldsBackLineOfGrowingFile(t *testing.T) {
	clitest.SkipIfShort(t, "waits for timeouts")
	f := newFolder(t, `path => "in/a.log" mode => read file_completed_action => delete`)
	// The run reads a.log to the size that it had at the start, and blocks on the
	// pipe until the line has grown.
	f.write("in/a.log", lines(0, 500_000)+"ha")
	command := clitest.Command(f.dir, "--once", "-e", strings.Replace(f.config, "out.txt", "/dev/stdout", 1))
	stdout, err := command.StdoutPipe()
	f.must(err)
	f.must(command.Start())
	_, err = stdout.Read(make([]byte, 1))
	f.must(err)
	f.append("in/a.log", "lf")
	text, err := io.ReadAll(stdout)
	f.must(err)
	f.must(command.Wait())
	if string(text) != lines(0, 500_000)[1:] {
		t.Errorf("the output ends in %q", text[max(len(text)-30, 0):])
	}
	f.once()
	f.expect("half\n")
}

func TestArchiveInReusedInodeRepeatsNothing(t *testing.T) {
	f := newFolder(t, `path => "in/app.log"`+fromStart)
	f.write("in/app.log", lines(0, 100))
	twoHoursAgo, oneHourAgo := time.Now().Add(-2*time.Hour), time.Now().Add(-time.Hour)
	f.must(os.Chtimes(f.path("in/app.log"), twoHoursAgo, twoHoursAgo))
	f.once()
	f.write("in/app.log.2.gz", clitest.Gzip(lines(0, 100)))
	f.must(os.Chtimes(f.path("in/app.log.2.gz"), oneHourAgo, oneHourAgo))
	// Rewriting in place simulates the reuse of the inode.
	f.rename("in/app.log", "in/app.log.1.gz")
	f.write("in/app.log.1.gz", clitest.Gzip(lines(100, 200)))
	f.write("in/app.log", lines(200, 300))
	process := f.follow("caught up")
	clitest.Await(f, "both new generations", func() bool {
		text := f.read("out.txt")
		return strings.Contains(text, lines(100, 200)) && strings.Contains(text, lines(200, 300))
	})
	f.stop(process)
	f.once()
	if lineCount := strings.Count(f.read("out.txt"), "\n"); lineCount != 300 {
		t.Errorf("the output has %d lines, expected 300", lineCount)
	}
}

func TestFailedRunCountsNoDiscardedRow(t *testing.T) {
	f := newFolder(t, "")
	f.write("a.csv", "id,name\n"+strings.Repeat("1,Ann\n", 50_000)+"2,Bob,extra\n3,Cy\n")
	for _, args := range [][]string{
		{"import", "a.csv", "--on-error", "fail", "--to", "out.csv"},
		{"import", "a.csv", "--on-error", "fail", "--to", "out.jsonl"},
		{"import", "a.csv", "--on-error", "fail", "--to", "out.parquet"},
		{"--once", "-e", `input { file { path => "a.csv" } } output { pipe { command => "cat >/dev/null; exit 1" } }`},
	} {
		result := clitest.Run(f, f.dir, "", args...)
		if result.Status != 1 || regexp.MustCompile(`[1-9]\d* written`).MatchString(result.Stderr) {
			t.Errorf("%v: status %d: %s", args, result.Status, result.Stderr)
		}
	}
}
