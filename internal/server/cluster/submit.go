package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"datastash/internal/base/retry"
	"datastash/internal/command/importer"
	"datastash/internal/connector/sqldb"
	"datastash/internal/engine/pipeline"
)

// DefaultShardSize keeps the cost of a shard small beside the work on it.
const DefaultShardSize = 64 << 20

// Request is how a job is to be run.
type Request struct {
	Note      string
	ShardSize int64
	OnError   pipeline.OnError
}

// Receipt says what became of a request.
type Receipt struct {
	ID     string
	Shards int
	// Joined says that the same job was under way already, and ID is that one.
	Joined bool
	// Uncollected are earlier jobs for these files, whose command did not live to save their rejects.
	Uncollected []string
	// IsRetry is set if the job skips rows that an earlier one has loaded.
	IsRetry bool
}

// Submit is Queue with the default shard size. It returns once the job is stored.
// note comes back in each Status.
func (c *Client) Submit(ctx context.Context, job *importer.Job, note string) (string, error) {
	receipt, err := c.Queue(ctx, job, Request{Note: note})
	return receipt.ID, err
}

// Queue cuts what is left of a job into shards, and stores them for the workers.
func (c *Client) Queue(ctx context.Context, job *importer.Job, request Request) (receipt Receipt, err error) {
	if job, err = portable(ctx, job); err != nil {
		return receipt, err
	}
	r := &record{Version: version, Fingerprint: fingerprint(job, request), Submitting: true, Begun: map[int]*shardLease{}}
	r.Status = Status{ID: rand.Text()[:12], Note: request.Note, State: Queued, Submitted: time.Now().UTC()}
	value, _ := json.Marshal(r) // plain fields cannot fail
	if _, err := c.swap(ctx, recordKeys+r.ID, value, 0); err != nil {
		return receipt, err
	}
	if receipt, err = c.reserve(ctx, r, job); err == nil && !receipt.Joined {
		err = c.enqueue(ctx, &receipt, job, request)
	}
	if (err != nil || receipt.Joined) && !errors.Is(err, errUnavailable) {
		_ = c.Cancel(context.WithoutCancel(ctx), r.ID) // or else the next reserve does
	}
	return receipt, err
}

func fingerprint(job *importer.Job, request Request) string {
	parts := make([]importer.SourceRange, len(job.Parts))
	for i, p := range job.Parts {
		parts[i] = importer.SourceRange{Location: p.Location, Version: p.Version, Encoding: p.Encoding, Reader: p.Reader, From: p.From, To: p.To}
	}
	columns := slices.Clone(job.Columns)
	for i, c := range columns {
		columns[i] = importer.Column{Field: c.Field, Name: c.Name, Type: c.Type, Skip: c.Skip}
	}
	text, _ := json.Marshal([]any{parts, columns, job.DateFormat + string(job.MaxErrors) + job.Transforms.Identify() + strings.Join(job.Nulls, "\x00"), job.Destination, request.Note, request.OnError}) // as the shards will be
	return digest(string(text))
}

func digest(text string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text))) }

// reserve makes r the one job that loads its files into its table, since the
// shards of two cuts would overlap. An API may be sent a file by any number of jobs.
func (c *Client) reserve(ctx context.Context, r *record, job *importer.Job) (Receipt, error) {
	receipt, keys := Receipt{ID: r.ID}, []string{r.Fingerprint}
	if address, err := sqldb.ParseAddress(job.Destination.To); err == nil {
		keys = nil
		for _, p := range job.Parts {
			keys = append(keys, digest(fmt.Sprintf("%q %q %q", address, job.TableName(), cmp.Or(p.Digest, p.Location))))
		}
	}
	for i := 0; i < len(keys); {
		key := "load." + keys[i]
		other, revision, err := c.holder(ctx, key, r.ID)
		switch {
		case err != nil:
			return receipt, err
		case other == nil:
		case !other.State.Ended() && other.Ending == "" && other.Fingerprint == r.Fingerprint:
			return Receipt{ID: other.ID, Shards: other.Shards, Joined: true}, nil
		case !other.State.Ended():
			return receipt, fmt.Errorf("job %s is still loading %s into this table; wait for it to end, or repeat its command and interrupt that", other.ID, job.Parts[i].Name)
		case !other.Collected && other.Note == "" && !slices.Contains(receipt.Uncollected, other.ID):
			receipt.Uncollected = append(receipt.Uncollected, other.ID)
		}
		if stored, err := c.swap(ctx, key, []byte(r.ID), revision); err != nil {
			return receipt, err
		} else if stored {
			i++
		}
	}
	return receipt, nil
}

// holder returns the job that a key names, unless that is self. One whose
// command has died before all its shards were stored is cancelled.
func (c *Client) holder(ctx context.Context, key, self string) (other *record, revision uint64, err error) {
	entry, err := c.get(ctx, key)
	if entry == nil {
		return nil, 0, err
	}
	id, deadline := string(entry.Value()), time.Now().Add(ackWait)
	for id != self && err == nil {
		if other, _, err = c.read(ctx, id); errors.Is(err, ErrUnknownJob) {
			return nil, entry.Revision(), nil
		} else if err != nil || !other.Submitting || other.Ending != "" {
			break
		}
		if time.Now().After(deadline) {
			err = c.Cancel(ctx, id)
		} else {
			err = retry.Sleep(ctx, 100*time.Millisecond)
		}
	}
	return other, entry.Revision(), err
}

func (c *Client) enqueue(ctx context.Context, receipt *Receipt, job *importer.Job, request Request) error {
	id := receipt.ID
	shards, err := job.Shards(ctx, cmp.Or(request.ShardSize, DefaultShardSize), pipeline.Settings{OnError: request.OnError, DataDir: "."})
	if err != nil {
		return err
	}
	_, err = c.update(ctx, id, func(r *record) error {
		r.Shards, r.Left, r.Done, r.Expected = len(shards), len(shards), make([]byte, (len(shards)+7)/8), 0
		for _, shard := range shards {
			r.Expected += size(shard)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i, shard := range shards {
		claim := shard.Parts[0].Claim
		receipt.IsRetry = receipt.IsRetry || claim != nil && claim.Inherited != nil
		data, err := task{version, i, request.OnError, shard}.encode()
		if err != nil {
			return err
		} else if len(data) > c.maxPayloadBytes() {
			return fmt.Errorf("a shard's description takes %d bytes, and %s allows %d; raise its max_payload", len(data), c.Name, c.maxPayloadBytes())
		}
		if err := c.publish(ctx, shardSubjects+id, fmt.Sprint(id, "-", i), data); err != nil {
			return err
		}
	}
	_, err = c.update(ctx, id, func(r *record) error {
		r.Submitting = false
		return nil
	})
	receipt.Shards = len(shards)
	return err
}
