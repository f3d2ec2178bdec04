package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"datastash/internal/base/diag"
	"datastash/internal/base/retry"
	"datastash/internal/engine/pipeline"
)

const recordKeys = "job."

// record is all that is known of a job, but its secrets.
type record struct {
	Version int `json:"Version"`
	// Status counts the finished shards only.
	Status
	// Fingerprint is the same for the same command on the same files.
	Fingerprint string `json:"Fingerprint"`
	// Submitting is set until every shard is in the queue.
	Submitting bool `json:"Submitting"`
	// Collected says that the command has saved the job's rejects.
	Collected bool `json:"Collected"`
	// Ending is the state that the job will have when its workers have stopped.
	Ending State `json:"Ending"`

	Shards int `json:"Shards"`
	Left   int `json:"Left"`
	// Done has a bit for each finished shard, and Begun the others that a worker has taken.
	Done  []byte              `json:"Done"`
	Begun map[int]*shardLease `json:"Begun"`
}

// shardLease is the latest attempt at a shard.
type shardLease struct {
	Worker string `json:"Worker"`
	// Delivery is how often JetStream had offered the shard by then.
	Delivery uint64 `json:"Delivery"`
	// Active is cleared when the worker has stopped.
	Active bool `json:"Active"`
	// Stalls counts the times that the shard has stood still.
	Stalls int `json:"Stalls"`
	pipeline.Progress
}

func (r *record) isDone(shard int) bool { return r.Done[shard/8]&(1<<(shard%8)) != 0 }

func (r *record) finish(shard int, p pipeline.Progress) {
	r.Done[shard/8] |= 1 << (shard % 8)
	r.Left--
	delete(r.Begun, shard)
	r.Add(p.Counts)
	r.Bytes += p.Bytes
}

// stop has the job end in a state. The first reason stands.
func (r *record) stop(state State, why error) {
	if r.Ending != "" || r.State.Ended() {
		return
	}
	if r.Ending = state; why != nil {
		r.Error = strings.TrimPrefix(diag.Redact(why.Error()), "error: ")
	}
}

// resolveState ends the job if nothing of it is left to run.
func (r *record) resolveState() {
	for _, h := range r.Begun {
		if h.Active {
			r.State = Running
			return
		}
	}
	switch {
	case r.State.Ended():
		return
	case r.Left == 0 && (r.Shards > 0 || !r.Submitting):
		r.State, r.Error = Done, ""
	case r.Ending != "":
		r.State = r.Ending
	default:
		return
	}
	r.Submitting, r.Finished = false, time.Now().UTC()
}

func (r *record) status() Status {
	s := r.Status
	for _, h := range r.Begun {
		s.Add(h.Counts)
		s.Bytes += h.Bytes
	}
	return s
}

func parseRecord(entry jetstream.KeyValueEntry) (*record, error) {
	r := &record{}
	if err := json.Unmarshal(entry.Value(), r); err != nil || r.Version != version {
		return nil, fmt.Errorf("%s was stored by another version of datastash; use the same one on every machine", entry.Key())
	}
	return r, nil
}

// get returns nil if there is no such key.
func (c *Client) get(ctx context.Context, key string) (entry jetstream.KeyValueEntry, err error) {
	err = c.do(ctx, func() (err error) {
		entry, err = c.records.Get(ctx, key)
		return err
	})
	if errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrInvalidKey) {
		return nil, nil
	}
	return entry, err
}

// swap stores a value unless the key has changed since a revision, which is 0 for a new key.
func (c *Client) swap(ctx context.Context, key string, value []byte, revision uint64) (stored bool, err error) {
	err = c.do(ctx, func() error {
		_, err := c.records.Update(ctx, key, value, revision)
		return err
	})
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && (api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || api.ErrorCode == sequenceInFlight) {
		return false, nil
	}
	return err == nil, err
}

// sequenceInFlight is a replicated bucket's answer while another change is under way.
const sequenceInFlight jetstream.ErrorCode = 10164

func (c *Client) read(ctx context.Context, id string) (r *record, revision uint64, err error) {
	entry, err := c.get(ctx, recordKeys+id)
	if err != nil {
		return nil, 0, err
	} else if entry == nil {
		return nil, 0, ErrUnknownJob
	}
	r, err = parseRecord(entry)
	return r, entry.Revision(), err
}

// update changes a job's record. change may be called again, also on its own
// result if an answer was lost; its error leaves the record as it is.
func (c *Client) update(ctx context.Context, id string, change func(*record) error) (*record, error) {
	for tries := 0; ; tries++ {
		r, revision, err := c.read(ctx, id)
		if err != nil {
			return nil, err
		}
		if err := change(r); err != nil {
			return r, err
		}
		r.resolveState()
		value, _ := json.Marshal(r) // plain fields cannot fail
		if stored, err := c.swap(ctx, recordKeys+id, value, revision); err != nil {
			return nil, err
		} else if stored {
			c.tidy(ctx, r)
			return r, nil
		}
		if err := retry.Sleep(ctx, rand.N(time.Millisecond<<min(tries, 7))); err != nil {
			return nil, err
		}
	}
}

// tidy takes the shards of a stopped job, and so its secrets, out of the queue.
// Workers discard any that it misses. It does not purge the subject, since
// nats-server 2.9 then passes over the shards of other jobs.
func (c *Client) tidy(ctx context.Context, r *record) {
	for from := uint64(1); r.State == Failed || r.State == Cancelled; {
		message, err := c.shards.GetMsg(ctx, from, jetstream.WithGetMsgSubject(shardSubjects+r.ID))
		if err != nil {
			return
		}
		_ = c.shards.DeleteMsg(ctx, message.Sequence) // a worker may have been quicker
		from = message.Sequence + 1
	}
}
