// Command events measures the events API on SQLite: it starts a server, posts
// single rows from many clients, kills the server, and counts the rows.
//
//	go run ./bench/events -binary ./datastash
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"datastash/internal/connector/sqldb"
)

var (
	binary   = flag.String("binary", "./datastash", "the datastash to measure")
	clients  = flag.Int("clients", 64, "clients, each with one request under way")
	duration = flag.Duration("time", 5*time.Second, "how long to post")
	keys     = flag.Bool("keys", false, "send an Idempotency-Key with each request")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	dir, err := os.MkdirTemp("", "datastash-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	server := exec.Command(*binary, "serve", "--listen", "127.0.0.1:0", "--path.data", dir, "--db", filepath.Join(dir, "bench.db"))
	messages, err := server.StderrPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		return err
	}
	line, _ := bufio.NewReader(messages).ReadString('\n')
	base, ok := strings.CutPrefix(strings.TrimSpace(line), "listening on ")
	var waits []time.Duration
	began := time.Now()
	if ok {
		waits = load(base + "/events/sales")
	}
	took := time.Since(began)
	server.Process.Kill()
	server.Wait()
	if len(waits) == 0 {
		return fmt.Errorf("no request was answered: %s", line)
	}
	stored, err := count(filepath.Join(dir, "bench.db"))
	if err != nil {
		return err
	}
	n, cpu := len(waits), server.ProcessState.UserTime()+server.ProcessState.SystemTime()
	fmt.Printf("%.0f requests/s from %d clients; median %v, 99th percentile %v; %v of server CPU each; %d answered, %d stored after a kill\n",
		float64(n)/took.Seconds(), *clients, waits[n/2].Round(10*time.Microsecond), waits[n*99/100].Round(10*time.Microsecond),
		(cpu / time.Duration(n)).Round(time.Microsecond), n, stored)
	if stored != n {
		return fmt.Errorf("the table has %d rows, not %d", stored, n)
	}
	return nil
}

// load returns how long each successful request took, sorted.
func load(url string) []time.Duration {
	var running sync.WaitGroup
	client, until := new(fasthttp.Client), time.Now().Add(*duration)
	waits := make([][]time.Duration, *clients)
	for c := range waits {
		running.Go(func() {
			var request fasthttp.Request
			var response fasthttp.Response
			request.SetRequestURI(url)
			request.Header.SetMethod(fasthttp.MethodPost)
			for id := c; time.Now().Before(until); id += *clients {
				request.SetBodyRaw(fmt.Appendf(nil, `{"id":%d,"sku":"sk-%d","name":"oak table","price":%d.25,"paid":true,"at":"2024-01-31T10:00:00Z"}`, id, id%977, id%500))
				if *keys {
					request.Header.Set("Idempotency-Key", strconv.Itoa(id))
				}
				began := time.Now()
				if err := client.Do(&request, &response); err != nil || response.StatusCode() != fasthttp.StatusOK {
					log.Printf("a client stopped: %v %s", err, response.Body())
					return
				}
				waits[c] = append(waits[c], time.Since(began))
			}
		})
	}
	running.Wait()
	return slices.Sorted(slices.Values(slices.Concat(waits...)))
}

func count(path string) (int, error) {
	address, err := sqldb.ParseAddress(path)
	if err != nil {
		return 0, err
	}
	db := sqldb.Open(address, nil)
	defer db.Close()
	rows, err := db.Query(context.Background(), "SELECT count(*) FROM sales")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(rows[0][0])
}
