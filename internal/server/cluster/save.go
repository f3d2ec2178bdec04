package cluster

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"datastash/internal/storage/rejects"
	"datastash/internal/storage/state"
	"datastash/plugin"
)

// SaveRejects adds the rejects of an ended job to a file, which it creates only
// if there are any. It logs the first few, as a plan does, and counts them all.
// With isRetry, it leaves out those that the file has.
func (c *Client) SaveRejects(ctx context.Context, id string, file plugin.File, isRetry bool) (int, error) {
	s := &saver{file: file}
	if isRetry {
		s.known = rejects.ReadKnownSet(file.Path)
	}
	err := c.Rejects(ctx, id, s)
	if err = cmp.Or(err, s.flush(), s.files.Close()); err != nil {
		return 0, fmt.Errorf("cannot save the rows set aside, which the same command will try again: %w", err)
	}
	_, err = c.update(ctx, id, func(r *record) error {
		r.Collected = true
		return nil
	})
	return s.count, err
}

// saver takes one line with each Write.
type saver struct {
	files state.Files
	file  plugin.File
	known rejects.KnownSet
	held  []byte
	count int
}

func (s *saver) Write(line []byte) (int, error) {
	const shown, heldBytes = 5, 1 << 20
	if s.count++; s.count <= shown {
		if r, err := rejects.Parse(line); err == nil {
			slog.Warn("set aside: "+r.Reason, "file", r.File, "line", r.Line)
		}
	}
	if s.held = s.known.AppendUnknown(s.held, line); len(s.held) < heldBytes {
		return len(line), nil
	}
	return len(line), s.flush()
}

func (s *saver) flush() error {
	held := s.held
	if s.held = held[:0]; len(held) == 0 {
		return nil
	}
	return s.files.Append(s.file, held)
}
