package rubyhost

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"time"

	"datastash/event"
	"datastash/internal/connector/subprocess"
)

const (
	// killDelay is how long after its timeout the code may ignore Ruby's own interrupt.
	killDelay = 3 * time.Second
	// exitTimeout is how long at_exit handlers may take.
	exitTimeout = 5 * time.Second
)

var errUnresponsive = errors.New("the Ruby process did not respond within code_timeout, and was killed")

// process is one Ruby process. Each request is a line of JSON:
//
//	["load", log level, definitions]         one result for each definition
//	["filter", index, events, task ids]      one result for each event
//	["flush", index, is final]               any number of results
//
// Ruby answers with any number of ["partial", results] and ["format", arguments],
// and then ["done", results]. A result is a flat list of operations and operands.
type process struct {
	*subprocess.Process
	output io.ReadCloser
	reader *bufio.Reader
}

func startProcess() (*process, error) {
	command, err := newCommand("--disable=error_highlight")
	if err != nil {
		return nil, err
	}
	child, output, err := append(command, getMarker()).StartDependent("RUBY_GC_HEAP_FREE_SLOTS=100000") // fewer collections
	if err != nil {
		return nil, err
	}
	// If the write fails, so does the first exchange.
	_ = child.Write(appendLibraries(nil, "timestamp", "wire", "event", "ruby_filter", "aggregate_filter", "server"))
	return &process{child, output, bufio.NewReaderSize(output, 64<<10)}, nil
}

// exchange sends a request and returns its results, which live in b. After an
// error the process has ended, and the results are those that came before.
func (p *process) exchange(b *event.Batch, request []byte, timeout time.Duration) (results []event.Value, err error) {
	timer := time.AfterFunc(timeout+killDelay, func() {
		p.Kill()
		p.output.Close() // a forked child may hold the pipe open
	})
	for err = p.Write(request); err == nil; {
		var kind string
		var payload []event.Value
		if kind, payload, err = p.readMessage(b); err != nil {
			break
		}
		if kind == "format" && len(payload) == 2 {
			err = p.Write(formatPlaceholder(payload[0].String(), payload[1]))
			continue
		}
		if results = append(results, payload...); kind == "done" && timer.Stop() {
			return results, nil
		}
		timer.Reset(timeout + killDelay)
	}
	isUnresponsive := !timer.Stop()
	p.Kill()
	p.output.Close()
	if exitErr := p.Wait(); isUnresponsive {
		return results, errUnresponsive
	} else if exitErr != nil {
		err = exitErr
	}
	return results, fmt.Errorf("the Ruby process ended: %w", err)
}

func (p *process) readMessage(b *event.Batch) (kind string, payload []event.Value, err error) {
	line, err := p.reader.ReadString('\n')
	if err != nil {
		return "", nil, err
	}
	message, err := b.ParseJSON(line)
	if parts := message.Array(); err == nil && len(parts) == 2 {
		return parts[0].String(), parts[1].Array(), nil
	}
	return "", nil, errors.New("its response is malformed")
}

// close lets the process exit, and waits for that.
func (p *process) close() {
	defer time.AfterFunc(exitTimeout, p.Kill).Stop()
	p.CloseInput()
	_ = p.Wait() // every request has been answered
	p.output.Close()
}
