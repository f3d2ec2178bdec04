// Package diskqueue keeps an input's blocks on disk until they are delivered.
//
// The input's senders are answered once their blocks are flushed to a segment
// file. The blocks are read back in order, each with its place in the queue as
// its position, so after a crash delivery goes on as it does for a file.
//
// The segment format is released and its offsets are checkpoints, so a generic
// log such as tidwall/wal cannot replace it. BenchmarkDiskQueue in bench/libraries
// compares the two.
package diskqueue

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"datastash/plugin"
)

// stopGrace is how long a run that is told to stop goes on emptying its queue.
const stopGrace = time.Second

// Config describes one input's queue.
type Config struct {
	Dir string
	// MaxBytes bounds the segments. The input waits while they are full.
	MaxBytes int64
	// Drain makes a run that is told to stop deliver the whole queue first.
	Drain bool
}

// Cutter is what the runner's Sink must also be.
type Cutter interface {
	// Cut is Stream, but the blocks go to send.
	Cut(config plugin.StreamConfig, send func(plugin.Block) error) (plugin.Stream, error)
}

// Rewrapper is an input whose codecs have a Wrapper. It builds them again for
// the blocks of an earlier run.
type Rewrapper interface {
	Rewrap(codec *plugin.Codec, wrapper []byte) (*plugin.Codec, error)
}

// Input is an input with a queue behind it.
type Input struct {
	Config
	inner  plugin.Input
	env    *plugin.Env
	codecs *codecs
	store  plugin.Positions
	resume position
	// number is the latest segment's.
	number  int
	stop    context.CancelFunc
	leaving atomic.Bool

	mu       sync.Mutex
	changed  sync.Cond
	encoder  encoder
	segments []*segment
	// group and waiting are what the next flush takes.
	group   []byte
	waiting []waiter
	// requests are flushed too, or rejected if the disk is full. They hold requestBytes.
	requests     []*request
	requestBytes int
	// used counts the frames in segments and on their way there.
	used                int64
	inputEnded, written bool
	err                 error
}

// Wrap puts a queue behind an input, whose Env is env.
func Wrap(inner plugin.Input, env *plugin.Env, c Config) *Input {
	q := &Input{Config: c, inner: inner, env: env, codecs: &codecs{build: env.NewCodec, built: map[[2]string]*plugin.Codec{}}}
	q.codecs.input, _ = inner.(Rewrapper)
	q.changed.L, q.encoder.codecs = &q.mu, q.codecs
	return q
}

// Waiting reports whether the queue in dir may hold blocks.
func Waiting(dir string) bool {
	files, _ := os.ReadDir(dir) // no folder, no blocks
	return slices.ContainsFunc(files, func(f os.DirEntry) bool { return filepath.Ext(f.Name()) == segmentExt })
}

// Open locks the queue and finds what an earlier run left, and then opens the input.
func (q *Input) Open(ctx context.Context) (err error) {
	if err = os.MkdirAll(q.Dir, 0o700); err == nil {
		q.store, err = q.env.Positions(filepath.Join(q.Dir, "position.jsonl"), "")
	}
	if err == nil {
		q.segments, q.number, err = findSegments(q.Dir)
	}
	if err != nil {
		return fmt.Errorf("cannot open the queue of %s: %w", q.env.ID, err)
	}
	for _, s := range q.segments {
		q.used += s.end - s.start
	}
	_ = json.Unmarshal(q.store.All()[positionKey], &q.resume) // without one, all is sent
	for range slices.IndexFunc(q.segments, func(s *segment) bool { return s.id == q.resume.Segment }) {
		if err := q.remove(q.segments[0]); err != nil {
			return err
		}
	}
	if opener, ok := q.inner.(plugin.Opener); ok {
		return opener.Open(ctx)
	}
	return nil
}

// Run runs the input, and sends on what is queued. If the input ends by itself,
// the queue is emptied.
func (q *Input) Run(ctx context.Context, sink plugin.Sink) error {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	q.stop = stop
	var writing, sending sync.WaitGroup
	writing.Go(func() { q.write(reading) })
	sending.Go(func() {
		r := &reader{Input: q, sink: sink, decoder: decoder{codecs: q.codecs}}
		if err := r.run(); errors.Is(err, errLeft) {
			q.env.Log.Info(fmt.Sprintf("rows wait for the next run in %s", q.Dir))
		} else {
			q.fail(err)
		}
	})
	err := q.inner.Run(reading, intake{sink, q})
	q.update(func() { q.inputEnded = true })
	writing.Wait()
	if !q.Drain {
		defer context.AfterFunc(reading, func() { time.AfterFunc(stopGrace, func() { q.leaving.Store(true) }) })()
	}
	sending.Wait()
	q.update(func() { err, q.err = cmp.Or(q.err, err), cmp.Or(q.err, os.ErrClosed) })
	return err
}

// Close closes the input.
func (q *Input) Close() error {
	if closer, ok := q.inner.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

func (q *Input) update(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change()
	q.changed.Broadcast()
}

// await calls then, under the lock, once ready holds.
func (q *Input) await(ready func() bool, then func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !ready() {
		q.changed.Wait()
	}
	then()
}

// fail stops the input, unless err is nil.
func (q *Input) fail(err error) {
	if err != nil {
		q.update(func() { q.err = cmp.Or(q.err, err) })
		q.stop()
	}
}
