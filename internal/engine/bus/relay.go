// Package bus carries events from one pipeline to another in the same process.
// A sender's position advances only when the receiver has delivered its rows.
package bus

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"datastash/plugin"
)

// forgetAfter is how long a receiver remembers a source that has gone silent.
const forgetAfter = 14 * 24 * time.Hour

// address is where one receiver at a time listens.
type address struct {
	mu       sync.Mutex
	receiver *receiver
	// changed is closed when a receiver comes or the address fails.
	changed chan struct{}
	ended   chan struct{}
	failure error
}

var addresses sync.Map

func at(name string) *address {
	a, _ := addresses.LoadOrStore(name, &address{changed: make(chan struct{}), ended: make(chan struct{})})
	return a.(*address)
}

func (a *address) set(r *receiver, failure error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	close(a.changed)
	a.receiver, a.failure, a.changed = r, failure, make(chan struct{})
}

// End lets the receiver at an address finish, since its senders have.
func End(name string) {
	a := at(name)
	a.mu.Lock()
	defer a.mu.Unlock()
	select {
	case <-a.ended:
	default:
		close(a.ended)
	}
}

// Fail tells the senders to an address that no receiver will come.
func Fail(name string) {
	at(name).set(nil, failed(name))
}

func failed(name string) error { return fmt.Errorf("the pipeline at the address %q has failed", name) }

// receiver numbers each source's rows, and saves how far they are delivered. So
// rows that come again after a crash are skipped, or get the same keys as before.
type receiver struct {
	name    string
	sink    plugin.Sink
	codec   *plugin.Codec
	store   plugin.Positions
	senders sync.WaitGroup

	mu     sync.Mutex
	places map[string]*place
	// volatile stands for all sources but files that are not read again after a crash.
	volatile *place
}

// place is the last row that came from one source.
type place struct {
	Offset  int64     `json:"offset"`
	Sibling int32     `json:"sibling"`
	Rows    int64     `json:"rows"`
	Seen    time.Time `json:"seen"`
	source  *plugin.Source
}

// Receive hands what is sent to an address to sink, until ctx or the senders end.
// Each row is a line for codec.
func Receive(ctx context.Context, name string, sink plugin.Sink, codec *plugin.Codec, store plugin.Positions) error {
	r := &receiver{name: "pipeline " + name, sink: sink, codec: codec, store: store, places: map[string]*place{}}
	r.volatile = &place{source: &plugin.Source{Name: r.name, ID: plugin.NewID()}}
	for key, value := range store.All() {
		p := new(place)
		err := json.Unmarshal(value, p)
		if r.places[key] = p; err == nil && time.Since(p.Seen) > forgetAfter {
			err = store.Put(key, nil)
		}
		if err != nil {
			return err
		}
	}
	a := at(name)
	a.set(r, nil)
	select {
	case <-ctx.Done():
	case <-a.ended:
	}
	a.set(nil, nil)
	r.senders.Wait()
	return nil
}

// Send returns once the receiver at an address has delivered the chunks. It waits
// for a receiver until absent ends.
func Send(absent context.Context, name string, chunks []*plugin.Chunk) error {
	for a := at(name); ; {
		a.mu.Lock()
		r, failure, changed := a.receiver, a.failure, a.changed
		if r != nil {
			r.senders.Add(1)
		}
		a.mu.Unlock()
		if failure != nil {
			return failure
		} else if r != nil {
			defer r.senders.Done()
			if err := r.deliver(chunks); err != nil {
				return failed(name)
			}
			return nil
		}
		select {
		case <-changed:
		case <-absent.Done():
			return absent.Err()
		}
	}
}

func (r *receiver) deliver(chunks []*plugin.Chunk) error {
	outcomes := make(chan error, len(chunks))
	for _, c := range chunks {
		if err := r.send(c, func(o plugin.Outcome) { outcomes <- o.Err }); err != nil {
			return err
		}
	}
	for range chunks {
		if err := <-outcomes; err != nil {
			return err
		}
	}
	return nil
}

func (r *receiver) send(c *plugin.Chunk, done func(plugin.Outcome)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	p, first := r.volatile, 0
	resumable := c.Position.Store != nil && c.Position.Store.Durable()
	if key := c.Source.ID + "/" + c.Output; resumable || c.Source.File {
		if p = r.places[key]; p == nil {
			p = &place{Offset: -1}
			r.places[key] = p
		}
		if p.source == nil {
			p.source = &plugin.Source{Name: r.name, ID: key, File: c.Source.File}
		}
		for first < len(c.Rows) && (c.Rows[first].Offset < p.Offset || c.Rows[first].Offset == p.Offset && c.Rows[first].Sibling <= p.Sibling) {
			first++
		}
	}
	block := plugin.Block{Source: p.source, Codec: r.codec, Delimiter: "\n", Offset: p.Rows, Line: p.Rows, Numbered: true, Done: done}
	if rows := c.Rows[first:]; len(rows) > 0 {
		block.Data = c.Bytes(first, len(c.Rows))
		last := rows[len(rows)-1]
		for _, row := range rows {
			block.Ends = append(block.Ends, int32(row.End-last.End+len(block.Data)))
		}
		p.Offset, p.Sibling, p.Rows, p.Seen = last.Offset, last.Sibling, p.Rows+int64(len(rows)), time.Now()
	}
	if resumable {
		value, _ := json.Marshal(p) // it holds nothing that could fail
		block.Position = plugin.Position{Store: r.store, Key: p.source.ID, Value: value}
	}
	return r.sink.Send(block)
}
