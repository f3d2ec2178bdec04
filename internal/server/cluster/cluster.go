// Package cluster shares imports between workers, through NATS JetStream.
//
// A job is cut into shards, each a message in a work queue. JetStream gives a
// shard to one worker, and to another when the first falls silent. A shard may
// thus run twice, even at once: a database's own record of progress keeps its
// rows single, and an API gets the same idempotency keys. Each job has a record
// in a key-value bucket, and its rejects in a stream.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"datastash/internal/base/retry"
)

const (
	// version is that of the records, shards and rejects that NATS stores.
	version = 1

	shardStream, shardSubjects   = "DATASTASH_SHARDS", "datastash.shards."
	rejectStream, rejectSubjects = "DATASTASH_REJECTS", "datastash.rejects."
	jobBucket                    = "DATASTASH_JOBS"
	workerGroup                  = "workers"

	// retention is how long a job's record and rejects outlast their last change.
	retention = 30 * 24 * time.Hour
	// ackWait is how long a silent worker keeps its shard.
	ackWait = 10 * time.Second
)

// Client submits and watches jobs.
type Client struct {
	// Name says which server it is, without secrets.
	Name string

	conn    *nats.Conn
	js      jetstream.JetStream
	shards  jetstream.Stream
	rejects jetstream.Stream
	records jetstream.KeyValue
	queue   jetstream.Consumer
	retrier *retry.Retrier
}

// open takes over a connection, and creates what JetStream lacks.
func open(ctx context.Context, conn *nats.Conn, name string) (*Client, error) {
	c := &Client{Name: name, conn: conn, retrier: &retry.Retrier{Max: 2 * time.Second, Finite: func() bool { return true }}}
	if err := c.prepare(ctx); err != nil {
		conn.Close()
		if errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabled) {
			return nil, fmt.Errorf("%s has no JetStream; start it with nats-server --jetstream", name)
		}
		return nil, fmt.Errorf("cannot set up JetStream on %s: %w", name, err)
	}
	c.retrier.RecordResponse()
	return c, nil
}

// prepare leaves what exists as it is, so that an operator may add replicas or limits.
func (c *Client) prepare(ctx context.Context) (err error) {
	if c.js, err = jetstream.New(c.conn); err != nil {
		return err
	}
	c.shards, err = c.stream(ctx, jetstream.StreamConfig{
		Name: shardStream, Subjects: []string{shardSubjects + ">"}, Retention: jetstream.WorkQueuePolicy, Discard: jetstream.DiscardNew,
	})
	if err != nil {
		return err
	}
	c.rejects, err = c.stream(ctx, jetstream.StreamConfig{
		Name: rejectStream, Subjects: []string{rejectSubjects + ">"}, MaxAge: retention, Discard: jetstream.DiscardNew,
	})
	if err != nil {
		return err
	}
	if c.records, err = c.js.KeyValue(ctx, jobBucket); errors.Is(err, jetstream.ErrBucketNotFound) {
		c.records, err = c.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: jobBucket, TTL: retention})
	}
	if err != nil {
		return err
	}
	if c.queue, err = c.shards.Consumer(ctx, workerGroup); errors.Is(err, jetstream.ErrConsumerNotFound) {
		c.queue, err = c.shards.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: workerGroup, AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait, MaxAckPending: -1, MaxWaiting: 10_000,
		})
	}
	return err
}

func (c *Client) stream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	s, err := c.js.Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return c.js.CreateStream(ctx, config)
	}
	return s, err
}

// Close ends the connection.
func (c *Client) Close() error {
	if c.conn.IsConnected() {
		_ = c.conn.FlushTimeout(time.Second) // a lost answer only has a shard offered again
	}
	c.conn.Close()
	return nil
}

// errUnavailable marks the failure of a request that NATS has not answered for a minute.
var errUnavailable = errors.New("does not answer")

// do repeats a request while the server is unavailable or electing a leader.
func (c *Client) do(ctx context.Context, request func() error) error {
	err := c.retrier.Do(ctx, func() error {
		err := request()
		if api, ok := errors.AsType[*jetstream.APIError](err); ok && api.ErrorCode == temporarilyUnavailable {
			return err
		}
		for _, passing := range []error{context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrReconnectBufExceeded, jetstream.ErrNoStreamResponse} {
			if errors.Is(err, passing) {
				return err
			}
		}
		return retry.Permanent(err)
	})
	if gaveUp, ok := errors.AsType[*retry.ExhaustedError](err); ok {
		return fmt.Errorf("%s %w: %w", c.Name, errUnavailable, cmp.Or(c.conn.LastError(), gaveUp.Err))
	}
	return err
}

const temporarilyUnavailable jetstream.ErrorCode = 10008

// publish stores a message once, however often it has to be sent.
func (c *Client) publish(ctx context.Context, subject, id string, data []byte) error {
	return c.do(ctx, func() error {
		_, err := c.js.Publish(ctx, subject, data, jetstream.WithMsgID(id))
		return err
	})
}

// maxPayloadBytes is the size of the largest message, less its headers.
func (c *Client) maxPayloadBytes() int { return int(c.conn.MaxPayload()) - 256 }

func warnf(format string, args ...any) { slog.Warn(fmt.Sprintf(format, args...)) }
func infof(format string, args ...any) { slog.Info(fmt.Sprintf(format, args...)) }
