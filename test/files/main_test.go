package files_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestScripts(t *testing.T) { clitest.Scripts(t) }

// folder is a test's files: in/ is read, and out.txt gets each line.
type folder struct {
	*testing.T
	dir, config string
}

func newFolder(t *testing.T, options string) folder {
	t.Parallel()
	f := folder{t, t.TempDir(), `input { file { ` + options + ` } } output { file { path => "out.txt" codec => line { format => "%{message}" } } }`}
	f.must(os.Mkdir(f.path("in"), 0o777))
	return f
}

func (f folder) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f folder) path(name string) string { return filepath.Join(f.dir, name) }
func (f folder) write(name, text string) { f.must(os.WriteFile(f.path(name), []byte(text), 0o666)) }
func (f folder) rename(from, to string)  { f.must(os.Rename(f.path(from), f.path(to))) }
func (f folder) read(name string) string { return clitest.Read(f, f.dir, name) }

func (f folder) open(name string) *os.File {
	file, err := os.OpenFile(f.path(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	f.must(err)
	return file
}

func (f folder) append(name, text string) {
	file := f.open(name)
	defer file.Close()
	_, err := file.WriteString(text)
	f.must(err)
}

// follow starts the pipeline, and waits until it says so much.
func (f folder) follow(said string) *clitest.Process {
	f.Helper()
	p := clitest.Start(f, f.dir, "-e", f.config)
	clitest.Await(f, "the message "+said, func() bool { return strings.Contains(p.Stderr.String(), said) })
	return p
}

func (f folder) await(want string) {
	f.Helper()
	clitest.Await(f, fmt.Sprintf("the output %.80q", want), func() bool { return len(f.read("out.txt")) >= len(want) })
	f.expect(want)
}

func (f folder) expect(want string) {
	f.Helper()
	if got := f.read("out.txt"); got != want {
		f.Fatalf("the output has %d bytes, %.300q; want %d, %.300q", len(got), got, len(want), want)
	}
}

func (f folder) stop(p *clitest.Process) {
	f.Helper()
	if r := p.Stop(syscall.SIGTERM); r.Status != 0 {
		f.Fatalf("status %d: %s", r.Status, r.Stderr)
	}
}

func (f folder) once() clitest.Result {
	f.Helper()
	r := clitest.Run(f, f.dir, "", "--once", "-e", f.config)
	if r.Status != 0 {
		f.Fatalf("status %d: %s", r.Status, r.Stderr)
	}
	return r
}

// lines returns the numbered lines from first up to end.
func lines(first, end int) string {
	var text strings.Builder
	for i := first; i < end; i++ {
		fmt.Fprintf(&text, "line %07d\n", i)
	}
	return text.String()
}
