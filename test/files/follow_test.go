//go:build unix

package files_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"datastash/internal/testutil/clitest"
)

const fromStart = ` start_position => "beginning"`

func TestAppendsAndNewFilesArrive(t *testing.T) {
	f := newFolder(t, `path => "in/**/*.log" exclude => "skip*"`)
	f.write("in/a.log", "before the start\n")
	p := f.follow("--once")
	f.append("in/a.log", "one\n")
	f.await("one\n")
	f.write("in/skip.log", "no\n")
	f.write("in/.hidden.log", "no\n")
	f.must(os.MkdirAll(f.path("in/x/y"), 0o777))
	f.write("in/x/y/b.log", "two\n")
	f.await("one\ntwo\n")
	f.stop(p)

	f.append("in/a.log", "three\n")
	f.write("in/c.log", "four\n")
	p = f.follow("caught up")
	f.stop(p)
	f.expect("one\ntwo\nthree\nfour\n")
}

func TestHalfWrittenLineIsHeld(t *testing.T) {
	clitest.SkipIfShort(t, "waits for timeouts")
	f := newFolder(t, `path => "in/a.log"`+fromStart)
	f.write("in/a.log", "one\ntw")
	f.stop(f.follow("a.log:2: the last record has no end yet"))
	f.expect("one\n")
	p := f.follow("caught up")
	f.append("in/a.log", "o\nthree")
	f.await("one\ntwo\n")
	f.rename("in/a.log", "in/a.log.1")
	f.write("in/a.log", "four\n")
	f.await("one\ntwo\nthree\nfour\n")
	f.stop(p)
}

func TestLastLineGoesAtAStopIfNoPositionIsKept(t *testing.T) {
	f := newFolder(t, `path => "in/a.log" sincedb_path => "/dev/null"`+fromStart)
	f.write("in/a.log", "one\ntwo")
	f.stop(f.follow("caught up"))
	f.expect("one\ntwo\n")
}

func TestEditorsSavesRepeatNothing(t *testing.T) {
	f := newFolder(t, `path => "in/*.log"`+fromStart)
	f.write("in/a.log", lines(0, 3))
	p := f.follow("caught up")
	f.write("in/a.log", lines(0, 4))
	f.await(lines(0, 4))
	f.write("in/tmp", lines(0, 5))
	f.rename("in/tmp", "in/a.log")
	f.await(lines(0, 5))
	f.rename("in/a.log", "in/a.log~")
	f.write("in/a.log", lines(0, 6))
	f.await(lines(0, 6))
	f.rename("in/a.log", "in/b.log")
	f.append("in/b.log", lines(6, 7))
	f.await(lines(0, 7))
	f.stop(p)
	f.once()
	f.expect(lines(0, 7))
}

func TestOtherContentIsReadFromItsStart(t *testing.T) {
	f := newFolder(t, `path => "in/*.log"`)
	first := lines(0, 1000)
	second := strings.Replace(first, "line 0000500", "LINE 0000500", 1)
	f.write("in/a.log", first)
	f.once()
	f.write("in/a.log", second)
	f.once()
	f.write("in/copy.log", second)
	f.once()
	f.write("in/a.log", lines(1000, 3000))
	f.once()
	f.expect(first + second + second + lines(1000, 3000))
}

func TestMovedFileIsKnownByItsContent(t *testing.T) {
	f := newFolder(t, `path => "in/*.log"`)
	f.write("in/a.log", lines(0, 1000))
	f.once()
	f.write("in/b.log", lines(0, 1001))
	f.must(os.Remove(f.path("in/a.log")))
	f.once()
	f.expect(lines(0, 1001))
}

func TestLinkedFileIsReadOnce(t *testing.T) {
	f := newFolder(t, `path => "in/*.log"`+fromStart)
	f.write("real.txt", "one\n")
	f.must(os.Symlink("../real.txt", f.path("in/a.log")))
	f.must(os.Symlink("../real.txt", f.path("in/b.log")))
	p := f.follow("caught up")
	f.append("real.txt", "two\n")
	f.await("one\ntwo\n")
	f.stop(p)
	f.expect("one\ntwo\n")
}

