package cluster_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"datastash/internal/storage/rejects"
	"datastash/internal/testutil/clitest"
	"datastash/internal/testutil/servers"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// site is a NATS server and a shared folder.
type site struct {
	t    *testing.T
	dir  string
	nats *servers.Server
}

func newSite(t *testing.T, config ...string) *site {
	t.Parallel()
	return &site{t, t.TempDir(), servers.NATS(t, config...)}
}

// worker starts one in a folder of its own, with the shared folder as its root.
func (s *site) worker(args ...string) *clitest.Process {
	s.t.Helper()
	p := clitest.Start(s.t, s.t.TempDir(), append([]string{"worker", "--nats", s.nats.URL, "--root", s.dir}, args...)...)
	awaitLog(s.t, p, "listening for jobs")
	return p
}

func (s *site) start(args ...string) *clitest.Process {
	if !slices.Contains(args, "--nats") {
		args = append([]string{"--nats", s.nats.URL}, args...)
	}
	return clitest.Start(s.t, s.dir, append([]string{"import", "--rejects", "rejects.jsonl"}, args...)...)
}

func (s *site) run(args ...string) clitest.Result {
	s.t.Helper()
	return wait(s.t, s.start(args...))
}

func (s *site) write(name, text string) { clitest.Write(s.t, s.dir, name, text) }

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

// rejects returns each row of the rejects file as line:raw.
func (s *site) rejects() (all []string) {
	s.t.Helper()
	for line := range strings.Lines(clitest.Read(s.t, s.dir, "rejects.jsonl")) {
		r, err := rejects.Parse([]byte(line))
		if err != nil {
			s.t.Fatal(err)
		}
		all = append(all, fmt.Sprintf("%d:%s", r.Line, r.Raw))
	}
	return all
}

func wait(t *testing.T, p *clitest.Process) clitest.Result {
	t.Helper()
	clitest.Await(t, "the command to end", func() bool {
		select {
		case <-p.Done:
			return true
		default:
			return false
		}
	})
	return p.Wait()
}

func awaitLog(t *testing.T, p *clitest.Process, text string) {
	t.Helper()
	clitest.Await(t, text, func() bool { return strings.Contains(p.Stderr.String(), text) })
}

func expect(t *testing.T, r clitest.Result, status int, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.Stderr, text) {
			t.Errorf("%q is missing from:\n%s", text, r.Stderr)
		}
	}
	if r.Status != status {
		t.Fatalf("exit status %d, want %d:\n%s", r.Status, status, r.Stderr)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if a, b := fmt.Sprint(got), fmt.Sprint(want); a != b {
		t.Errorf("got  %.600s\nwant %.600s", a, b)
	}
}

// sample is a table with the ids from 0 to rows-1, whose notes span two lines.
type sample struct {
	text    string
	rows    int
	blank   int
	rejects []string
}

// newSample adds a damaged and a blank row after every so many, if that is not 0.
func newSample(rows, padding, every int) sample {
	s, line := sample{rows: rows}, 2
	var text strings.Builder
	text.WriteString("id,note,amount\n")
	for id := range rows {
		fmt.Fprintf(&text, "%d,\"%s\n%d,x\",%d.5\n", id, strings.Repeat("é", padding/2), id, id%100)
		if line += 2; every > 0 && id%every == every/2 {
			text.WriteString("damaged,row\n\n")
			s.rejects, s.blank, line = append(s.rejects, fmt.Sprintf("%d:damaged,row", line)), s.blank+1, line+2
		}
	}
	s.text = text.String()
	return s
}

// census is a query, and what it answers if the table t has each row once.
func (s sample) census() (query, answer string) {
	return "SELECT count(*), count(DISTINCT id), min(id), max(id) FROM t", fmt.Sprintf("%d|%[1]d|0|%d", s.rows, s.rows-1)
}

// summary is the last line of a plain import of the file, without the rejects' place.
func (s *site) summary(name string) string {
	s.t.Helper()
	r := clitest.Run(s.t, s.dir, "", "import", name, "--to", filepath.Join(s.t.TempDir(), "plain.jsonl"))
	lines := strings.Split(strings.TrimSpace(r.Stderr), "\n")
	counts, _, _ := strings.Cut(lines[len(lines)-1], " in ")
	if !strings.HasSuffix(counts, "set aside") {
		s.t.Fatal(r.Stderr)
	}
	return counts
}
