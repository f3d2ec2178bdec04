// Command tcp measures the tcp input: it starts a pipeline to the null output,
// writes lines over loopback, and checks that each was counted.
//
//	go run ./bench/tcp -binary ./datastash
package main

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

var (
	binary  = flag.String("binary", "./datastash", "the datastash to measure")
	events  = flag.Int("events", 10_000_000, "lines to send, in all")
	senders = flag.Int("senders", 2, "connections")
	codec   = flag.String("codec", "line", "the input's codec; each line is a JSON object")
	queue   = flag.String("queue", "memory", "queue.type")
)

const perWrite = 1000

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
	config := fmt.Sprintf(`input { tcp { host => "127.0.0.1" port => 0 codec => %s } } output { null {} }`, *codec)
	pipeline := exec.Command(*binary, "--path.data", dir, "-S", "queue.type="+*queue, "-S", "queue.drain=true", "-e", config)
	stderr, err := pipeline.StderrPipe()
	if err == nil {
		err = pipeline.Start()
	}
	if err != nil {
		return err
	}
	defer pipeline.Process.Kill()
	messages := bufio.NewReader(stderr)
	line, _ := messages.ReadString('\n')
	_, address, ok := strings.Cut(strings.TrimSpace(line), "listens on tcp ")
	if !ok {
		return fmt.Errorf("the pipeline did not start: %s", line)
	}

	began, writes := time.Now(), *events / *senders / perWrite
	var sending errgroup.Group
	for range *senders {
		sending.Go(func() error { return send(address, writes) })
	}
	if err = sending.Wait(); err == nil {
		err = pipeline.Process.Signal(os.Interrupt)
	}
	if err != nil {
		return err
	}
	summary, _ := io.ReadAll(messages)
	sent := writes * *senders * perWrite
	if err := pipeline.Wait(); err != nil || !strings.Contains(string(summary), fmt.Sprintf(" %d written", sent)) {
		return fmt.Errorf("%d lines were sent, but: %s", sent, summary)
	}
	wall, cpu := time.Since(began), pipeline.ProcessState.UserTime()+pipeline.ProcessState.SystemTime()
	fmt.Printf("%d events in %.2f s: %.2f million a second, %.2f million a CPU second\n",
		sent, wall.Seconds(), float64(sent)/wall.Seconds()/1e6, float64(sent)/cpu.Seconds()/1e6)
	return nil
}

// send returns once the pipeline has read everything.
func send(address string, writes int) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	var lines []byte
	for i := range perWrite {
		lines = fmt.Appendf(lines, `{"id":%d,"level":"info","path":"/orders/%d","status":200,"ms":%d.5,"agent":"curl/8.5.0"}`+"\n", i, i*7919, i%90)
	}
	for range writes {
		if _, err := conn.Write(lines); err != nil {
			return err
		}
	}
	if err := conn.(*net.TCPConn).CloseWrite(); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, conn)
	return err
}
