package sqldb

import (
	"context"
	"encoding/json"
	"sync"

	"datastash/event"
	"datastash/plugin"
)

// Output is a plugin.Output that commits each delivery in one transaction,
// with the progress of its sources. Rows that are in the table already are
// skipped when they come again. Set its fields before use, and close the DB
// after it.
type Output struct {
	// Track keeps the progress of every source, under its ID. Otherwise it is
	// kept only for inputs that save a position, and apart for each output.
	// With Track, a power failure can undo SQLite's last rows and their
	// progress, until Complete.
	Track bool
	// StreamCopy, with Track, lets Write return before Postgres has committed. The
	// input must be able to read rolled-back rows again.
	StreamCopy bool
	// Note, if set, gives the Progress.Note of a source.
	Note func(*plugin.Source) string
	// Outdated, if set, reports whether the Note that the table has of a source
	// means that this writer is superseded.
	Outdated func(source, note string) bool
	// Describe, if set, gives the Manifest of next, and the pages to commit with it.
	Describe func(saved, next Progress) (manifest json.RawMessage, pages Pages)
	// Replace deletes the table's rows and their progress, and commits nothing before Finish.
	Replace bool

	table *Table
	// sealed maps each chunk on its way to Write to the Batch with its rows.
	sealed sync.Map
	spare  chan *Batch

	mu          sync.Mutex
	checkpoints map[string]*sourceCheckpoint
	openCopy    *copyStream
	limit       int // of the next COPY, in bytes
	rewind      *plugin.RewindError
	// replacement is the open transaction of Replace.
	replacement *nestingConn
}

// Output returns a new output to the table.
func (t *Table) Output() *Output {
	return &Output{table: t, spare: make(chan *Batch, 256), checkpoints: map[string]*sourceCheckpoint{}}
}

// Traits asks for large deliveries, since each is a transaction.
func (o *Output) Traits() plugin.OutputTraits { return plugin.OutputTraits{Blocks: 32} }

// Open prepares the table.
func (o *Output) Open(ctx context.Context) error {
	if err := o.table.Prepare(ctx); err != nil || !o.Replace {
		return err
	}
	return o.beginReplace(ctx)
}

// Encoder returns an encoder for one worker. It leaves Chunk.Data empty: the
// rows stay in a Batch, from which they can be encoded again if the table has
// changed by the time that they are written.
func (o *Output) Encoder() plugin.Encoder { return &encoder{output: o, batch: o.newBatch()} }

func (o *Output) newBatch() *Batch {
	select {
	case b := <-o.spare:
		return b
	default:
		return o.table.NewBatch()
	}
}

type encoder struct {
	output *Output
	batch  *Batch
}

func (e *encoder) Encode(c *plugin.Chunk, row *event.Event) error {
	if len(c.Rows) == 0 {
		e.batch.Reset()
		e.batch.Origin = c.Source.Name
	}
	e.batch.Add(row.Fields)
	return nil
}

func (e *encoder) Seal(c *plugin.Chunk) {
	if len(c.Rows) > 0 {
		e.batch.Encode()
		e.output.sealed.Store(c, e.batch)
		e.batch = e.output.newBatch()
	}
}

// Write commits the chunks.
func (o *Output) Write(ctx context.Context, d *plugin.Delivery) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	batches := make([]*Batch, len(d.Chunks))
	for i, c := range d.Chunks {
		sealed, _ := o.sealed.LoadAndDelete(c)
		b := sealed.(*Batch)
		if b.chunk = c; o.Track {
			b.checkpoint = o.sourceCheckpoint(c.Source.ID, c.Source)
		} else if c.Position.Store != nil {
			b.checkpoint = o.sourceCheckpoint(c.Output+"/"+c.Source.ID, c.Source)
		}
		batches[i] = b
	}
	if !o.streamBatches(ctx, batches, d.AfterRejects) {
		if err := o.table.db.commit(ctx, batches, o.Track, func() error { return saveRejections(d, batches) }); err != nil {
			return err
		}
	}
	for _, b := range batches {
		select {
		case o.spare <- b:
		default:
		}
	}
	if len(o.checkpoints) > 10_000 {
		clear(o.checkpoints) // The ledger has it all.
	}
	return o.takeRewind()
}

// saveRejections must come before the commit, after which the rows never come again.
func saveRejections(d *plugin.Delivery, batches []*Batch) error {
	for _, b := range batches {
		for _, r := range b.Rejections {
			b.chunk.Refuse(r.Row, r.Reason)
		}
	}
	if d.SaveRefusals == nil {
		return nil
	}
	return d.SaveRefusals()
}

func (o *Output) sourceCheckpoint(id string, source *plugin.Source) *sourceCheckpoint {
	k := o.checkpoints[id]
	if k == nil {
		k = &sourceCheckpoint{table: o.table, source: id, name: source.Name, outdated: o.Outdated, describe: o.Describe}
		if o.Note != nil {
			k.note = o.Note(source)
		}
		o.checkpoints[id] = k
	}
	return k
}

// Complete marks a source of an Output with Track as Done. Call it once all its
// rows are delivered.
func (o *Output) Complete(ctx context.Context, source *plugin.Source) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	k, db := o.sourceCheckpoint(source.ID, source), o.table.db
	return db.do(ctx, func() error {
		if err := db.prepareCheckpointTable(ctx); err != nil {
			return err
		}
		for {
			if err := k.load(ctx); err != nil {
				return err
			}
			k.start()
			k.next.Done = true
			var stored bool
			// Its transaction waits for the disk, and so for all before it.
			err := db.runTransaction(ctx, func() (err error) {
				stored, err = k.store(ctx)
				return err
			})
			if stored || err != nil {
				k.loaded = false
				return err
			}
		}
	})
}
