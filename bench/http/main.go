// Command http times datastash's HTTP outputs against a loopback server that
// does no work: one POST per row beside a bare net/http loop, over HTTP, HTTPS and
// HTTP/2, then batches and the bulk API. With -latency the server waits as a distant one would.
//
//	go run ./bench/http ./datastash
package main

import (
	"bytes"
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	connections = 5
	pipeline    = `input { file { path => %q start_position => "beginning" sincedb_path => "/dev/null" } }
filter { csv { autodetect_column_names => true remove_field => ["message", "host", "path", "@timestamp", "@version"] } }
output { %s }`
)

func main() {
	rows := flag.Int("rows", 200_000, "rows to post one by one")
	batched := flag.Int("batched", 2_000_000, "rows to post in batches")
	runs := flag.Int("runs", 3, "runs of each job, of which the quickest counts")
	bare := flag.String("bare", "", "only run the bare loop, against this URL")
	latency := flag.Duration("latency", 0, "mean wait before each answer, which varies by half")
	flag.Parse()
	if *bare != "" {
		bareLoop(*bare, *rows)
		return
	}
	if flag.NArg() != 1 {
		log.Fatal("usage: go run ./bench/http [flags] DATASTASH")
	}
	dir, err := os.MkdirTemp("", "bench")
	check(err)
	defer os.RemoveAll(dir)

	datastash := func(server *server, rows int, output string) []string {
		path := filepath.Join(dir, "sales"+strconv.Itoa(rows)+".csv")
		check(os.WriteFile(path, sales(rows), 0o600))
		return []string{flag.Arg(0), "--once", "--path.data", dir, "-e", fmt.Sprintf(pipeline, path, fmt.Sprintf(output, server.URL))}
	}
	fmt.Printf("%-16s %12s %16s\n", "job", "rows/s", "client CPU µs/row")
	for _, protocol := range []string{"HTTP", "HTTPS", "HTTP/2"} {
		server := newServer(*latency, protocol)
		bareRate, bareCPU := server.time(protocol+" bare loop", *runs, *rows, 1, []string{os.Args[0], "-bare", server.URL, "-rows", strconv.Itoa(*rows)})
		rate, cpu := server.time(protocol+" POST", *runs, *rows, 1, datastash(server, *rows,
			`http { url => %q http_method => post ssl_verification_mode => none pool_max_per_route => `+strconv.Itoa(connections)+` }`))
		fmt.Printf("%s: one POST per row runs at %.0f%% of the bare loop, or %.0f%% by CPU time\n", protocol, 100*rate/bareRate, 100*bareCPU.Seconds()/cpu.Seconds())
		server.Close()
	}
	server := newServer(*latency, "HTTP")
	defer server.Close()
	server.time("ndjson", *runs, *batched, 1, datastash(server, *batched, `http { url => %q http_method => post format => ndjson batch_size => 1000 }`))
	server.time("elasticsearch", *runs, *batched, 2, datastash(server, *batched, `elasticsearch { hosts => %q index => sales }`))
}

func sales(rows int) []byte {
	text := []byte("Sku,Name,SearchKeywords,Main,Price,ID,Brands\n")
	for i := range rows {
		text = fmt.Appendf(text, "SK-%07d,Steel Travel Kettle,\"Compact, Smart, Mug\",Home,%d.%02d,%d,Deluxe Ltd\n", i, i%500, i%100, i)
	}
	return text
}

func bareLoop(url string, rows int) {
	const body = `{"Sku":"SK-0000001","Name":"Steel Travel Kettle","SearchKeywords":"Compact, Smart, Mug","Main":"Home","Price":"1.01","ID":"1","Brands":"Deluxe Ltd"}`
	client := http.Client{Transport: &http.Transport{
		MaxIdleConnsPerHost: connections, ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}}
	var sent atomic.Int64
	var senders sync.WaitGroup
	for range connections {
		senders.Go(func() {
			for sent.Add(1) <= int64(rows) {
				reply, err := client.Post(url, "application/json", strings.NewReader(body))
				check(err)
				io.Copy(io.Discard, reply.Body)
				reply.Body.Close()
			}
		})
	}
	senders.Wait()
}

// server counts the lines that it is posted.
type server struct {
	*httptest.Server
	lines atomic.Int64
}

type lineCounter int64

func (n *lineCounter) Write(p []byte) (int, error) {
	*n += lineCounter(bytes.Count(p, []byte("\n")))
	return len(p), nil
}

// newServer starts a server for the protocol HTTP, HTTPS or HTTP/2. The last also offers HTTP/1.1, as public APIs do.
func newServer(latency time.Duration, protocol string) *server {
	s := new(server)
	buffers := sync.Pool{New: func() any { return new([64 << 10]byte) }}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			io.WriteString(w, `{"version":{"number":"8.17.0"}}`)
			return
		}
		buffer := buffers.Get().(*[64 << 10]byte)
		defer buffers.Put(buffer)
		var lines lineCounter
		io.CopyBuffer(&lines, r.Body, buffer[:])
		s.lines.Add(max(1, int64(lines)))
		if latency > 0 {
			time.Sleep(latency/2 + rand.N(latency))
		}
		if r.URL.Path == "/_bulk" {
			io.WriteString(w, `{"errors":false,"items":[`+strings.Repeat(`{"index":{"status":201}},`, int(lines/2)-1)+`{"index":{"status":201}}]}`)
		}
	}))
	switch protocol {
	case "HTTP":
		s.Start()
	case "HTTP/2":
		s.EnableHTTP2, s.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
		fallthrough
	default:
		s.StartTLS()
	}
	return s
}

// time runs a command, checks that all rows arrived, and returns the best rate and its CPU time.
func (s *server) time(name string, runs, rows, linesPerRow int, command []string) (best float64, cpu time.Duration) {
	for range runs {
		cmd := exec.Command(command[0], command[1:]...)
		start := time.Now()
		if output, err := cmd.CombinedOutput(); err != nil {
			log.Fatalf("%s: %v\n%s", name, err, output)
		}
		if rate := float64(rows) / time.Since(start).Seconds(); rate > best {
			best, cpu = rate, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
		}
		if got := int(s.lines.Swap(0)) / linesPerRow; got != rows {
			log.Fatalf("%s: %d of %d rows arrived", name, got, rows)
		}
	}
	fmt.Printf("%-16s %12.0f %16.2f\n", name, best, cpu.Seconds()*1e6/float64(rows))
	return best, cpu
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
