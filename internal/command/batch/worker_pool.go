package batch

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"datastash/internal/command/batch/mapping"
	"datastash/plugin/role"
)

// A payloadBlock ends once it has this many bytes or payloads.
const maxBlockBytes, maxBlockPayloads = 64 << 10, 512

// payloadBlock is consecutive payloads of one input, and what was found in them.
type payloadBlock struct {
	Map       *mapping.Map
	Documents []extractedDocument
	Rows      mapping.Rows

	size int
	err  error
	done chan struct{}
}

// extractedDocument is one payload of a payloadBlock.
type extractedDocument struct {
	role.Payload
	// End is the index in Rows.Cells after its last row.
	End    int
	Faults []role.Fault
}

// readFunc reads some inputs for one set of parameters.
type readFunc func(ctx context.Context, emit func(*mapping.Map, role.Payload) error) error

// workerPool turns payloads into rows on all cores, and delivers the rows in input
// order. Each worker has its own compiled paths.
type workerPool struct {
	workers    []*worker
	freeBlocks sync.Pool
}

// newWorkerPool compiles the maps for each worker.
func newWorkerPool(workers int, maps []*mapping.Map) *workerPool {
	p := &workerPool{freeBlocks: sync.Pool{New: func() any { return &payloadBlock{done: make(chan struct{}, 1)} }}}
	for range workers {
		w := &worker{expanders: map[*mapping.Map]*mapping.Expander{}}
		for _, m := range maps {
			w.expanders[m] = m.Expander()
		}
		p.workers = append(p.workers, w)
	}
	return p
}

// run calls up to threads of the reads concurrently. It calls consume on its own
// goroutine, in order, with blocks that are valid only during the call.
func (p *workerPool) run(ctx context.Context, reads []readFunc, threads int, consume func(*payloadBlock) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	ahead := 2 * len(p.workers)
	work := make(chan *payloadBlock, ahead)
	var working sync.WaitGroup
	defer working.Wait()
	for _, w := range p.workers {
		working.Go(func() {
			for b := range work {
				b.err = w.extract(b)
				b.done <- struct{}{}
			}
		})
	}
	// Each read has a queue of its own, so a later one can run ahead of an earlier.
	queues := make(chan chan *payloadBlock, ahead+4*min(threads, len(reads)))
	go func() {
		var reading sync.WaitGroup
		semaphore := make(chan struct{}, threads)
		for i := 0; i < len(reads) && ctx.Err() == nil; i++ {
			f := &blockBuilder{pool: p, queue: make(chan *payloadBlock, ahead), work: work}
			semaphore <- struct{}{}
			queues <- f.queue
			reading.Go(func() {
				if err := f.run(ctx, reads[i]); err != nil {
					fail(err)
				}
				close(f.queue)
				<-semaphore
			})
		}
		close(queues)
		reading.Wait()
		close(work)
	}()
	for queue := range queues { // to the end even after a failure, so that no read is left waiting
		for b := range queue {
			if <-b.done; b.err == nil && ctx.Err() == nil {
				b.err = consume(b)
			}
			if b.err != nil {
				fail(b.err)
			}
			p.recycle(b)
		}
	}
	return context.Cause(ctx)
}

func (p *workerPool) recycle(b *payloadBlock) {
	clear(b.Documents)
	b.Documents, b.size = b.Documents[:0], 0
	b.Rows.Reset()
	p.freeBlocks.Put(b)
}

// blockBuilder collects the payloads of one readFunc into blocks.
type blockBuilder struct {
	pool        *workerPool
	queue, work chan *payloadBlock
	open        *payloadBlock
}

func (f *blockBuilder) run(ctx context.Context, read readFunc) error {
	if ctx.Err() != nil {
		return nil
	}
	defer f.flush()
	return read(ctx, func(m *mapping.Map, payload role.Payload) error {
		if b := f.open; b == nil || b.Map != m || b.size >= maxBlockBytes || len(b.Documents) == maxBlockPayloads {
			f.flush()
			f.open = f.pool.freeBlocks.Get().(*payloadBlock)
			f.open.Map = m
		}
		f.open.Documents = append(f.open.Documents, extractedDocument{Payload: payload})
		f.open.size += len(payload.Data)
		return ctx.Err()
	})
}

func (f *blockBuilder) flush() {
	if f.open != nil {
		f.work <- f.open
		f.queue <- f.open
		f.open = nil
	}
}

type worker struct {
	doc       role.Document
	expanders map[*mapping.Map]*mapping.Expander
}

func (w *worker) extract(b *payloadBlock) error {
	expander := w.expanders[b.Map]
	for i := range b.Documents {
		d := &b.Documents[i]
		if w.doc.Start(d.Payload); d.Err != nil {
			w.doc.Faults = append(w.doc.Faults, role.Fault{Reason: d.Err.Error(), Raw: d.Data})
		} else if err := expander.Expand(&w.doc, &b.Rows); err != nil {
			return fmt.Errorf("%s: %w", d.Source, err)
		}
		d.End = len(b.Rows.Cells)
		for _, f := range w.doc.Faults {
			f.Raw = strings.Clone(f.Raw) // it may be in the document's memory
			d.Faults = append(d.Faults, f)
		}
	}
	return nil
}
