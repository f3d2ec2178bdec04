package connectors_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
	"datastash/internal/testutil/servers"
)

func redisInput(s *servers.Server, options string) string {
	return fmt.Sprintf(`input { redis { %sport => %d codec => plain %s } }`, local, s.Port, options)
}

func redisOutput(s *servers.Server, options string) string {
	return fmt.Sprintf(` output { redis { host => "%s" codec => plain { format => "%%{message}" } %s } }`, s.Addr, options)
}

const ordersList = `key => "orders" data_type => list `

func push(t *testing.T, s *servers.Server, rows []string) {
	s.Query(t, "RPUSH orders "+strings.Join(rows, " "))
}

func wantEmpty(t *testing.T, s *servers.Server) {
	t.Helper()
	exactly(t, strings.Fields(s.Query(t, "KEYS *")), nil)
}

func TestRedisListKeepsEntriesUntilDelivery(t *testing.T) {
	t.Parallel()
	s, g, rows := servers.Redis(t), newGate(t), numbered(0, 3000)
	push(t, s, rows)
	r := start(t, t.TempDir(), redisInput(s, ordersList)+g.output)
	r.await("the first request", g.reached.Load)
	r.crash()
	clitest.Await(t, "Redis to notice", func() bool { return strings.TrimSpace(s.Query(t, "PUBSUB CHANNELS")) == "" })

	// The next reader has no state in common with the first, and Redis is full.
	s.Query(t, "CONFIG SET maxmemory 1")
	dir := t.TempDir()
	if result := clitest.Run(t, dir, "", "--once", "-e", redisInput(s, ordersList)+toLines); result.Status != 0 {
		t.Fatal(result.Stderr)
	}
	exactly(t, split(clitest.Read(t, dir, "out")), rows)
	wantEmpty(t, s)
}

func TestRedisListAcrossARestart(t *testing.T) {
	t.Parallel()
	s, g, rows := servers.Redis(t), newGate(t), numbered(0, 6000)
	push(t, s, rows[:3000])
	r := start(t, t.TempDir(), redisInput(s, ordersList)+g.output)
	r.await("the first request", g.reached.Load)
	s.Stop()
	g.open()
	r.awaitLog("trying again")
	s.Start()
	push(t, s, rows[3000:])
	r.await("all rows", func() bool { return len(g.messages()) >= len(rows) })
	r.stop()
	exactly(t, g.messages(), rows)
	wantEmpty(t, s)
}

func TestRedisListIsSharedByLiveReaders(t *testing.T) {
	t.Parallel()
	s, g, rows := servers.Redis(t), newGate(t), numbered(0, 5000)
	push(t, s, rows)
	stuck := start(t, t.TempDir(), redisInput(s, ordersList)+g.output)
	stuck.await("the first request", g.reached.Load)
	quick := start(t, t.TempDir(), redisInput(s, ordersList)+toLines, "--once")
	quick.Wait()
	g.open()
	stuck.stop()
	got := append(g.messages(), quick.lines()...)
	exactly(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(rows)))
	wantEmpty(t, s)
}

func TestRedisChannelsAcrossARestart(t *testing.T) {
	t.Parallel()
	s, dir := servers.Redis(t), t.TempDir()
	r := start(t, dir, redisInput(s, `key => "news.*" data_type => pattern_channel`)+
		` output { file { path => "out" codec => line { format => "%{[@metadata][redis_channel]} %{message}" } } }`)
	publish := func(joins int, rows string) {
		r.await("the subscription", func() bool { return strings.Count(r.Stderr.String(), "listens to") == joins })
		if result := clitest.Run(t, dir, rows, "-e", "input { stdin {} }"+redisOutput(s, `key => "news.%{message}" data_type => channel`)); result.Status != 0 {
			t.Fatal(result.Stderr)
		}
	}
	publish(1, "a\na\nb\n")
	r.awaitLines(3)
	s.Restart()
	publish(2, "c\n")
	r.stop()
	exactly(t, r.lines(), []string{"news.a a", "news.a a", "news.b b", "news.c c"})
}

func TestRedisOutputAcrossARestart(t *testing.T) {
	t.Parallel()
	s, rows := servers.Redis(t), numbered(0, 6000)
	sender := startPipe(t, t.TempDir(), redisOutput(s, ordersList+"db => 2"))
	sender.feed(rows[:3000])
	clitest.Await(t, "the first rows", func() bool { return strings.TrimSpace(s.Query(t, "-n 2 LLEN orders")) != "0" })
	s.Stop()
	sender.feed(rows[3000:])
	clitest.Await(t, "a retry", func() bool { return strings.Contains(sender.stderr.String(), "trying again") })
	s.Start()
	sender.finish()
	exactly(t, distinct(strings.Fields(s.Query(t, "-n 2 LRANGE orders 0 -1"))), rows)
}

func TestRedisOutputFailsOverAndWaitsForRoom(t *testing.T) {
	t.Parallel()
	s, rows := servers.Redis(t), numbered(0, 100)
	broken, _ := listen(t, "127.0.0.1:0")
	go func() {
		for conn, err := broken.Accept(); err == nil; conn, err = broken.Accept() {
			conn.Close()
		}
	}()
	output := redisOutput(s, ordersList+"shuffle_hosts => false congestion_threshold => 10 congestion_interval => 0.02")
	sender := startPipe(t, t.TempDir(), strings.Replace(output, `"`+s.Addr+`"`, fmt.Sprintf("[%q, %q]", broken.Addr(), s.Addr), 1))
	sender.feed(rows)
	var got []string
	clitest.Await(t, "all rows", func() bool {
		some := strings.Fields(s.Query(t, "LPOP orders 100"))
		if got = append(got, some...); len(some) > 20 {
			t.Errorf("the list grew to %d", len(some))
		}
		return len(got) >= len(rows)
	})
	sender.finish()
	exactly(t, got, rows)
}

func TestRedisFaults(t *testing.T) {
	t.Parallel()
	s := servers.Redis(t)
	s.Query(t, "SET text x")
	check := func(status int, config string, parts ...string) {
		t.Helper()
		result := clitest.Run(t, t.TempDir(), `{"k":"text"}`+"\n{}\n"+`{"k":"list"}`+"\n", "--once", "-e", config)
		if contains(t, result.Stderr, parts...); result.Status != status || strings.Contains(result.Stderr, "s3cret") {
			t.Errorf("status %d:\n%s", result.Status, result.Stderr)
		}
	}
	const stdin = "input { stdin { codec => json_lines } }"
	check(3, stdin+redisOutput(s, `key => "%{k}" data_type => list`), "holds no list", "no value for %{k}", "1 written")
	check(1, stdin+redisOutput(s, `key => "text" data_type => list`), "key must name a list")
	check(1, redisInput(s, `key => "text" data_type => list`)+toLines, "key must name a list")
	s.Query(t, "CONFIG SET requirepass s3cret")
	check(1, redisInput(s, ordersList+`password => "s3cret?"`)+toLines, "check username and password")
	check(0, redisInput(s, `key => "list" data_type => list password => "s3cret"`)+toLines, "1 written")
}
