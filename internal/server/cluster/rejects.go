package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"datastash/internal/engine/pipeline"
)

// Each attempt at a shard has a subject for its rejects. The messages there,
// joined, are lines of a record's identity, a space, and its line of a rejects file.

// rejectWriter stores the rejects of one attempt.
type rejectWriter struct {
	*Client
	subject string
	sent    int
}

func shardRejects(id string, shard int) string {
	return fmt.Sprintf("%s%s.%d.", rejectSubjects, id, shard)
}

func (w *rejectWriter) write(ctx context.Context, rejectedRows []pipeline.RejectedRow) error {
	var text []byte
	for _, a := range rejectedRows {
		text = append(fmt.Appendf(text, "%.8s:%d ", digest(a.Source), a.Offset), a.Line...)
	}
	for chunk := range slices.Chunk(text, w.maxPayloadBytes()) {
		w.sent++
		if err := w.publish(ctx, w.subject, fmt.Sprint(w.subject, "-", w.sent), chunk); err != nil {
			return fmt.Errorf("cannot set rows aside, so the run stops: %w", err)
		}
	}
	return nil
}

// Rejects writes the rows rejected so far, each once, shard by shard. Each Write is a line.
func (c *Client) Rejects(ctx context.Context, id string, w io.Writer) error {
	r, _, err := c.read(ctx, id)
	if err != nil {
		return err
	}
	if first, err := c.nextRejects(ctx, rejectSubjects+id+".>", 1); first == nil {
		return err
	}
	for shard := range r.Shards {
		if _, err := c.copyRejects(ctx, id, shard, w); err != nil {
			return err
		}
	}
	return nil
}

// copyRejects writes one shard's rejects, and counts them.
func (c *Client) copyRejects(ctx context.Context, id string, shard int, w io.Writer) (int64, error) {
	seen, unended := map[string]bool{}, map[string][]byte{}
	for from := uint64(1); ; {
		message, err := c.nextRejects(ctx, shardRejects(id, shard)+"*", from)
		if message == nil {
			return int64(len(seen)), err
		}
		text := append(unended[message.Subject], message.Data...)
		end := bytes.LastIndexByte(text, '\n') + 1
		from, unended[message.Subject] = message.Sequence+1, text[end:]
		for line := range bytes.Lines(text[:end]) {
			if identity, reject, _ := bytes.Cut(line, []byte{' '}); !seen[string(identity)] {
				seen[string(identity)] = true
				if _, err := w.Write(reject); err != nil {
					return 0, err
				}
			}
		}
	}
}

// nextRejects returns the first message for some subjects from a sequence number on, or nil.
func (c *Client) nextRejects(ctx context.Context, subjects string, from uint64) (message *jetstream.RawStreamMsg, err error) {
	err = c.do(ctx, func() (err error) {
		message, err = c.rejects.GetMsg(ctx, from, jetstream.WithGetMsgSubject(subjects))
		return err
	})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	return message, err
}
