// Command speed reproduces docs/performance.md. It makes seeded data, times
// datastash through the command line beside its peers, checks that their
// outputs agree, and then runs the benchmarks that need a server.
//
//	go run ./bench/speed ./datastash                  everything
//	go run ./bench/speed ./datastash clean 'filter/*' some jobs
//	go run ./bench/speed -profile FILE ./datastash    a profile for PGO
//
// Run it in the repository's root, on Linux, with GNU time, duckdb, qsv,
// sqlite3 and a python that has polars and fastexcel on the PATH. -profile needs only Go.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"datastash/test/patterns/geodb"
)

const page = "docs/performance.md"

var (
	rows    = flag.Int("rows", 2_000_000, "rows of the largest inputs; the others are in proportion")
	runs    = flag.Int("runs", 3, "runs of each command, of which the median counts")
	write   = flag.Bool("write", false, "put the tables into "+page)
	byCPU   = flag.Bool("cpu", false, "compare CPU times instead of wall times, for a busy machine")
	keep    = flag.String("keep", "", "make the data in this folder, or use what is there, and leave it")
	profile = flag.String("profile", "", "write the merged CPU profile of the headline jobs to this file, and compare nothing")
)

// others are the benchmarks with a program of their own, as arguments of go.
var others = []struct{ name, command string }{
	{"http", "run ./bench/http -rows 100000 DATASTASH"},
	{"tcp", "run ./bench/tcp -binary DATASTASH"},
	{"events", "run ./bench/events -time 3s -binary DATASTASH"},
	{"databases", "test ./bench/databases -bench . -benchtime 3x -binary DATASTASH"},
	{"batch", "run ./bench/batch DATASTASH"},
	{"shards", "test ./bench/shards -bench . -benchtime 1x"},
}

func main() {
	log.SetFlags(0)
	if flag.Parse(); flag.NArg() == 0 || *runs < 1 || *write && (flag.NArg() > 1 || *byCPU) {
		log.Fatal("usage: go run ./bench/speed [flags] DATASTASH [JOB...]; -write goes with neither JOB nor -cpu")
	}
	if err := run(flag.Arg(0), flag.Args()[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(program string, patterns []string) (failures error) {
	binary, err := filepath.Abs(program)
	must(err)
	root := *keep
	if root == "" {
		root, err = os.MkdirTemp(getScratchDirectory(), "speed")
		must(err)
		defer os.RemoveAll(root)
	}
	root, err = filepath.Abs(root)
	must(err)
	must(errors.Join(os.MkdirAll(root, 0o777), geodb.Write(root)))
	if *profile != "" {
		writeProfile(binary, root, *profile)
		return nil
	}
	tried := 0
	try := func(name string, measure func()) {
		if len(patterns) > 0 && !slices.ContainsFunc(patterns, func(p string) bool { ok, _ := path.Match(p, name); return ok }) {
			return
		}
		defer func() {
			if cause := recover(); cause != nil {
				failures = errors.Join(failures, fmt.Errorf("%s: %v", name, cause))
			}
		}()
		tried++
		fmt.Fprint(os.Stderr, name, " ")
		measure()
	}
	var results []result
	for _, j := range jobs() {
		try(j.name, func() { results = append(results, j.measure(binary, root)) })
	}
	var servers string
	for _, o := range others {
		try(o.name, func() {
			args := strings.Fields("go " + o.command)
			if i := slices.Index(args, "DATASTASH"); i >= 0 {
				args[i] = binary
			}
			text := regexp.MustCompile(`(?m)^(goos|goarch|pkg|cpu|PASS|ok)\b.*\n?`).ReplaceAllString(output(".", args...), "")
			servers += fmt.Sprintf("```text\n$ go %s\n%s\n```\n", strings.Replace(o.command, "DATASTASH", "./datastash", 1), strings.TrimSpace(text))
		})
	}
	if tried == 0 {
		return fmt.Errorf("no job matches %q; %s names them", patterns, page)
	}
	slices.SortFunc(results, func(a, b result) int { return cmp.Compare(a.ratio(), b.ratio()) })
	var headlineResults, otherResults []result
	for _, r := range results {
		if slices.ContainsFunc(headlines(), func(j job) bool { return j.name == r.job }) {
			headlineResults = append(headlineResults, r)
		} else {
			otherResults = append(otherResults, r)
		}
	}
	slices.Reverse(headlineResults)
	headline, peers, baselines := table(headlineResults, false), table(otherResults, false), table(otherResults, true)
	fmt.Printf("\n\n%s\n%s\n%s\n%s", headline, peers, baselines, servers)
	if *write {
		rewrite(map[string]string{"machine": machine(), "headlines": headline, "peers": peers, "baselines": baselines, "servers": servers})
		must(os.WriteFile(chartPath, []byte(drawChart(headlineResults)), 0o666))
	}
	return failures
}

// getScratchDirectory returns /dev/shm where it exists, to exclude disk time.
func getScratchDirectory() string {
	if _, err := os.Stat("/dev/shm"); err != nil {
		return os.TempDir()
	}
	return "/dev/shm"
}

func table(results []result, baselines bool) (text string) {
	for _, r := range results {
		if r.rival.baseline == baselines {
			rows := float64(r.rows)
			text += fmt.Sprintf("| %s | %.2f | %s | %.2f | %.2f | %s | %s | %.2f | %d | %.0f |\n", r.job, r.ratio(), r.rival.name, r.theirs.cost(),
				r.ours.cost(), grouped(r.rows), grouped(int(rows/r.ours.cost()/1000)*1000), r.ours.cpu.Seconds()*1e6/rows, r.ours.megabytes, r.one.cost()*1000)
		}
	}
	if text == "" {
		return ""
	}
	rival := "Fastest peer"
	if baselines {
		rival = "Baseline"
	}
	return "| Job | Ratio | " + rival + " | Its s | Our s | Rows | Rows/s | CPU µs/row | Peak MB | One row, ms |\n|---|--:|---|--:|--:|--:|--:|--:|--:|--:|\n" + text
}

func grouped(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

func machine() string {
	version := func(args ...string) string {
		return regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(output(".", args...))
	}
	return fmt.Sprintf("Measured on %d cores of an %s (%s/%s), with DuckDB %s, Polars %s, qsv %s and sqlite3 %s.\n", runtime.NumCPU(),
		output(".", "sh", "-c", "lscpu | sed -n 's/^Model name: *//p'"), runtime.GOOS, runtime.GOARCH, version("duckdb", "--version"),
		version(polars("print(pl.__version__)").args...), version("qsv", "--version"), version("sqlite3", "--version"))
}

// rewrite replaces what stands between <!-- NAME --> and <!-- end --> in the page.
func rewrite(parts map[string]string) {
	text, err := os.ReadFile(page)
	must(err)
	marked := regexp.MustCompile(`(?s)<!-- (\w+) -->\n.*?<!-- end -->`)
	must(os.WriteFile(page, marked.ReplaceAllFunc(text, func(old []byte) []byte {
		name := marked.FindSubmatch(old)[1]
		return fmt.Appendf(nil, "<!-- %s -->\n%s<!-- end -->", name, parts[string(name)])
	}), 0o666))
}

// must abandons the current job; the others still run.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
