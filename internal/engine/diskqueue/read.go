package diskqueue

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"datastash/plugin"
)

const positionKey = "delivered"

// position is the place up to which the queue is delivered.
type position struct {
	Segment string `json:"segment"`
	Offset  int64  `json:"offset"`
}

// errLeft says that the run stops with blocks still in the queue.
var errLeft = errors.New("blocks are left")

// reader sends the queue's blocks on, and removes each segment once it is delivered.
type reader struct {
	*Input
	sink    plugin.Sink
	frames  frames
	decoder decoder
}

func (r *reader) run() error {
	for {
		var s *segment
		r.await(func() bool { return len(r.segments) > 0 || r.written }, func() {
			if len(r.segments) > 0 {
				s = r.segments[0]
			}
		})
		if s == nil {
			return nil
		}
		if err := r.send(s); err != nil {
			return err
		}
		// Drain also flushes the output files, so a power failure cannot take both copies.
		if err := r.sink.Drain(); err != nil {
			return err
		}
		if err := r.remove(s); err != nil {
			return err
		}
	}
}

// send passes on a segment's blocks, as they are written, until it is sealed.
func (r *reader) send(s *segment) error {
	file, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer file.Close()
	at := s.start
	if r.resume.Segment == s.id {
		at = r.resume.Offset
	}
	for sealed := false; !sealed; at = r.frames.at {
		var end int64
		r.await(func() bool { return s.end > at || s.sealed }, func() { end, sealed = s.end, s.sealed })
		r.frames.reset(file, at, end)
		if err := r.sendFrames(s); err != io.EOF {
			return err
		}
	}
	return nil
}

func (r *reader) sendFrames(s *segment) error {
	for {
		payload, err := r.frames.next()
		if r.frames.skipped > 0 {
			err = cmp.Or(r.keepDamaged(s), err)
		}
		if err != nil {
			return err
		}
		if r.leaving.Load() {
			return errLeft
		}
		block, err := r.decoder.decode(payload, s)
		if err == errMalformed {
			r.frames.skipped++
			continue
		} else if err != nil {
			return fmt.Errorf("%s: %w", s.path, err)
		}
		// Offsets leave room for decoding, which makes three bytes of one at most.
		block.Offset = 3 * (r.frames.at - int64(len(payload)))
		after, _ := json.Marshal(position{s.id, r.frames.at}) // text and a number always encode
		block.Position = plugin.Position{Store: r.store, Key: positionKey, Value: after}
		if err := r.sink.Send(block); err != nil {
			return err
		}
	}
}

// keepDamaged gives a segment a second name, which outlives its delivery.
func (r *reader) keepDamaged(s *segment) error {
	if s.damaged {
		return nil
	}
	s.damaged = true
	kept := strings.TrimSuffix(s.path, segmentExt) + damagedExt
	if err := os.Link(s.path, kept); err != nil && !errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s is damaged; move it elsewhere to go on: %w", s.path, err)
	}
	r.env.Log.Error(fmt.Sprintf("part of the queue is damaged, and the rows in that part are passed over; the file is kept as %s", kept))
	return nil
}

// remove frees the first segment, which is delivered.
func (q *Input) remove(s *segment) error {
	err := os.Remove(s.path)
	q.update(func() { q.segments, q.used = q.segments[1:], q.used-(s.end-s.start) })
	return err
}
