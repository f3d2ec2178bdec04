package subprocess

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"datastash/plugin"
)

// ErrTimeout reports a program that stopped responding and was terminated.
var ErrTimeout = errors.New("gave no answer in time")

// ErrLineCountMismatch reports a program that wrote more or fewer lines than it got,
// so that no response can be matched with its line.
var ErrLineCountMismatch = errors.New("must write exactly one line for each line that it reads")

// LineClient exchanges lines with a program, one response for each. The program
// starts when it is first needed, and again after it has ended.
type LineClient struct {
	Command Command
	Log     *slog.Logger
	// Timeout is the longest wait for one response.
	Timeout time.Duration
	// FlushTimeout is the idle time after which the program is assumed to buffer its
	// output. From then on it runs once for each RoundTrip, as it does if this is 0.
	FlushTimeout time.Duration

	process *Process
	output  io.Closer
	lines   chan string // closed once the output has ended
	tooLong bool        // set before lines is closed
}

// RoundTrip sends lines, each with its line feed, and returns the responses without.
// If the program fails, they are those that came before; after ErrLineCountMismatch
// there are none. If last is set, the program's input ends after these lines.
// A response that fails isValid also ends the input, so that the count is checked.
func (c *LineClient) RoundTrip(lines []byte, last bool, isValid func(response string) bool) (responses []string, err error) {
	isNewProcess := c.process == nil
	if isNewProcess {
		if err := c.start(); err != nil {
			return nil, err
		}
	}
	expected, process := bytes.Count(lines, []byte{'\n'}), c.process
	written := make(chan struct{})
	defer func() { <-written }() // lines is the caller's again
	go func() {
		_ = process.Write(lines) // a failure shows in the responses
		close(written)
	}()
	endInput := func() {
		last = true
		go func() { <-written; process.CloseInput() }()
	}
	if last || c.FlushTimeout == 0 {
		endInput()
	}
	timer := time.NewTimer(c.Timeout)
	defer timer.Stop()
	for stalled := false; ; {
		wait, complete := c.Timeout, !last && len(responses) == expected
		switch {
		case complete && !isNewProcess && len(c.lines) == 0:
			return responses, nil
		case complete: // a program that writes too much usually shows it at once
			wait = 20 * time.Millisecond
		case !last:
			wait = min(c.FlushTimeout, c.Timeout/2)
		}
		timer.Reset(wait)
		select {
		case line, open := <-c.lines:
			if !open {
				return c.checkResponses(responses, expected, stalled)
			}
			responses = append(responses, line)
			if len(responses) > expected {
				c.stop()
				return nil, fmt.Errorf("%s %w, but wrote more", c.Command, ErrLineCountMismatch)
			}
			if !last && !isValid(line) {
				endInput()
			}
		case <-timer.C:
			if complete {
				return responses, nil
			}
			if last {
				c.stop()
				if len(responses) == expected {
					return responses, nil
				}
				return responses, fmt.Errorf("%s %w (%v)", c.Command, ErrTimeout, c.Timeout)
			}
			stalled = true
			endInput()
		}
	}
}

// checkResponses validates the responses of a program whose output has ended.
func (c *LineClient) checkResponses(responses []string, expected int, stalled bool) ([]string, error) {
	process := c.process
	c.stop()
	err := process.Wait()
	switch {
	case len(responses) == expected:
		if stalled {
			c.FlushTimeout = 0
			c.Log.Warn(c.Command.String() + " answered only once its input had ended, so it now runs once for each batch; " +
				"for speed, make it flush after each line, or raise flush_timeout if it is only slow")
		}
		return responses, nil
	case c.tooLong:
		return responses, fmt.Errorf("%s wrote a line of over 64 MB", c.Command)
	case err != nil && !errors.Is(err, ErrUnread):
		return responses, err
	}
	return nil, fmt.Errorf("%s %w, but wrote %c for %c", c.Command, ErrLineCountMismatch, len(responses), expected)
}

func (c *LineClient) start() error {
	process, output, err := c.Command.StartPiped()
	if err != nil {
		return err
	}
	lines := make(chan string, 256)
	c.process, c.output, c.lines = process, output, lines
	go func() {
		defer close(lines)
		scanner := bufio.NewScanner(output)
		scanner.Buffer(make([]byte, 64<<10), plugin.MaxRecord)
		scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
			if atEOF && bytes.IndexByte(data, '\n') < 0 && process.Wait() != nil {
				return 0, nil, io.EOF // half a line from a program that died is no answer
			}
			return bufio.ScanLines(data, atEOF)
		})
		for scanner.Scan() {
			lines <- scanner.Text()
		}
		c.tooLong = errors.Is(scanner.Err(), bufio.ErrTooLong)
	}()
	return nil
}

func (c *LineClient) stop() {
	c.process.Stop()
	c.output.Close()
	for range c.lines {
	}
	c.process = nil
}

// Close ends the program's input and waits for it. It reports lines that were
// still to come, since earlier responses may then have gone to the wrong rows.
func (c *LineClient) Close() error {
	if c.process == nil {
		return nil
	}
	_, err := c.RoundTrip(nil, true, nil)
	return err
}
