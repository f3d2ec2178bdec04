package diskqueue

import (
	"errors"

	"datastash/plugin"
)

// request collects the blocks of one request, so that all or none are queued.
type request struct {
	intake
	encoder encoder
	frames  [][]byte
	size    int
	done    func(plugin.Outcome)
}

// BeginRequest returns the sink for one request of a sender that can be told to
// retry. Its last block must have a Done. If the disk is full, none of its blocks
// is queued, and the outcome is ErrDiskFull. A sink without a queue is returned as it is.
func BeginRequest(sink plugin.Sink) plugin.Sink {
	in, isQueued := sink.(intake)
	if !isQueued {
		return sink
	}
	return &request{intake: in, encoder: encoder{codecs: in.codecs}}
}

func (r *request) Stream(config plugin.StreamConfig) (plugin.Stream, error) {
	return r.Sink.(Cutter).Cut(config, r.Send)
}

// Send encodes a block, and queues the request if the block is its last.
func (r *request) Send(b plugin.Block) error {
	if isOversized(b) {
		return r.intake.Send(b)
	}
	if len(b.Data)+len(b.Ends) > 0 {
		frame, err := r.encoder.append(nil, b)
		if err != nil {
			return err
		}
		r.frames = append(r.frames, frame)
		r.size += len(frame)
	}
	if b.Done == nil {
		return nil
	}
	r.done = b.Done
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.waitForCapacity(r.size); err != nil {
		return err
	}
	r.requests = append(r.requests, r)
	r.requestBytes += r.size
	r.used += int64(r.size)
	r.changed.Broadcast()
	return nil
}

// flushRequests writes requests, unless failure is set, and reports the outcome
// to each. It returns the error that ends the queue, which a full disk does not.
func (q *Input) flushRequests(w *segmentWriter, requests []*request, failure error) error {
	var frames [][]byte
	var size int64
	for _, r := range requests {
		frames = append(frames, r.frames...)
		size += int64(r.size)
		r.frames = nil
	}
	err := failure
	if err == nil && size > 0 {
		err = w.appendFrames(frames...)
	}
	for _, r := range requests {
		r.done(plugin.Outcome{Err: err})
	}
	if failure == nil && errors.Is(err, ErrDiskFull) {
		q.update(func() { q.used -= size })
		return nil
	}
	return err
}
