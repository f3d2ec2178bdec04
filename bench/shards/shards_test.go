//go:build unix

// Package shards_test measures what cutting an import into shards costs.
package shards_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"datastash/internal/testutil/clitest"
	"datastash/internal/testutil/servers"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// BenchmarkShard has one worker load the same rows into Postgres as one shard and
// as many. The difference between the cheapest runs is the cost of the extra shards.
// It counts the CPU time of the command, the worker, NATS and Postgres together.
func BenchmarkShard(b *testing.B) {
	nats, db, dir := servers.NATS(b), servers.Postgres(b), b.TempDir()
	var text strings.Builder
	text.WriteString("id,name,amount\n")
	for id := range 100_000 {
		fmt.Fprintf(&text, "%d,%s,%d.5\n", id, strings.Repeat("oak ", 20), id%1000)
	}
	clitest.Write(b, dir, "t.csv", text.String())
	// A process's time is counted when it ends, so each load has servers of its own.
	rest := func() time.Duration {
		db.Query(b, "CHECKPOINT")
		db.Stop()
		nats.Stop()
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	spent := rest()
	load := func(size string) (cpu time.Duration, shards int) {
		db.Start()
		nats.Start()
		worker := clitest.Start(b, dir, "worker", "--nats", nats.URL, "--root", dir)
		r := clitest.Run(b, dir, "", "import", "t.csv", "--to", db.URL, "--nats", nats.URL, "--shard-size", size)
		if r.Status != 0 || db.Query(b, "SELECT count(*) FROM t") != "100000" {
			b.Fatal(r.Stderr)
		}
		db.Query(b, "DROP TABLE t, _datastash_progress")
		worker.Stop(os.Interrupt)
		shards, _ = strconv.Atoi(regexp.MustCompile(`has (\d+) shard`).FindStringSubmatch(r.Stderr)[1])
		before := spent
		spent = rest()
		return spent - before, shards
	}
	whole, cut, shards := time.Hour, time.Hour, 0
	for b.Loop() {
		cpu, _ := load("1GB")
		whole = min(whole, cpu)
		cpu, shards = load("64KB")
		cut = min(cut, cpu)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(shards), "shards")
	b.ReportMetric((cut-whole).Seconds()*1000/float64(shards-1), "cpu-ms/shard")
}
