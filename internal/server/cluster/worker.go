package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"datastash/internal/base/diag"
	"datastash/internal/base/retry"
	"datastash/internal/storage"
)

// Worker loads shards, one at a time.
type Worker struct {
	// Roots are the folders whose files a job may name.
	Roots []string
	// AllowsPrograms lets a job have the filters with plugin.Doc.UsesHost.
	AllowsPrograms bool
	// Database is an address that jobs may use wherever its files lie.
	Database string
	// Threads is how many goroutines share a shard; 0 is one for each core, up to 8.
	Threads int
	// DataDir is the state directory.
	DataDir string
}

// Check makes the roots absolute, and refuses one that is not a directory.
func (w *Worker) Check() (err error) {
	for i, root := range w.Roots {
		if w.Roots[i], err = storage.NormalizeRoot(root); err != nil {
			return err
		}
	}
	return nil
}

// Run works until ctx ends, and then hands back the shard that it has.
func (w *Worker) Run(ctx context.Context, c *Client) error {
	host, _ := os.Hostname() // without one, the process's number must do
	name := fmt.Sprintf("%s/%d", host, os.Getpid())
	for ctx.Err() == nil {
		message, err := c.next(ctx)
		switch {
		case err == nil:
			w.handle(ctx, c, name, message)
		case c.conn.IsClosed():
			return fmt.Errorf("%s has closed the connection: %v", c.Name, c.conn.LastError())
		case ctx.Err() == nil && c.conn.IsConnected():
			if err := c.checkQueue(ctx, err); err != nil {
				return err
			}
		default:
			_ = retry.Sleep(ctx, 100*time.Millisecond) // the loop looks at ctx
		}
	}
	return nil
}

// next asks for a shard. The request soon expires, since JetStream would answer
// it even if the worker were frozen by then.
func (c *Client) next(ctx context.Context) (jetstream.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, ackWait/2)
	defer cancel()
	return c.queue.Next(jetstream.FetchContext(ctx))
}

// checkQueue follows a request that brought no shard. A server that has lost its
// data gets its streams back.
func (c *Client) checkQueue(ctx context.Context, failure error) error {
	if !errors.Is(failure, nats.ErrTimeout) && !errors.Is(failure, context.DeadlineExceeded) {
		_ = retry.Sleep(ctx, time.Second) // Run looks at ctx
	}
	_, err := c.js.Consumer(ctx, shardStream, workerGroup)
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrConsumerNotFound) {
		warnf("%s has lost the queue, which is made anew", c.Name)
		if err := (&Client{conn: c.conn}).prepare(ctx); err != nil && ctx.Err() == nil {
			return fmt.Errorf("cannot set up JetStream on %s: %w", c.Name, err)
		}
	}
	return nil
}

// handle answers a message, unless another worker has taken it over: an answer
// would then count for that worker's attempt too.
func (w *Worker) handle(ctx context.Context, c *Client, name string, message jetstream.Msg) {
	id := strings.TrimPrefix(message.Subject(), shardSubjects)
	a := &attempt{Client: c, worker: w, name: name, id: id, message: message, reporting: context.WithoutCancel(ctx)}
	err := diag.CatchPanic(func() error { return a.run(ctx) })
	switch {
	case errors.Is(err, errMoved):
		infof("%s: %v", a, errMoved)
	case err == nil, errors.Is(err, errNeedless), errors.Is(err, ErrUnknownJob):
		_ = message.Ack() // if it is lost, the next worker finds the shard done
	case errors.Is(err, errHandedBack):
		_ = message.Nak() // if it is lost, the shard moves when its time is up
	default:
		warnf("%s: %v", a, err)
	}
}
