package subprocess

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"time"
)

// Process is a running program. What it writes to standard error goes to ours.
type Process struct {
	cmd    *exec.Cmd
	input  *os.File
	exited chan struct{}
	done   chan struct{} // closed after exited, once err is set
	err    error
}

// Start runs the program with its standard output going to out.
func (c Command) Start(out *os.File) (*Process, error) { return c.start(out, startOptions{}) }

type startOptions struct {
	isDependent bool
	// environment, unless nil, replaces this process's.
	environment []string
}

func (c Command) start(out *os.File, options startOptions) (*Process, error) {
	read, write, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p := &Process{cmd: exec.Command(c[0], c[1:]...), input: write, exited: make(chan struct{}), done: make(chan struct{})}
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = read, out, os.Stderr
	p.cmd.Env = options.environment
	isolate(p.cmd)
	started := make(chan error)
	go func() {
		if options.isDependent {
			defer bindToParent(p.cmd)()
		}
		err := p.cmd.Start()
		if started <- err; err != nil {
			return
		}
		err = p.cmd.Wait()
		close(p.exited)
		// We hold the pipe's other end too, to see what the program left in it.
		p.CloseInput()
		unread, _ := io.Copy(io.Discard, read)
		read.Close()
		if err != nil {
			p.err = fmt.Errorf("%s failed: %w", c, err)
		} else if unread > 0 {
			p.err = fmt.Errorf("%s %w", c, ErrUnread)
		}
		close(p.done)
	}()
	if err := <-started; err != nil {
		return nil, errors.Join(err, read.Close(), write.Close())
	}
	return p, nil
}

// ErrUnread reports a program that succeeded, but too early.
var ErrUnread = errors.New("ended before it had read all the rows")

// StartPiped is Start for a program whose output the caller reads, and closes.
func (c Command) StartPiped() (*Process, io.ReadCloser, error) { return c.startPiped(startOptions{}) }

// StartDependent is StartPiped for a program that Linux kills when this process ends.
// defaults are NAME=VALUE pairs for variables that the environment lacks.
func (c Command) StartDependent(defaults ...string) (*Process, io.ReadCloser, error) {
	return c.startPiped(startOptions{true, slices.Concat(defaults, os.Environ())})
}

func (c Command) startPiped(options startOptions) (*Process, io.ReadCloser, error) {
	read, write, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer write.Close()
	p, err := c.start(write, options)
	if err != nil {
		return nil, nil, errors.Join(err, read.Close())
	}
	return p, read, nil
}

// Write feeds the program. It fails if the program has ended.
func (p *Process) Write(data []byte) error {
	if _, err := p.input.Write(data); err == nil {
		return nil
	}
	if err := p.Wait(); err != nil {
		return err
	}
	return fmt.Errorf("%s %w", p.cmd.Args[0], ErrUnread)
}

// CloseInput tells the program that no more is coming.
func (p *Process) CloseInput() { _ = p.input.Close() }

// Wait waits for the program's end. It is an error if the program failed, or
// left some of its input unread.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Kill ends the program and those it has started at once.
func (p *Process) Kill() {
	select {
	case <-p.exited:
	default:
		terminate(p.cmd.Process, true)
	}
}

// Stop ends the program and those it has started: by asking, then by force.
func (p *Process) Stop() {
	select {
	case <-p.exited:
		return
	default:
	}
	terminate(p.cmd.Process, false)
	select {
	case <-p.exited:
	case <-time.After(2 * time.Second):
		terminate(p.cmd.Process, true)
	}
}
