package main

import (
	"bufio"
	"cmp"
	"fmt"
	"hash/maphash"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A timing is one run of one command.
type timing struct {
	wall, cpu time.Duration
	megabytes int
}

// cost is the time by which runs are compared.
func (t timing) cost() float64 {
	if *byCPU {
		return t.cpu.Seconds()
	}
	return t.wall.Seconds()
}

func median(runs []timing) timing {
	slices.SortFunc(runs, func(a, b timing) int { return cmp.Compare(a.cost(), b.cost()) })
	return runs[len(runs)/2]
}

type result struct {
	job               string
	rows              int
	rival             tool
	ours, theirs, one timing
}

func (r result) ratio() float64 { return r.theirs.cost() / r.ours.cost() }

// countRows returns the size of the job's input, in proportion to -rows.
func (j job) countRows() int { return max(*rows/j.data.share, 10) }

// measure runs every rival once, to check its output and find the fastest,
// and then that one and ours by turns.
func (j job) measure(binary, root string) result {
	r := result{job: j.name, rows: j.countRows()}
	large, tiny := j.stage(binary, filepath.Join(root, "large"), r.rows), j.stage(binary, filepath.Join(root, "tiny"), 1)
	ours := []timing{large.run(j.ours, j.status)}
	var want string
	if !j.rivals[0].baseline {
		want = large.digest(j.query)
	}
	for _, rival := range j.rivals {
		if t := large.run(rival, 0); r.rival.name == "" || t.cost() < r.theirs.cost() {
			r.rival, r.theirs = rival, t
		}
		if !rival.baseline && large.digest(j.query) != want {
			must(fmt.Errorf("the output of %s differs", rival.name))
		}
	}
	theirs, one := []timing{r.theirs}, []timing{tiny.run(j.ours, 0)}
	for range *runs - 1 {
		ours, theirs, one = large.repeat(ours, j.ours, j.status), large.repeat(theirs, r.rival, 0), tiny.repeat(one, j.ours, 0)
	}
	r.ours, r.theirs, r.one = median(ours), median(theirs), median(one)
	return r
}

// A stage is a folder that holds a job's input.
type stage struct {
	dir  string
	fill *strings.Replacer
}

func (j job) stage(binary, dir string, rows int) stage {
	j.data.make(dir, rows)
	s := stage{dir, strings.NewReplacer("DATASTASH", binary, "INPUT", j.data.path, "ROWS", strconv.Itoa(rows))}
	if j.before.args != nil {
		s.remove("made.*")
		s.run(j.before, 0)
	}
	return s
}

func (s stage) glob(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(s.dir, pattern))
	must(err)
	return paths
}

func (s stage) remove(pattern string) {
	for _, path := range s.glob(pattern) {
		must(os.RemoveAll(path))
	}
}

// prepareCommand deletes the output and state of the previous run, and returns
// the command for t. The arguments in wrapper precede those of t.
func (s stage) prepareCommand(t tool, wrapper ...string) *exec.Cmd {
	s.remove("out.*")
	s.remove("state")
	args := slices.Clone(wrapper)
	for _, arg := range t.args {
		args = append(args, s.fill.Replace(arg))
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), "XDG_STATE_HOME="+filepath.Join(s.dir, "state"))
	return cmd
}

// run times t, which must exit with status. GNU time gives the peak memory,
// because a child of this process would inherit this one's.
func (s stage) run(t tool, status int) timing {
	cmd := s.prepareCommand(t, "time", "-f", "%M")
	var messages strings.Builder
	cmd.Stderr = &messages
	began := time.Now()
	err := cmd.Run()
	wall, said := time.Since(began), strings.Fields(messages.String())
	tagged := slices.ContainsFunc(said, func(word string) bool { return strings.HasPrefix(word, "_") })
	if cmd.ProcessState.ExitCode() != status || status == 0 && tagged {
		must(fmt.Errorf("%s did not run as expected (%v): %.600s", t.name, err, &messages))
	}
	kilobytes, err := strconv.Atoi(said[len(said)-1])
	must(err)
	return timing{wall, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), kilobytes >> 10}
}

// repeat adds a run, unless the command is so slow that noise matters little.
func (s stage) repeat(runs []timing, t tool, status int) []timing {
	if runs[0].cost() > 2.5 {
		return runs
	}
	return append(runs, s.run(t, status))
}

var seed = maphash.MakeSeed()

// digest sums up the rows of the output, in any order.
func (s stage) digest(query string) string {
	switch {
	case s.glob("out.db") != nil:
		return output(s.dir, "sqlite3", "out.db", "SELECT count(*), sum(ID), sum(length(Name)), round(sum(Price)) FROM sales")
	case query != "":
		return output(s.dir, "duckdb", "-csv", "-c", "SELECT count(*), sum(hash(t)) FROM "+query+" t")
	}
	var sum uint64
	for _, path := range s.glob("out.*") {
		file, err := os.Open(path)
		must(err)
		lines := bufio.NewScanner(file)
		for lines.Buffer(make([]byte, 1<<20), 1<<20); lines.Scan(); {
			sum += maphash.Bytes(seed, lines.Bytes())
		}
		must(lines.Err())
		file.Close()
	}
	return fmt.Sprint(sum)
}

func output(dir string, args ...string) string {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	text, err := cmd.Output()
	if err != nil {
		must(fmt.Errorf("%s: %w\n%s", strings.Join(args, " "), err, text))
	}
	return strings.TrimSpace(string(text))
}
