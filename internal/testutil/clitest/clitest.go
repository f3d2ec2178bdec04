// Package clitest runs the datastash command in tests. The test binary plays
// the command, so nothing is built twice and the race detector covers it.
package clitest

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"datastash/app"
	"datastash/internal/base/mem"
)

// Main is a test package's TestMain. It puts datastash on the PATH, with
// recycled buffers poisoned.
func Main(m *testing.M) {
	testscript.Main(m, map[string]func(){"datastash": func() {
		mem.Poison = true
		app.Main()
	}})
}

// Scripts runs each testdata/*.txtar. Beyond testscript's commands there are
// `exits STATUS PROGRAM ARG...` and `await FILE TEXT`, which waits for a file
// to hold the text. setup may add servers and variables.
func Scripts(t *testing.T, setup ...func(*testscript.Env) error) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) (err error) {
			env.Setenv("XDG_STATE_HOME", filepath.Join(env.WorkDir, ".state"))
			env.Setenv("GORACE", quickRace)
			for _, f := range setup {
				err = errors.Join(err, f(env))
			}
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "await": await},
	})
}

// quickRace spares each run the race detector's second of sleep at exit.
const quickRace = "atexit_sleep_ms=0"

func exits(ts *testscript.TestScript, _ bool, args []string) {
	if got := strconv.Itoa(statusOf(ts.Exec(args[1], args[2:]...))); got != args[0] {
		ts.Fatalf("exit status %s, want %s", got, args[0])
	}
}

func await(ts *testscript.TestScript, _ bool, args []string) {
	if !waitUntil(func() bool {
		data, _ := os.ReadFile(ts.MkAbs(args[0]))
		return strings.Contains(string(data), args[1])
	}) {
		ts.Fatalf("%s never held %q", args[0], args[1])
	}
}

func statusOf(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	} else if err != nil {
		return -1
	}
	return 0
}

// waitUntil polls done every 5 ms, and returns false after a timeout of one minute.
func waitUntil(done func() bool) bool {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if done() {
			return true
		}
	}
	return false
}

// Await waits, for a minute at most, until done reports true.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	if !waitUntil(done) {
		t.Fatalf("gave up waiting for %s", what)
	}
}

// RequireExecutable returns the path of program. If it is not on the PATH, the test
// is skipped, or fails when CI=true.
func RequireExecutable(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	return path
}

// SkipIfShort skips the test under -short, also when CI=true. reason says what
// makes it slow.
func SkipIfShort(t testing.TB, reason string) {
	t.Helper()
	if testing.Short() {
		t.Skip("skipped under -short: " + reason)
	}
}

// Command prepares datastash to run in dir, with its state in dir/.state.
func Command(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command("datastash", args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "XDG_STATE_HOME="+filepath.Join(dir, ".state"), "GORACE="+quickRace)
	return cmd
}

// Result is what a finished run left.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Run runs datastash in dir to its end.
func Run(t testing.TB, dir, stdin string, args ...string) Result {
	t.Helper()
	cmd := Command(dir, args...)
	cmd.Stdin = strings.NewReader(stdin)
	return start(t, cmd).Wait()
}

// Process is a run in the background. It is killed when the test ends.
type Process struct {
	*os.Process
	Stdout, Stderr Output
	// Done is closed when the process has ended.
	Done   chan struct{}
	status int
}

// Start runs datastash in dir, in the background.
func Start(t testing.TB, dir string, args ...string) *Process {
	t.Helper()
	return start(t, Command(dir, args...))
}

func start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.Stdout, &p.Stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p.Process = cmd.Process
	go func() {
		p.status = statusOf(cmd.Wait())
		close(p.Done)
	}()
	t.Cleanup(func() {
		if r := p.Stop(os.Kill); strings.Contains(r.Stderr, "DATA RACE") {
			t.Error(r.Stderr)
		} else if t.Failed() {
			t.Logf("%v:\n%s", cmd.Args, r.Stderr[max(len(r.Stderr)-2000, 0):])
		}
	})
	return p
}

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	<-p.Done
	return Result{p.Stdout.String(), p.Stderr.String(), p.status}
}

// Stop sends a signal, unless the process has ended, and waits.
func (p *Process) Stop(signal os.Signal) Result {
	_ = p.Signal(signal)
	return p.Wait()
}

// Output is a buffer that may be read while a process writes to it.
type Output struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.String()
}

// Write creates or replaces the file dir/name.
func Write(t testing.TB, dir, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

// Read returns the text of dir/name, or nothing if there is no such file.
func Read(t testing.TB, dir, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		t.Fatal(err)
	}
	return string(data)
}

// Gzip returns text, packed.
func Gzip(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	w.Write([]byte(text)) // a Buffer takes all
	w.Close()
	return packed.String()
}
