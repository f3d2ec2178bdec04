//go:build linux

// Package stored_test resumes from state that earlier builds wrote.
//
// Each testdata/COMMIT/TEST.tar.gz is the working directory that the binary of
// COMMIT left after the record step of TEST. Never regenerate one to make a test
// pass: users have that state. To add the fixtures of a release, run
//
//	go test ./test/stored -record.binary /path/to/datastash -record.commit COMMIT
//
// The tests use only the command line, the HTTP API and third-party clients, so
// they are independent of the package layout.
package stored_test

import (
	"database/sql"
	"flag"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"datastash/internal/testutil/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

var (
	recordBinary = flag.String("record.binary", "", "write missing fixtures with the datastash at this absolute `path`")
	recordCommit = flag.String("record.commit", "", "`commit` that -record.binary was built from")
)

// workDir is the path by which datastash knows its working directory. State
// contains absolute paths and hashes of them; this path is the same on every
// machine, so a fixture is valid in any directory without being rewritten.
const workDir = "/proc/self/cwd"

// testFixtures calls resume in a fresh copy of each commit's fixture for this
// test. With -record.binary it calls record instead, and archives the result.
func testFixtures(t *testing.T, record, resume func(*testing.T)) {
	testdata, err := filepath.Abs("testdata")
	requireNoError(t, err)
	name := strings.TrimPrefix(t.Name(), "Test") + ".tar.gz"
	if *recordBinary != "" {
		recordFixture(t, filepath.Join(testdata, *recordCommit, name), record)
		return
	}
	archives, err := filepath.Glob(filepath.Join(testdata, "*", name))
	if len(archives) == 0 {
		t.Fatalf("no fixture named %s: %v", name, err)
	}
	for _, archive := range archives {
		t.Run(filepath.Base(filepath.Dir(archive)), func(t *testing.T) {
			t.Chdir(t.TempDir())
			extractArchive(t, archive)
			resume(t)
		})
	}
}

func recordFixture(t *testing.T, archive string, record func(*testing.T)) {
	if *recordCommit == "" {
		t.Fatal("-record.binary requires -record.commit")
	}
	if _, err := os.Stat(archive); err == nil {
		t.Skipf("%s exists", archive)
	}
	binaryDir := t.TempDir()
	requireNoError(t, os.Symlink(*recordBinary, filepath.Join(binaryDir, "datastash")))
	t.Setenv("PATH", binaryDir)
	t.Chdir(t.TempDir())
	record(t)
	if !t.Failed() {
		createArchive(t, archive)
	}
}

// runCommand runs datastash, checks its exit status and returns standard error.
func runCommand(t *testing.T, expectedStatus int, args ...string) string {
	t.Helper()
	result := clitest.Run(t, workDir, "", args...)
	if result.Status != expectedStatus {
		t.Fatalf("%q: exit status %d, expected %d:\n%s", args, result.Status, expectedStatus, result.Stderr)
	}
	return result.Stderr
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	return clitest.Read(t, ".", name)
}

func writeFile(t *testing.T, name, text string) {
	t.Helper()
	clitest.Write(t, ".", name, text)
}

// findFile returns the only path that matches pattern.
func findFile(t *testing.T, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if len(paths) != 1 {
		t.Fatalf("%s matches %q, expected one path: %v", pattern, paths, err)
	}
	return paths[0]
}

func waitForText(t *testing.T, name, text string) {
	t.Helper()
	clitest.Await(t, text+" in "+name, func() bool { return strings.Contains(readFile(t, name), text) })
}

// findFreeAddress returns a loopback address on which nothing listens.
func findFreeAddress(t *testing.T) *net.TCPAddr {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr)
}

// queryDatabase runs a statement on data.db. It returns a line for each row,
// with | between values.
func queryDatabase(t *testing.T, statement string) string {
	t.Helper()
	db, err := sql.Open("sqlite", "data.db?_pragma=busy_timeout(60000)")
	requireNoError(t, err)
	defer db.Close()
	rows, err := db.Query(statement)
	requireNoError(t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	requireNoError(t, err)
	values := make([]string, len(columns))
	targets := make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	var lines []string
	for rows.Next() {
		requireNoError(t, rows.Scan(targets...))
		lines = append(lines, strings.Join(values, "|"))
	}
	requireNoError(t, rows.Err())
	return strings.Join(lines, "\n")
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertEqual[T comparable](t *testing.T, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Errorf("actual:\n%v\nexpected:\n%v", actual, expected)
	}
}

func assertContains(t *testing.T, text, expected string) {
	t.Helper()
	if !strings.Contains(text, expected) {
		t.Errorf("%q is missing from:\n%.2000s", expected, text)
	}
}