func TestLogstashSincedbIsTakenOver(t *testing.T) {
	f := newFolder(t, `path => "in/*.log" sincedb_path => "sincedb"`)
	f.write("in/a b.log", "one\ntwo\n")
	f.write("in/new.log", "three\n")
	info, err := os.Stat(f.path("in/a b.log"))
	f.must(err)
	f.write("sincedb", fmt.Sprintf("%d 0 2049 4 1700000000.25 %s\n", info.Sys().(*syscall.Stat_t).Ino, f.path("in/a b.log")))
	f.stop(f.follow("caught up"))
	f.once()
	f.expect("two\nthree\n")
}

func TestManyFilesFitFewDescriptors(t *testing.T) {
	clitest.SkipIfShort(t, "processes a large input")
	f := newFolder(t, `path => "in/*.log"`+fromStart)
	const files = 10_000
	for i := range files {
		f.write(fmt.Sprintf("in/%05d.log", i), lines(i, i+1))
	}
	cmd := clitest.Command(f.dir, "-e", f.config)
	cmd.Args = append([]string{"sh", "-c", `ulimit -n 128 && exec "$@"`, "sh", cmd.Path}, cmd.Args[1:]...)
	cmd.Path, _ = exec.LookPath("sh")
	f.must(cmd.Start())
	defer cmd.Wait()
	defer cmd.Process.Kill()
	f.await(lines(0, files))
	f.append("in/00007.log", lines(files, files+1))
	f.await(lines(0, files+1))
}

func TestReadModeDeletesOnlyWhenAsked(t *testing.T) {
	clitest.SkipIfShort(t, "waits for timeouts")
	f := newFolder(t, `path => "in/*.log" mode => "read" file_completed_action => "log_and_delete" file_completed_log_path => "done.txt"`)
	p := f.follow("waiting for it")
	for _, want := range []string{"one\ntwo\n", "one\ntwo\none\ntwo\n"} {
		f.write("in/a.log", "one\ntwo")
		f.await(want)
		clitest.Await(t, "the file to be deleted", func() bool { return f.read("in/a.log") == "" })
	}
	f.stop(p)
	if got, want := f.read("done.txt"), strings.Repeat(f.path("in/a.log")+"\n", 2); got != want {
		t.Errorf("the log has %q, want %q", got, want)
	}
}

func TestSecondRunIsRefused(t *testing.T) {
	f := newFolder(t, `path => "in/*.log" sincedb_path => "/dev/null"`)
	p := f.follow("waiting for it")
	if r := clitest.Run(t, f.dir, "", "-e", f.config); r.Status != 1 || !strings.Contains(r.Stderr, "already running") {
		t.Errorf("status %d: %s", r.Status, r.Stderr)
	}
	f.stop(p)
}

func TestHeadThatComesBitByBitIsJudgedWhole(t *testing.T) {
	f := newFolder(t, "")
	f.config = `input { file { path => "in/a.csv" start_position => "beginning" } }
		filter { csv { autodetect_column_names => true remove_field => [message, ssn] } }
		output { file { path => "out.txt" codec => line { format => "%{id} %{name}" } } }`
	f.write("in/a.csv", "Staff export,,\n")
	p := f.follow("caught up")
	f.append("in/a.csv", "id,name,ssn\n1,Ann,111\n")
	clitest.Await(t, "the row", func() bool { return f.read("out.txt") != "" })
	f.expect("1 Ann\n")
	f.stop(p)
}

func TestOddFirstRowDoesNotLetLaterOnesThrough(t *testing.T) {
	f := newFolder(t, "")
	f.config = `input { file { path => "in/a.csv" start_position => "beginning" } }
		filter { csv { columns => [id, name] } } output { file { path => "out.txt" codec => line { format => "%{id}" } } }`
	f.write("in/a.csv", "1\n")
	f.follow("caught up")
	f.append("in/a.csv", "2,Ann\n3,Bo\n4,Smith, Jo\n5,Cy\n")
	f.await("1\n2\n3\n5\n")
}
